//! The tier in this process's memory, bounded in bytes. Expiry is checked on every read, so
//! sweeping only frees memory. No map guard outlives a call, or is held across another.

use std::{
    collections::{BTreeMap, BinaryHeap},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use dashmap::DashMap;
use foldhash::fast::RandomState;
use tokio::time::Instant;

use super::{
    record::{Clock, Key, Record, Slot, Stamp, Summary},
    watch::Watchers,
};
use crate::{ground::Tenant, state::metrics::Metrics};

/// Engine names are an open set, so one entry could otherwise grow to be the whole cache.
const MAX_RECORDS_PER_ENTRY: usize = 256;
/// A full cache looks for expired lists no more often than this.
const MIN_SWEEP_GAP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Local {
    pub clock: Clock,
    pub watchers: Watchers,
    entries: DashMap<Key, Entry, RandomState>,
    /// For each tenant, the stamp of its last clear. Nothing older is taken in.
    clears: DashMap<Tenant, Stamp, RandomState>,
    bytes: AtomicUsize,
    max_bytes: usize,
    uses: AtomicU64,
    eviction: Mutex<Eviction>,
    metrics: Arc<Metrics>,
}

#[derive(Debug, Default)]
struct Entry {
    records: Vec<Arc<Record>>,
    bytes: usize,
    last_use: AtomicU64,
}

/// The least recently used entries at the last scan, the next to go at the end.
#[derive(Debug, Default)]
struct Eviction {
    victims: Vec<(u64, Key)>,
    swept_at: Option<Instant>,
}

impl Local {
    pub fn new(max_bytes: usize, metrics: Arc<Metrics>) -> Self {
        Self {
            clock: Clock::default(),
            watchers: Watchers::default(),
            entries: DashMap::default(),
            clears: DashMap::default(),
            bytes: AtomicUsize::new(0),
            max_bytes,
            uses: AtomicU64::new(0),
            eviction: Mutex::default(),
            metrics,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn read(&self, key: &Key) -> Vec<Arc<Record>> {
        let now = Instant::now();
        let Some(entry) = self.entries.get(key) else { return Vec::new() };
        entry.last_use.store(self.uses.fetch_add(1, Relaxed), Relaxed);
        entry.records.iter().filter(|record| record.is_live(now)).cloned().collect()
    }

    /// Stores a record unless something newer is known, and hands it to the calls that await it.
    pub fn put(&self, key: &Key, record: &Arc<Record>) {
        let fits = record.bytes() + key.bytes() <= self.max_bytes;
        {
            let mut entry = self.entries.entry(key.clone()).or_default();
            // Checked under the entry's lock, so that a clear either sees this record or is seen.
            let is_current = record.stamp > self.cleared_at(key.tenant())
                && !entry.records.iter().any(|known| {
                    record.is_outdated_by(known.slot(), known.stamp)
                        || known.stamp == record.stamp && known.slot() == record.slot()
                });
            if is_current {
                entry.records.retain(|known| !known.is_outdated_by(record.slot(), record.stamp));
                if entry.records.len() >= MAX_RECORDS_PER_ENTRY {
                    // The first to expire goes, which is a failure if there is one.
                    let now = Instant::now();
                    entry.records.sort_by_key(|known| std::cmp::Reverse(known.time_left(now)));
                    entry.records.pop();
                }
                entry.records.extend(fits.then(|| Arc::clone(record)));
                entry.last_use = self.uses.fetch_add(1, Relaxed).into();
            }
            self.recount(key, &mut entry);
        }
        self.watchers.deliver(key, record);
        if self.bytes() > self.max_bytes {
            self.make_room();
        }
    }

    /// Drops what a write elsewhere has made obsolete.
    pub fn outdate(&self, key: &Key, slot: Slot, stamp: Stamp) {
        self.clock.witness(stamp);
        if let Some(mut entry) = self.entries.get_mut(key) {
            entry.records.retain(|known| !known.is_outdated_by(slot, stamp));
            self.recount(key, &mut entry);
        }
    }

    pub fn cleared_at(&self, tenant: &Tenant) -> Stamp {
        self.clears.get(tenant).map_or(0, |stamp| *stamp)
    }

    pub fn clears(&self) -> Vec<(Tenant, Stamp)> {
        self.clears.iter().map(|clear| (clear.key().clone(), *clear.value())).collect()
    }

    /// Removes all of a tenant's records from before `stamp`.
    pub fn clear(&self, tenant: &Tenant, stamp: Stamp) {
        self.clock.witness(stamp);
        self.clears.entry(tenant.clone()).and_modify(|last| *last = stamp.max(*last)).or_insert(stamp);
        self.retain(Some(tenant), |record| record.stamp > stamp);
    }

    /// Frees expired records, and returns the number of entries that lost their last list.
    pub fn sweep(&self, tenant: Option<&Tenant>) -> usize {
        let now = Instant::now();
        self.retain(tenant, |record| record.is_live(now))
    }

    pub fn survey(&self, tenant: &Tenant) -> BTreeMap<Key, Summary> {
        let now = Instant::now();
        let summaries = self.entries.iter().filter(|entry| entry.key().tenant() == tenant).filter_map(|entry| {
            let lists = || entry.records.iter().filter(|record| record.slot().is_list && record.is_live(now));
            let newest = lists().map(|record| record.stamp).max()?;
            Some((
                entry.key().clone(),
                Summary { engines: lists().map(|record| record.engine.clone()).collect(), bytes: entry.bytes, newest },
            ))
        });
        summaries.collect()
    }

    /// The records, live or not, that pass `wanted`.
    pub fn records(&self, wanted: impl Fn(&Record) -> bool) -> Vec<(Key, Arc<Record>)> {
        let mut found = Vec::new();
        for entry in &self.entries {
            found.extend(
                entry
                    .records
                    .iter()
                    .filter(|record| wanted(record))
                    .map(|record| (entry.key().clone(), Arc::clone(record))),
            );
        }
        found
    }

    fn retain(&self, tenant: Option<&Tenant>, keep: impl Fn(&Record) -> bool) -> usize {
        let has_list = |entry: &Entry| entry.records.iter().any(|record| record.slot().is_list);
        let mut emptied = 0;
        self.entries.retain(|key, entry| {
            let is_touched = entry.records.is_empty() || entry.records.iter().any(|record| !keep(record));
            if !is_touched || tenant.is_some_and(|tenant| key.tenant() != tenant) {
                return true;
            }
            let had_list = has_list(entry);
            entry.records.retain(|record| keep(record));
            emptied += usize::from(had_list && !has_list(entry));
            self.recount(key, entry);
            if entry.records.is_empty() {
                self.bytes.fetch_sub(entry.bytes, Relaxed);
            }
            !entry.records.is_empty()
        });
        emptied
    }

    fn recount(&self, key: &Key, entry: &mut Entry) {
        // The map's own room for the entry, and the start of its list of records.
        const AROUND: usize = 2 * size_of::<(Key, Entry)>() + 64;
        let bytes = AROUND + key.bytes() + entry.records.iter().map(|record| record.bytes()).sum::<usize>();
        self.bytes.fetch_add(bytes.wrapping_sub(std::mem::replace(&mut entry.bytes, bytes)), Relaxed);
    }

    /// Expired lists go first, then the least recently used entries. One scan finds many victims,
    /// and each write then evicts only what it needs.
    fn make_room(&self) {
        let mut eviction = self.eviction.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if eviction.swept_at.is_none_or(|then| now >= then + MIN_SWEEP_GAP) {
            eviction.swept_at = Some(now);
            self.sweep(None);
        }
        while self.bytes() > self.max_bytes {
            if eviction.victims.is_empty() {
                eviction.victims = self.least_recently_used();
            }
            let Some((last_use, key)) = eviction.victims.pop() else { return };
            if let Some((_, entry)) = self.entries.remove_if(&key, |_, entry| entry.last_use.load(Relaxed) == last_use)
            {
                self.bytes.fetch_sub(entry.bytes, Relaxed);
                self.metrics.evicted();
            }
        }
    }

    fn least_recently_used(&self) -> Vec<(u64, Key)> {
        let wanted = self.entries.len() / 8 + 1;
        let mut oldest = BinaryHeap::with_capacity(wanted + 1);
        for entry in &self.entries {
            let last_use = entry.last_use.load(Relaxed);
            if oldest.len() < wanted || oldest.peek().is_some_and(|(newest, _)| last_use < *newest) {
                oldest.push((last_use, entry.key().clone()));
            }
            if oldest.len() > wanted {
                oldest.pop();
            }
        }
        oldest.into_sorted_vec().into_iter().rev().collect()
    }
}
