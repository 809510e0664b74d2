//! Keeps the local tier in step with the shared store, and out of its way while it is down.
//!
//! The first operation that fails takes the connection away, so later calls pay no timeout. One
//! task reconnects, sends what the store has missed, and reads what waiting calls have missed.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use prost::Message;
use redis::{Client, RedisError, RedisResult, aio::PubSubStream};
use tokio::{sync::watch, time};
use tokio_util::sync::CancellationToken;

use super::{
    local::Local,
    record::{Key, Record, Stamp, Summary},
    store::{CONNECT_TIMEOUT, Store, StoredSlot},
    wire::{self, Event, Prepare},
};
use crate::ground::{Tenant, hash};

const RETRY_EVERY: Duration = Duration::from_millis(500);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(1);
/// The subscription is taken for dead after this long without even a heartbeat.
const MAX_SILENCE: Duration = Duration::from_secs(5);
const CONCURRENT_REFRESHES: usize = 32;
/// More than this is prepared off the threads that serve calls.
const INLINE_BYTES: usize = 64 << 10;

pub struct Shared {
    client: Client,
    timeout: Duration,
    local: Arc<Local>,
    prepare: Prepare,
    sender: u64,
    session: Mutex<Option<Session>>,
    /// `None` until the first attempt to connect is over.
    was_up: watch::Sender<Option<bool>>,
}

#[derive(Clone)]
struct Session {
    store: Store,
    broken: CancellationToken,
}

impl std::fmt::Debug for Shared {
    /// The client holds a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

impl Shared {
    pub fn new(url: &str, timeout: Duration, local: Arc<Local>, prepare: Prepare) -> Result<Arc<Self>, String> {
        let client = Client::open(url)
            .map_err(|_| "valkey_url: expected redis://[:password@]host[:port][/database], or rediss:// for TLS")?;
        let sender = hash(local.clock.tick());
        Ok(Arc::new(Self {
            client,
            timeout,
            local,
            prepare,
            sender,
            session: Mutex::new(None),
            was_up: watch::Sender::new(None),
        }))
    }

    fn session(&self) -> MutexGuard<'_, Option<Session>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_up(&self) -> bool {
        *self.was_up.borrow() == Some(true)
    }

    pub async fn tried(&self) {
        let _ = self.was_up.subscribe().wait_for(Option::is_some).await;
    }

    /// Runs an operation if the store is up, and takes the store for down if it fails.
    async fn attempt<T, F: Future<Output = RedisResult<T>>>(&self, operation: impl FnOnce(Store) -> F) -> Option<T> {
        let Session { store, broken } = self.session().clone().filter(|session| !session.broken.is_cancelled())?;
        let outcome = broken.run_until_cancelled(operation(store)).await?;
        outcome
            .inspect_err(|error| {
                self.report(Some(error));
                broken.cancel();
            })
            .ok()
    }

    /// One line when the store goes, and one when it comes.
    fn report(&self, error: Option<&RedisError>) {
        if self.was_up.send_replace(Some(error.is_none())) == Some(error.is_none()) {
            return;
        }
        match error {
            // A server's error can quote a command, and with it a query.
            Some(error) => tracing::warn!(
                cause = error.code().unwrap_or(error.category()),
                "the shared store is unavailable; serving from the local cache"
            ),
            None => tracing::info!("the shared store is connected"),
        }
    }

    pub async fn publish(self: &Arc<Self>, key: &Key, record: Arc<Record>) {
        // On its own task, so that a call cancelled now still shares its whole list.
        let (shared, key) = (Arc::clone(self), key.clone());
        let _ = tokio::spawn(async move { shared.send(&key, &record).await }).await;
    }

    async fn send(&self, key: &Key, record: &Record) {
        let sent = self.attempt(|mut store| async move { store.put(key, record).await }).await;
        record.is_in_store.store(sent.is_some(), Relaxed);
    }

    pub async fn refresh(self: &Arc<Self>, key: &Key) {
        let held = self.local.read(key);
        let read = self.attempt(|mut store| async move { store.read(key, &held).await });
        let Some((cleared, slots)) = read.await else { return };
        let is_heavy = cleared > self.local.cleared_at(key.tenant())
            || slots.iter().map(|(_, _, body)| body.len()).sum::<usize>() > INLINE_BYTES;
        if is_heavy {
            let (shared, key) = (Arc::clone(self), key.clone());
            let _ = tokio::task::spawn_blocking(move || shared.take_in(&key, cleared, &slots)).await;
        } else {
            self.take_in(key, cleared, &slots);
        }
    }

