//! Prepared lists with lifetimes, and subscriptions to their arrival.
//!
//! The local tier is all there is by default. With a shared store, every write goes to both and
//! every read first brings the local tier up to date. Each write has a stamp, and the greater
//! stamp wins everywhere, so writes may be repeated, delayed or reordered.

mod local;
mod record;
mod shared;
mod store;
mod watch;
mod wire;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use dashmap::DashMap;
use local::Local;
pub use record::{Body, Key, Pinned, Record, Summary};
use serde::Deserialize;
use shared::Shared;
use tokio::time::Instant;
pub use watch::Subscription;
pub use wire::Prepare;

use crate::{
    ground::{Engine, Quotas, Tenant, seconds},
    state::metrics::Metrics,
};

/// Long enough for waiting calls to hear of it, and short enough not to outlive an outage.
const FAILURE_LIFETIME: Duration = Duration::from_secs(30);
const SWEEP_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub max_bytes: usize,
    pub valkey_url: Option<String>,
    #[serde(deserialize_with = "seconds")]
    pub valkey_timeout_seconds: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_bytes: 256 << 20, valkey_url: None, valkey_timeout_seconds: Duration::from_millis(250) }
    }
}

#[derive(Debug)]
pub struct Cache {
    local: Arc<Local>,
    shared: Option<Arc<Shared>>,
    lookups: DashMap<Tenant, Lookups>,
    metrics: Arc<Metrics>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Lookups {
    pub hits: u64,
    pub misses: u64,
}

/// A tenant's live entries, in order.
pub struct Survey {
    pub entries: BTreeMap<Key, Summary>,
    /// The shared store should have been asked, and could not be.
    pub local_only: bool,
}

impl Cache {
    pub fn new(settings: &Settings, _quotas: &Quotas, prepare: Prepare, metrics: Arc<Metrics>) -> Result<Self, String> {
        let local = Arc::new(Local::new(settings.max_bytes, Arc::clone(&metrics)));
        let shared = settings
            .valkey_url
            .as_ref()
            .map(|url| Shared::new(url, settings.valkey_timeout_seconds, Arc::clone(&local), prepare))
            .transpose()?;
        let watched = Arc::downgrade(&local);
        metrics.gauge("cache.bytes", "The size of the local cache", move || Some(watched.upgrade()?.bytes()));
        if let Some(watched) = shared.as_ref().map(Arc::downgrade) {
            metrics
                .gauge("store.up", "1 while the shared store answers", move || Some(watched.upgrade()?.is_up().into()));
        }
        Ok(Self { local, shared, lookups: DashMap::new(), metrics })
    }

    /// Frees expired lists and keeps the shared store connected, until it is dropped.
    pub async fn maintain(&self) {
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                let local = Arc::clone(&self.local);
                let _ = tokio::task::spawn_blocking(move || local.sweep(None)).await;
            }
        };
        match &self.shared {
            Some(shared) => drop(tokio::join!(sweep, shared.stay_connected())),
            None => sweep.await,
        }
    }

    /// Returns once the first attempt to reach the shared store is over, either way.
    pub async fn ready(&self) {
        if let Some(shared) = &self.shared {
            shared.tried().await;
        }
    }

    /// The live lists and failures of one query. The shared store is waited for only up to `deadline`.
    pub async fn read(&self, key: &Key, deadline: Option<Instant>) -> Vec<Arc<Record>> {
        if let Some(shared) = &self.shared {
            wait_until(deadline, shared.refresh(key)).await;
        }
        self.local.read(key)
    }

    /// Subscribe before reading, and nothing can arrive unseen between the two.
    pub fn subscribe(&self, key: &Key, engines: &[Engine]) -> Subscription {
        self.local.watchers.subscribe(key, engines, self.local.clock.tick())
    }

    /// A record that is newer than any other, ready to `write`.
    pub fn record(&self, engine: Engine, body: Body, lifetime: Duration, span: &tracing::Span) -> Arc<Record> {
        let lifetime = if body.list().is_some() { lifetime } else { FAILURE_LIFETIME };
        Arc::new(Record::new(engine, body, self.local.clock.tick(), lifetime, span))
    }

    pub async fn write(&self, key: &Key, record: Arc<Record>, deadline: Option<Instant>) {
        self.local.put(key, &record);
        if let Some(shared) = &self.shared {
            wait_until(deadline, shared.publish(key, record)).await;
        }
    }

    /// Overwrites an engine's failure with one that has already expired.
    pub async fn forget_failure(&self, key: &Key, engine: Engine, deadline: Option<Instant>) {
        let stamp = self.local.clock.tick();
        self.write(
            key,
            Arc::new(Record::new(engine, Body::Failure(String::new()), stamp, Duration::ZERO, &tracing::Span::none())),
            deadline,
        )
        .await;
    }

    pub fn count_lookups(&self, tenant: &Tenant, hits: usize, misses: usize) {
        self.metrics.looked_up(hits, misses);
        let mut lookups = self.lookups.entry(tenant.clone()).or_default();
        lookups.hits += hits as u64;
        lookups.misses += misses as u64;
    }

    pub fn lookups(&self, tenant: &Tenant) -> Lookups {
        self.lookups.get(tenant).map(|lookups| *lookups).unwrap_or_default()
    }

    pub async fn survey(&self, tenant: &Tenant) -> Survey {
        let mut entries = self.scan(tenant, Local::survey).await;
        let mut local_only = false;
        if let Some(shared) = &self.shared {
            match shared.survey(tenant).await {
                Some((stored, cleared)) => {
                    // This replica may not have heard of the last clear yet.
                    entries.retain(|_, summary| summary.newest > cleared);
                    entries.extend(stored);
                }
                None => local_only = true,
            }
        }
        Survey { entries, local_only }
    }

    /// Returns the number of entries that had no live list left. The store expires its own.
    pub async fn clear_expired(&self, tenant: &Tenant) -> usize {
        self.scan(tenant, |local, tenant| local.sweep(Some(tenant))).await
    }

    /// Returns the number of live entries removed.
    pub async fn clear(&self, tenant: &Tenant) -> usize {
        let removed = self.survey(tenant).await.entries.len();
        let stamp = self.local.clock.tick();
        self.scan(tenant, move |local, tenant| local.clear(tenant, stamp)).await;
        if let Some(shared) = &self.shared {
            shared.clear(tenant, stamp).await;
        }
        removed
    }

    /// Runs a pass over the whole local tier where it stalls no other call.
    async fn scan<T: Default + Send + 'static>(
        &self,
        tenant: &Tenant,
        pass: impl FnOnce(&Local, &Tenant) -> T + Send + 'static,
    ) -> T {
        let (local, tenant) = (Arc::clone(&self.local), tenant.clone());
        tokio::task::spawn_blocking(move || pass(&local, &tenant)).await.unwrap_or_default()
    }
}

/// A slow shared store must not cost a caller the answer. The local tier never waits.
async fn wait_until(deadline: Option<Instant>, work: impl Future<Output = ()>) {
    match deadline {
        Some(deadline) => drop(tokio::time::timeout_at(deadline, work).await),
        None => work.await,
    }
}
