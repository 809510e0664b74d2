//! One aggregation in progress: which lists it holds, and the answer that they make.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    Batch, Caller, Outcome, Service, Start,
    seat::{Held, Seat},
};
use crate::{
    cache::{Body, Key, Record, Subscription},
    merge::{self, Options, Pool},
    responses::Unread,
    types::{Charge, Engine, Error, Result, text},
};

/// What an open call costs before it holds anything: its task, buffers and span.
const CALL_BYTES: usize = 16 << 10;
/// The most that is left of a deadline for the answer to reach the caller.
const DEADLINE_MARGIN: Duration = Duration::from_millis(250);

pub struct Call {
    service: Arc<Service>,
    pub span: Span,
    /// `None` with `no_cache`.
    key: Option<Key>,
    query: String,
    /// Judged from the query when the first list is written, unless it was given.
    lifetime: Option<Duration>,
    max_age: Duration,
    options: Arc<Options>,
    started: Instant,
    pub wait_until: Option<Instant>,
    /// A little before the caller's deadline.
    answer_by: Option<Instant>,
    subscription: Option<Subscription>,
    seats: Vec<Seat>,
    /// How many of `seats`, at their start, were named in `start`.
    named: usize,
    /// Shared with a merge in progress, and copied only if a list arrives meanwhile.
    pool: Arc<Pool>,
    results_sent: usize,
    charge: Charge,
}

impl Call {
    pub async fn open(service: &Arc<Service>, caller: &Caller, start: Start) -> Result<Self> {
        let Start { query, engines, wait, cache_scope, no_cache, freshness, ttl, max_age, options } = start;
        let (limits, started) = (&service.limits, Instant::now());
        let key = service.key(caller, &query, &cache_scope)?;
        let [wait, ttl] = [wait, ttl].map(|time| time.filter(|time| !time.is_zero()));
        limits.wait_seconds().check_time(wait.unwrap_or_default())?;
        limits.ttl_seconds().check_time(ttl.unwrap_or_default())?;
        let engines = service.distinct_engines(&engines, "engines")?;
        let mut charge = service.memory.charge(CALL_BYTES + key.bytes())?;
        let options = service.options(options, &query).await?;
        charge.grow(options.heap_bytes())?;

        let answer_by = caller
            .deadline
            .map(|deadline| deadline - DEADLINE_MARGIN.min(deadline.saturating_duration_since(started) / 5));
        let mut call = Self {
            service: Arc::clone(service),
            span: caller.span.clone(),
            lifetime: ttl.or(freshness.map(|freshness| service.classifier.lifetime(freshness))),
            query,
            max_age: max_age.unwrap_or(Duration::MAX),
            options: Arc::new(options),
            started,
            wait_until: wait.map(|wait| answer_by.map_or(started + wait, |answer_by| answer_by.min(started + wait))),
            answer_by,
            subscription: (!no_cache && !engines.is_empty()).then(|| service.cache.subscribe(&key, &engines)),
            key: (!no_cache).then_some(key),
            named: engines.len(),
            seats: engines.into_iter().map(Seat::new).collect(),
            pool: Arc::default(),
            results_sent: 0,
            charge,
        };
        if call.subscription.is_some() {
            call.read_cache().await?;
            call.count_lookups(call.named);
        }
        Ok(call)
    }

    /// Whether every named engine is in or has failed, or nothing more can reach this call.
    pub fn is_settled(&self) -> bool {
        self.subscription.is_none() || self.seats[..self.named].iter().all(Seat::is_settled)
    }

    pub fn has_news(&self) -> bool {
        self.seats.iter().any(Seat::is_settled)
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
        let records = self.subscription.as_ref().map(Subscription::take).unwrap_or_default();
        records.iter().try_fold(false, |changed, record| Ok(self.consider(record)? | changed))
    }