    fn take_in(&self, key: &Key, cleared: Stamp, slots: &[StoredSlot]) {
        if cleared > self.local.cleared_at(key.tenant()) {
            self.local.clear(key.tenant(), cleared);
        }
        let readable = slots.iter().filter_map(|(name, stamp, body)| {
            Some((wire::slot(str::from_utf8(name).ok()?)?, wire::parse_stamp(stamp)?, body))
        });
        let readable: Vec<_> = readable.collect();
        for &(slot, stamp, body) in &readable {
            let record = (!body.is_empty()).then(|| wire::decode(body, slot, stamp, &self.prepare)).flatten();
            if let Some(record) =
                record.filter(|record| !readable.iter().any(|&(other, stamp, _)| record.is_outdated_by(other, stamp)))
            {
                self.local.put(key, &Arc::new(record));
            }
            // After the put, so that a reader finds the old list or the new, and never neither.
            self.local.outdate(key, slot, stamp);
        }
    }

    pub async fn survey(&self, tenant: &Tenant) -> Option<(Vec<(Key, Summary)>, Stamp)> {
        self.attempt(|mut store| async move { store.survey(tenant).await }).await
    }

    pub async fn clear(self: &Arc<Self>, tenant: &Tenant, stamp: Stamp) {
        let (shared, tenant) = (Arc::clone(self), tenant.clone());
        let _ =
            tokio::spawn(
                async move { shared.attempt(|mut store| async move { store.clear(&tenant, stamp).await }).await },
            )
            .await;
    }

    pub async fn stay_connected(self: &Arc<Self>) {
        let mut known_epoch = None;
        loop {
            let connect = async {
                let (mut store, events) = Store::connect(&self.client, self.timeout, self.sender).await?;
                // A server that refuses scripts should count as down, rather than come and go.
                store.read(&Key::new(&Tenant::default(), "", ""), &[]).await?;
                Ok((store.epoch(self.local.clock.tick()).await?, store, events))
            };
            match time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(|_| Err(timed_out())) {
                Ok((epoch, store, events)) => {
                    let broken = CancellationToken::new();
                    *self.session() = Some(Session { store, broken: broken.clone() });
                    self.report(None);
                    let keep_up = async {
                        self.catch_up(known_epoch.as_ref() != Some(&epoch)).await;
                        if !broken.is_cancelled() {
                            known_epoch = Some(epoch);
                        }
                        self.beat().await;
                    };
                    tokio::select! {
                        () = broken.cancelled() => {}
                        () = keep_up => {}
                        error = self.listen(events) => self.report(Some(&error)),
                    }
                    broken.cancel();
                    *self.session() = None;
                }
                Err(error) => self.report(Some(&error)),
            }
            time::sleep(RETRY_EVERY).await;
        }
    }

    /// The session is open before this looks, so a write is either found here or sent by its call.
    async fn catch_up(self: &Arc<Self>, store_is_new: bool) {
        for (tenant, stamp) in self.local.clears() {
            self.clear(&tenant, stamp).await;
        }
        let resend = async {
            let now = time::Instant::now();
            for (key, record) in
                self.local.records(|record| !record.is_in_store.load(Relaxed) || store_is_new && record.is_live(now))
            {
                self.send(&key, &record).await;
            }
        };
        let rereads: Vec<_> =
            self.local.watchers.keys().into_iter().map(|key| async move { self.refresh(&key).await }).collect();
        let reread = stream::iter(rereads).buffer_unordered(CONCURRENT_REFRESHES).count();
        tokio::join!(resend, reread);
    }

    async fn beat(&self) {
        while self.attempt(|mut store| async move { store.heartbeat().await }).await.is_some() {
            time::sleep(HEARTBEAT_EVERY).await;
        }
    }

    async fn listen(self: &Arc<Self>, mut events: PubSubStream) -> RedisError {
        loop {
            match time::timeout(MAX_SILENCE, events.next()).await {
                Ok(Some(message)) => {
                    Event::decode(message.get_payload_bytes()).into_iter().for_each(|event| self.act_on(event))
                }
                Ok(None) => return std::io::Error::from(std::io::ErrorKind::ConnectionReset).into(),
                Err(_) => return timed_out(),
            }
        }
    }

    fn act_on(self: &Arc<Self>, Event { tenant, stamp, label, slot, sender }: Event) {
        if sender == self.sender || stamp == 0 || stamp > Stamp::MAX / 2 {
            return;
        }
        let (shared, tenant) = (Arc::clone(self), Tenant::new(&tenant));
        self.local.clock.witness(stamp);
        match (label, wire::slot(&slot)) {
            (None, _) => drop(tokio::task::spawn_blocking(move || shared.local.clear(&tenant, stamp))),
            (Some(label), Some(slot)) => {
                let key = label.key(&tenant);
                self.local.outdate(&key, slot, stamp);
                if self.local.watchers.is_watched(&key) {
                    tokio::spawn(async move { shared.refresh(&key).await });
                }
            }
            (Some(_), None) => {}
        }
    }
}

fn timed_out() -> RedisError {
    std::io::Error::from(std::io::ErrorKind::TimedOut).into()
}
