//! One aggregation in progress. It does the I/O around the three stages: it feeds the collector
//! from the caller's batches and from the cache, and then has the lists ranked and packed.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{Caller, Service};
use crate::{
    api::{Answer, Batch, EngineState, EngineStatus, Seconds, Start},
    decisions::{
        Criteria,
        collect::{Added, Collector},
        pack::pack,
        rank::rank,
        replies::ReadError,
    },
    ground::{Charge, Engine, Result, SearchResult, Text},
    state::cache::{Body, Key, Pinned, Record, Subscription},
};

/// What an open call costs before it holds anything: its task, buffers and span.
const CALL_BYTES: usize = 16 << 10;

pub struct Call {
    service: Arc<Service>,
    pub span: Span,
    /// `None` with `no_cache`.
    key: Option<Key>,
    /// Judged from the query when the first list is written, unless it was given.
    lifetime: Option<Duration>,
    max_age: Duration,
    criteria: Arc<Criteria>,
    started: Instant,
    pub wait_until: Option<Instant>,
    /// A little before the caller's deadline.
    answer_by: Option<Instant>,
    subscription: Option<Subscription>,
    collector: Collector,
    /// The cached lists that the collector has. Expiry, eviction and clearing cannot take them away.
    cached: Vec<Pinned>,
    charge: Charge,
}

impl Call {
    pub async fn open(service: &Arc<Service>, caller: &Caller, start: Start) -> Result<Self> {
        let Start { query, engines, wait, cache_scope, no_cache, freshness, ttl, max_age, options } = start;
        let (limits, started) = (&service.limits, Instant::now());
        let key = service.key(caller, &query, &cache_scope)?;
        let (wait, ttl) = (Seconds::unless_zero(wait), Seconds::unless_zero(ttl));
        limits.wait_seconds().check_time(wait.unwrap_or_default())?;
        limits.ttl_seconds().check_time(ttl.unwrap_or_default())?;
        let engines = service.distinct_engines(&engines, "engines")?;
        let mut charge = service.memory.charge(CALL_BYTES + key.bytes())?;
        let criteria = service.criteria(query, options).await?;
        charge.grow(criteria.heap_bytes())?;

        let answer_by = caller.answer_by();
        let mut call = Self {
            service: Arc::clone(service),
            span: caller.span.clone(),
            lifetime: ttl.or(freshness.map(|freshness| service.classifier.lifetime(freshness))),
            max_age: max_age.map_or(Duration::MAX, |age| age.0),
            criteria: Arc::new(criteria),
            started,
            wait_until: wait.map(|wait| answer_by.map_or(started + wait, |answer_by| answer_by.min(started + wait))),
            answer_by,
            // Subscribing before reading leaves no moment at which a list could arrive unseen.
            subscription: (!no_cache && !engines.is_empty()).then(|| service.cache.subscribe(&key, &engines)),
            key: (!no_cache).then_some(key),
            collector: Collector::default(),
            cached: Vec::new(),
            charge,
        };
        for engine in &engines {
            call.collector.name_engine(engine);
        }
        if call.subscription.is_some() {
            call.read_cache().await?;
            call.count_lookups(engines.len());
        }
        Ok(call)
    }

    /// Whether every named engine is in or has failed, or nothing more can reach this call.
    pub fn has_nothing_to_wait_for(&self) -> bool {
        self.subscription.is_none() || self.collector.all_answered()
    }

    pub fn any_answered(&self) -> bool {
        self.collector.any_answered()
    }

    /// Returns when another caller may have delivered. Cancelling it loses nothing.
    pub async fn arrival(&self) {
        match &self.subscription {
            Some(subscription) => subscription.arrival().await,
            None => std::future::pending().await,
        }
    }

    /// Takes what other callers have delivered. Returns whether that changed the answer.
    pub fn take_arrivals(&mut self) -> Result<bool> {
        let mut is_changed = false;
        for record in self.subscription.as_ref().map(Subscription::take).unwrap_or_default() {
            is_changed |= self.collect_record(&record)?;
        }
        Ok(is_changed)
    }