    async fn read_cache(&mut self) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        let records = unless_late(self.answer_by, self.service.cache.read(key)).await.unwrap_or_default();
        records.iter().try_for_each(|record| self.consider(record).map(drop))
    }

    /// Takes hold of a stored record, if it is for a seat that has no list yet.
    fn consider(&mut self, record: &Arc<Record>) -> Result<bool> {
        let is_new = self.subscription.as_ref().is_some_and(|subscription| subscription.precedes(record));
        let is_young = record.age(Instant::now()) < self.max_age;
        let Some(at) = self.seats.iter().position(|seat| seat.engine == record.engine && seat.list.is_none()) else {
            return Ok(false);
        };
        let seat = &mut self.seats[at];
        match &record.body {
            // An engine that was neither named nor reported as failed is still being sent.
            _ if at >= self.named && seat.own_error.is_none() => return Ok(false),
            Body::List(list) if is_new || is_young => {
                self.charge.grow(Pool::bytes_for(list))?;
                seat.list = Some(Held::Cached(record.pin(&self.service.memory)?));
                Arc::make_mut(&mut self.pool).insert(seat.engine.clone(), Arc::clone(list));
                self.subscription.iter().for_each(|subscription| subscription.stop_awaiting(&seat.engine));
            }
            Body::Failure(cause) if !seat.is_settled() && (is_new || self.wait_until.is_some()) => {
                seat.heard_error = Some(cause.clone())
            }
            _ => return Ok(false),
        }
        if let Some(origin) = &record.origin {
            self.span.add_link(origin.clone());
        }
        Ok(true)
    }

    fn count_lookups(&self, sought: usize) {
        let hits = self.seats.iter().filter(|seat| seat.list.is_some()).count();
        self.key
            .iter()
            .for_each(|key| self.service.cache.count_lookups(key.tenant(), hits, sought.saturating_sub(hits)));
    }

    /// Takes a batch of this call's own. Returns whether that changed the answer.
    pub async fn accept(&mut self, Batch { engine, payload, more }: Batch) -> Result<bool> {
        let at = self.seat_for(Engine::parse(&engine, "engine")?)?;
        let (service, engine) = (Arc::clone(&self.service), self.seats[at].engine.clone());
        let span = tracing::info_span!(parent: &self.span, "batch", search.engine = engine.name());
        let note = |outcome: &'static str, count: usize| {
            span.set_attribute("search.outcome", outcome);
            span.set_attribute("search.count", count as i64);
        };
        let results = match service.read(&engine, payload).await {
            Ok(results) if !self.seats[at].has_gap => results,
            Err(Unread::Refused(error)) => return Err(error),
            unusable => {
                note("failed", 0);
                let is_news = self.seats[at]
                    .fail(if let Err(Unread::Failure(cause)) = unusable { Some(cause) } else { None }, more);
                if let Some(cause) = self.seats[at].own_error.clone().filter(|_| is_news) {
                    self.publish(engine, Body::Failure(cause), &span).await;
                    self.read_cache().await?;
                }
                return Ok(is_news);
            }
        };
        note(if more { "partial" } else { "received" }, results.len());
        let seat = &mut self.seats[at];
        self.results_sent += results.len();
        service.limits.results_per_engine().check(seat.open.len() + results.len())?;
        service.limits.results_per_call().check(self.results_sent)?;
        if more {
            self.charge.grow(results.iter().map(|result| 2 * size_of_val(result) + result.heap_bytes()).sum())?;
            seat.open.extend(results);
            return Ok(false);
        }
        let results = if seat.open.is_empty() {
            results
        } else {
            std::mem::take(&mut seat.open).into_iter().chain(results).collect()
        };
        let list = service.prepare(results).await;
        self.charge.grow(list.heap_bytes() + Pool::bytes_for(&list))?;
        seat.list = Some(Held::Own { count: list.len() });
        Arc::make_mut(&mut self.pool).insert(engine.clone(), Arc::clone(&list));
        self.subscription.iter().for_each(|subscription| subscription.stop_awaiting(&engine));
        self.publish(engine, Body::List(list), &span).await;
        Ok(true)
    }

    fn seat_for(&mut self, engine: Engine) -> Result<usize> {
        match self.seats.iter().position(|seat| seat.engine == engine) {
            Some(at) if matches!(self.seats[at].list, Some(Held::Own { .. })) => {
                let name = text::excerpt(engine.name());
                let problem = format!(
                    "the list of {name} is already closed; to send one in parts, set `more` on all but the last"
                );
                Err(Error::OutOfOrder { field: "batch", problem })
            }
            Some(at) => Ok(at),
            None => {
                self.service.limits.engines_per_call().check(self.seats.len() + 1)?;
                self.seats.push(Seat::new(engine));
                Ok(self.seats.len() - 1)
            }
        }
    }

    async fn publish(&mut self, engine: Engine, body: Body, span: &Span) {
        let Service { cache, metrics, classifier, .. } = &*self.service;
        metrics.engine_arrived(&engine, self.started.elapsed());
        if let Some(key) = &self.key {
            let lifetime = *self.lifetime.get_or_insert_with(|| classifier.lifetime(classifier.freshness(&self.query)));
            unless_late(self.answer_by, cache.write(key, cache.record(engine, body, lifetime, span))).await;
        }
    }

    /// The answer so far.
    pub async fn outcome(&self) -> Result<Outcome> {
        let _span = tracing::info_span!(parent: &self.span, "merge");
        let (service, pool, options) = (Arc::clone(&self.service), Arc::clone(&self.pool), Arc::clone(&self.options));
        let bytes = pool.list_bytes();
        // Once as the answer, and once encoded.
        let charge = service.memory.charge(2 * bytes.min(service.limits.reply_bytes))?;
        let now = Instant::now();
        let mut engines: Vec<_> = self.seats.iter().map(|seat| seat.status(now)).collect();
        engines.sort_by(|a, b| a.engine.cmp(&b.engine));
        let status_bytes = engines
            .iter()
            .map(|status| 64 + 2 * status.engine.name().len() + status.error.as_ref().map_or(0, String::len));
        let room = service.limits.reply_bytes.saturating_sub(status_bytes.sum());
        let answer = self.service.compute(bytes, move || merge::merge(&pool, &options, &service.rules, room)).await;
        Ok(Outcome { answer, engines, _charge: charge })
    }

    pub async fn finish(mut self) -> Result<Outcome> {
        self.take_arrivals()?;
        if self.seats.is_empty() {
            self.look_up_all().await?;
        } else if !self.is_settled() {
            // Another replica's write can be in the store before word of it is here.
            self.read_cache().await?;
        }
        let outcome = self.outcome().await?;
        self.service.metrics.merged(&outcome.answer.stats);
        outcome
            .engines
            .iter()
            .for_each(|status| self.service.metrics.engine_outcome(&status.engine, status.state.name()));
        Ok(outcome)
    }

    async fn look_up_all(&mut self) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        for record in self.service.cache.read(key).await.iter().filter(|record| record.body.list().is_some()) {
            self.seats.push(Seat::new(record.engine.clone()));
            self.named += 1;
            self.consider(record)?;
        }
        self.seats.retain(|seat| seat.list.is_some());
        self.count_lookups(1);
        Ok(())
    }
}

/// A slow shared store must not cost a caller the answer. The local cache never waits.
async fn unless_late<T>(answer_by: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match answer_by {
        Some(answer_by) => tokio::time::timeout_at(answer_by, work).await.ok(),
        None => Some(work.await),
    }
}
