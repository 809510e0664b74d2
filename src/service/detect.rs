//! Which engines suit a query, and which of them need no call.

use std::time::Duration;

use tokio::time::Instant;

use super::{Caller, Service};
use crate::{
    cache::Record,
    query::{self, Freshness, Interface},
    types::{Engine, Result},
};

/// A list counts as cached only if it should outlast the searches that the caller is about to make.
const TIME_TO_FETCH: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct Detect {
    pub query: String,
    pub cache_scope: String,
    /// Empty to judge from the query.
    pub mode: String,
    pub available_engines: Vec<String>,
    pub freshness: Option<Freshness>,
    pub max_age: Option<Duration>,
}

#[derive(Debug)]
pub struct Detection {
    pub mode: String,
    pub mode_description: String,
    pub engines: Vec<String>,
    pub instructions: String,
    pub matched_keywords: Vec<String>,
    pub freshness: Freshness,
    pub ttl: Duration,
    pub cached_engines: Vec<String>,
    pub engines_to_fetch: Vec<String>,
}

impl Service {
    pub async fn detect(&self, caller: &Caller, detect: Detect, interface: Interface) -> Result<Detection> {
        let Detect { query, cache_scope, mode, available_engines, freshness, max_age } = detect;
        let key = self.key(caller, &query, &cache_scope)?;
        let (mode, matched_keywords) = match mode.trim() {
            "" => self.classifier.mode(&query),
            name => (self.classifier.mode_named(name)?, Vec::new()),
        };
        let engines = mode.engines_among(&self.distinct_engines(&available_engines, "available_engines")?);
        let freshness = freshness.unwrap_or_else(|| self.classifier.freshness(&query));

        let (records, now) = (self.cache.read(&key).await, Instant::now());
        let will_serve = |record: &Record| {
            record.body.list().is_some()
                && record.time_left(now) >= TIME_TO_FETCH.min(record.lifetime / 3)
                && max_age.is_none_or(|max_age| record.age(now) < max_age)
        };
        let is_cached = |engine: &Engine| records.iter().any(|record| record.engine == *engine && will_serve(record));
        let (cached, to_fetch): (Vec<_>, Vec<_>) = engines.iter().cloned().partition(is_cached);
        cached.iter().for_each(|engine| self.metrics.search_saved(engine));
        // The engine is about to be tried again, so waiting calls should wait for it.
        for record in records.iter().filter(|record| record.body.list().is_none() && to_fetch.contains(&record.engine))
        {
            self.cache.forget_failure(&key, record.engine.clone()).await;
        }

        let names = |engines: &[Engine]| engines.iter().map(Engine::to_string).collect();
        Ok(Detection {
            mode: mode.name.clone(),
            mode_description: mode.description.clone(),
            instructions: query::instructions(&query, !cache_scope.is_empty(), &engines, &to_fetch, interface),
            engines: names(&engines),
            matched_keywords,
            freshness,
            ttl: self.classifier.lifetime(freshness),
            cached_engines: names(&cached),
            engines_to_fetch: names(&to_fetch),
        })
    }
}