    async fn read_cache(&mut self) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        for record in self.service.cache.read(key, self.answer_by).await {
            self.collect_record(&record)?;
        }
        Ok(())
    }

    /// Gives the collector a stored list or failure, if it has a use for it. Returns whether it had.
    fn collect_record(&mut self, record: &Arc<Record>) -> Result<bool> {
        let came_during_call = self.subscription.as_ref().is_some_and(|subscription| subscription.precedes(record));
        let is_collected = match &record.body {
            Body::List(list) => {
                let is_recent = came_during_call || record.age(Instant::now()) < self.max_age;
                let is_wanted = is_recent && self.collector.wants_cached_list(&record.engine);
                if is_wanted {
                    self.cached.push(record.pin(&self.service.memory)?);
                    self.collector.set_cached_list(&record.engine, Arc::clone(list));
                    self.stop_awaiting(&record.engine);
                }
                is_wanted
            }
            // An earlier failure matters only to a call that would otherwise wait for the engine.
            Body::Failure(cause) => {
                (came_during_call || self.wait_until.is_some())
                    && self.collector.add_shared_failure(&record.engine, cause)
            }
        };
        if is_collected && let Some(origin) = &record.origin {
            self.span.add_link(origin.clone());
        }
        Ok(is_collected)
    }

    fn stop_awaiting(&self, engine: &Engine) {
        if let Some(subscription) = &self.subscription {
            subscription.stop_awaiting(engine);
        }
    }

    fn count_lookups(&self, sought: usize) {
        if let Some(key) = &self.key {
            let hits = self.cached.len();
            self.service.cache.count_lookups(key.tenant(), hits, sought.saturating_sub(hits));
        }
    }

    /// Takes a batch of this call's own. Returns whether that changed the answer.
    pub async fn receive(&mut self, Batch { engine, payload, more }: Batch) -> Result<bool> {
        let engine = Engine::parse(&engine, "engine")?;
        self.collector.expect_batch(&engine, &self.service.limits)?;
        let span = tracing::info_span!(parent: &self.span, "batch", search.engine = engine.name());
        match self.service.read(&engine, payload).await {
            Ok(results) => self.receive_results(engine, results, more, &span).await,
            Err(ReadError::Failure(cause)) => self.receive_failure(engine, cause, more, &span).await,
            Err(ReadError::Refused(error)) => Err(error),
        }
    }

    async fn receive_results(
        &mut self,
        engine: Engine,
        results: Vec<SearchResult<Text>>,
        more: bool,
        span: &Span,
    ) -> Result<bool> {
        let count = results.len();
        if more {
            let size =
                |result: &SearchResult<Text>| 2 * size_of_val(result) + result.text_bytes() + result.metadata_bytes();
            self.charge.grow(results.iter().map(size).sum())?;
        }
        match self.collector.add_results(&engine, results, more, &self.service.limits)? {
            Added::AfterGap => note_outcome(span, "failed", 0),
            Added::Partial => note_outcome(span, "partial", count),
            Added::Whole(results) => {
                note_outcome(span, "received", count);
                let list = self.service.prepare(results).await;
                self.charge.grow(list.heap_bytes())?;
                self.collector.set_own_list(&engine, Arc::clone(&list));
                self.stop_awaiting(&engine);
                self.publish(engine, Body::List(list), span).await;
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn receive_failure(&mut self, engine: Engine, cause: String, more: bool, span: &Span) -> Result<bool> {
        note_outcome(span, "failed", 0);
        let is_new = self.collector.add_failure(&engine, &cause, more);
        if is_new {
            self.publish(engine, Body::Failure(cause), span).await;
            // A cached list may stand in for the engine.
            self.read_cache().await?;
        }
        Ok(is_new)
    }

    async fn publish(&mut self, engine: Engine, body: Body, span: &Span) {
        let Service { cache, metrics, classifier, .. } = &*self.service;
        metrics.engine_arrived(&engine, self.started.elapsed());
        if let Some(key) = &self.key {
            let query = &self.criteria.query;
            let lifetime = *self.lifetime.get_or_insert_with(|| classifier.lifetime(classifier.freshness(query)));
            cache.write(key, cache.record(engine, body, lifetime, span), self.answer_by).await;
        }
    }

    pub async fn answer_so_far(&self) -> Result<Answer> {
        let _span = tracing::info_span!(parent: &self.span, "merge");
        let (lists, statuses) = (self.collector.lists(), self.statuses());
        let bytes = lists.bytes();
        // The answer is held once as it is made, and once encoded.
        let _charge = self.service.memory.charge(2 * bytes.min(self.service.limits.reply_bytes))?;

        let (service, criteria) = (Arc::clone(&self.service), Arc::clone(&self.criteria));
        let ranked = self.service.compute(bytes, move || rank(lists, &criteria, &service.rules)).await;

        let (service, criteria) = (Arc::clone(&self.service), Arc::clone(&self.criteria));
        Ok(self
            .service
            .compute(bytes, move || pack(ranked, statuses, &criteria, &service.rules, &service.limits))
            .await)
    }

    fn statuses(&self) -> Vec<EngineStatus> {
        let (mut statuses, now) = (self.collector.statuses(), Instant::now());
        for status in statuses.iter_mut().filter(|status| status.state == EngineState::Cached) {
            let pinned = self.cached.iter().find(|pinned| pinned.record.engine == status.engine);
            status.age = pinned.map(|pinned| Seconds(pinned.record.age(now)));
        }
        statuses
    }

    pub async fn finish(mut self) -> Result<Answer> {
        self.take_arrivals()?;
        if self.collector.is_empty() {
            self.collect_all_cached().await?;
        } else if !self.has_nothing_to_wait_for() {
            // Another replica's write can be in the store before word of it is here.
            self.read_cache().await?;
        }
        let answer = self.answer_so_far().await?;
        self.service.metrics.answered(&answer);
        Ok(answer)
    }

    async fn collect_all_cached(&mut self) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        let now = Instant::now();
        for record in self.service.cache.read(key, self.answer_by).await {
            if record.body.list().is_some() && record.age(now) < self.max_age {
                self.collector.name_engine(&record.engine);
                self.collect_record(&record)?;
            }
        }
        self.count_lookups(1);
        Ok(())
    }
}

fn note_outcome(batch: &Span, outcome: &'static str, count: usize) {
    batch.set_attribute("search.outcome", outcome);
    batch.set_attribute("search.count", count as i64);
}
