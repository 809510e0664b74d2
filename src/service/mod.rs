//! The four operations, with their limits. It knows no transport.

mod cache_info;
mod call;
mod detect;
mod intake;
mod stream;

use std::{sync::Arc, time::Duration};

use opentelemetry::metrics::Meter;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{
    decisions::{replies, routing::Classifier},
    ground::{Error, Limits, Memory, Quotas, Result, Tenant, link::Rules},
    state::{
        cache::{self, Cache, Key, Prepare},
        metrics::Metrics,
    },
};

/// Work on more bytes than this leaves the threads that serve calls. It is about a millisecond's.
const INLINE_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Service {
    pub limits: Limits,
    pub metrics: Arc<Metrics>,
    pub memory: Arc<Memory>,
    pub cache: Cache,
    rules: Arc<Rules>,
    classifier: Classifier,
    reply_formats: Vec<replies::Format>,
    record_queries: bool,
    streams: Arc<Semaphore>,
    heavy_work: Arc<Semaphore>,
    closing: CancellationToken,
}

/// All that a service is made from.
pub struct Settings {
    pub rules: Rules,
    pub classifier: Classifier,
    pub reply_formats: Vec<replies::Format>,
    pub limits: Limits,
    pub quotas: Quotas,
    pub cache: cache::Settings,
    pub record_queries: bool,
}

/// Who is calling, and for how long they will listen.
#[derive(Clone, Debug)]
pub struct Caller {
    pub tenant: Tenant,
    pub span: Span,
    pub deadline: Option<Instant>,
}

impl Caller {
    /// A little before the deadline, which leaves the answer time to reach the caller.
    pub fn answer_by(&self) -> Option<Instant> {
        const LARGEST_MARGIN: Duration = Duration::from_millis(250);
        let deadline = self.deadline?;
        Some(deadline - LARGEST_MARGIN.min(deadline.saturating_duration_since(Instant::now()) / 5))
    }

    /// The user of the command line.
    pub fn local() -> Self {
        Self { tenant: Tenant::default(), span: Span::none(), deadline: None }
    }
}

impl Service {
    pub fn new(settings: Settings, meter: Meter) -> std::result::Result<Arc<Self>, String> {
        let Settings { rules, classifier, reply_formats, limits, quotas, cache, record_queries } = settings;
        let rules = Arc::new(rules);
        let metrics = Arc::new(Metrics::new(meter, classifier.engines()));
        let service = Arc::new(Self {
            cache: Cache::new(
                &cache,
                &quotas,
                Prepare { rules: Arc::clone(&rules), limits: limits.clone() },
                Arc::clone(&metrics),
            )?,
            memory: Memory::new(limits.held_bytes),
            streams: Arc::new(Semaphore::new(limits.open_streams as usize)),
            heavy_work: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from))),
            closing: CancellationToken::new(),
            limits,
            metrics,
            rules,
            classifier,
            reply_formats,
            record_queries,
        });
        let (streams, memory) = (Arc::downgrade(&service), Arc::clone(&service.memory));
        service.metrics.gauge("streams.open", "Calls in progress", move || Some(streams.upgrade()?.open_streams()));
        service.metrics.gauge("streams.bytes", "The memory that calls in progress hold", move || Some(memory.held()));
        Ok(service)
    }

    /// A place among the open streams, which a face holds for as long as its call lasts.
    pub fn open_stream(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.streams).try_acquire_owned().map_err(|_| Error::Overloaded(self.limits.open_streams()))
    }

    pub fn open_streams(&self) -> usize {
        self.limits.open_streams as usize - self.streams.available_permits()
    }

    /// From now on no call waits for other callers' lists.
    pub fn stop_waiting(&self) {
        self.closing.cancel();
    }

    /// Runs work whose cost follows `bytes`, where it stalls no other call.
    pub async fn compute<T: Send + 'static>(&self, bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        if bytes <= INLINE_BYTES {
            return work();
        }
        // One job a core bounds the memory of work in progress.
        let turn = Arc::clone(&self.heavy_work).acquire_owned().await;
        match tokio::task::spawn_blocking(move || (work(), turn)).await.map_err(|error| error.try_into_panic()) {
            Ok((done, _)) => done,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and drops this call next.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    /// Checks a query and its scope, and gives their cache key.
    fn key(&self, caller: &Caller, query: &str, scope: &str) -> Result<Key> {
        if query.trim().is_empty() {
            return Err(Error::invalid("query", "must not be empty"));
        }
        self.limits.query_bytes().check(query.len())?;
        self.limits.scope_bytes().check(scope.len())?;
        if self.record_queries {
            caller.span.set_attribute("search.query", query.to_owned());
        }
        Ok(Key::new(&caller.tenant, scope, query))
    }
}
