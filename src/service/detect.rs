//! Which engines suit a query, and which of them need no call.

use std::time::Duration;

use tokio::time::Instant;

use super::{Caller, Service};
use crate::{
    api::{DetectReply, DetectRequest, Seconds},
    decisions::routing::{self, Interface},
    ground::{Engine, Result},
    state::cache::Record,
};

/// A list counts as cached only if it should outlast the searches that the caller is about to make.
const TIME_TO_FETCH: Duration = Duration::from_secs(60);

impl Service {
    pub async fn detect(&self, caller: &Caller, request: DetectRequest, interface: Interface) -> Result<DetectReply> {
        let DetectRequest { query, cache_scope, mode, available_engines, freshness, max_age } = request;
        let key = self.key(caller, &query, &cache_scope)?;
        let (mode, matched_keywords) = match mode.trim() {
            "" => self.classifier.mode(&query),
            name => (self.classifier.mode_named(name)?, Vec::new()),
        };
        let engines = mode.engines_among(&self.distinct_engines(&available_engines, "available_engines")?);
        let freshness = freshness.unwrap_or_else(|| self.classifier.freshness(&query));

        let (records, now) = (self.cache.read(&key, caller.answer_by()).await, Instant::now());
        let will_serve = |record: &Record| {
            record.body.list().is_some()
                && record.time_left(now) >= TIME_TO_FETCH.min(record.lifetime / 3)
                && max_age.is_none_or(|max_age| record.age(now) < max_age.0)
        };
        let is_cached = |engine: &Engine| records.iter().any(|record| record.engine == *engine && will_serve(record));
        let (cached, to_fetch): (Vec<_>, Vec<_>) = engines.iter().cloned().partition(is_cached);
        cached.iter().for_each(|engine| self.metrics.search_saved(engine));
        // The engine is about to be tried again, so waiting calls should wait for it.
        for record in records.iter().filter(|record| record.body.list().is_none() && to_fetch.contains(&record.engine))
        {
            self.cache.forget_failure(&key, record.engine.clone(), caller.answer_by()).await;
        }

        Ok(DetectReply {
            mode: mode.name.clone(),
            mode_description: mode.description.clone(),
            instructions: routing::instructions(&query, !cache_scope.is_empty(), &engines, &to_fetch, interface),
            engines,
            matched_keywords,
            freshness,
            ttl: Seconds(self.classifier.lifetime(freshness)),
            cached_engines: cached,
            engines_to_fetch: to_fetch,
        })
    }
}
