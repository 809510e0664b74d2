//! Turns what callers send into checked and prepared values.

use std::sync::Arc;

use super::{Payload, Service};
use crate::{
    merge::{GivenOptions, List, Options},
    query,
    responses::{self, Reader, Reading, Unread},
    types::{Engine, Result, SearchResult, json_text},
};

/// The work of cleaning a link, as the bytes of a reply that could be read in that time.
fn link_work(url: &str) -> usize {
    512 + 4 * url.len()
}

impl Service {
    pub(super) fn distinct_engines(&self, names: &[String], field: &str) -> Result<Vec<Engine>> {
        let mut engines = Vec::new();
        for name in names {
            let engine = Engine::parse(name, field)?;
            if !engines.contains(&engine) {
                engines.push(engine);
                self.limits.engines_per_call().check(engines.len())?;
            }
        }
        Ok(engines)
    }

    pub(super) async fn options(self: &Arc<Self>, given: GivenOptions, query: &str) -> Result<Options> {
        let (service, sites) = (Arc::clone(self), query::sites(query));
        let weighted = given.domain_weights.iter().chain(&given.engine_weights).map(|(name, _)| name);
        let work = weighted
            .chain(&given.seen_urls)
            .chain(&given.include_domains)
            .chain(&given.exclude_domains)
            .map(|name| link_work(name))
            .sum();
        self.compute(work, move || Options::new(given, sites, &service.rules, &service.limits)).await
    }

    pub(super) async fn read(self: &Arc<Self>, engine: &Engine, payload: Payload) -> Reading {
        let bytes = match &payload {
            Payload::Raw(text) => text.len(),
            Payload::Json(value) => json_text::size(value),
            Payload::Results(_) | Payload::Error(_) => 0,
        };
        let (service, engine) = (Arc::clone(self), engine.clone());
        let read = move || {
            let reader = || Reader::new(&service.limits, jiff::Timestamp::now());
            match payload {
                Payload::Results(results) => Ok(results),
                Payload::Error(cause) => Err(Unread::Failure(responses::short_cause(&cause))),
                Payload::Raw(text) => reader().reply(&engine, &text),
                Payload::Json(serde_json::Value::Array(items)) => reader().list(&items),
                Payload::Json(value) => reader().value(&value),
            }
        };
        self.compute(bytes, read).await
    }

    pub(super) async fn prepare(self: &Arc<Self>, results: Vec<SearchResult>) -> Arc<List> {
        let (service, work) = (Arc::clone(self), results.iter().map(|result| link_work(&result.url)).sum());
        self.compute(work, move || Arc::new(List::prepare(results, &service.rules, &service.limits))).await
    }
}
