//! The other replicas that one session has heard.
//!
//! A store that loses its data forgets its clears, and then only the replica that made a clear is
//! sure to know of it. A replica sends its first heartbeat after it has sent its clears, so once
//! every earlier peer is heard again, none of their clears has been lost.

use std::time::Duration;

use foldhash::HashMap;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use super::commands::ReplicaId;

/// A replica whose heartbeats stop for this long, while others' are heard, has left.
const GONE_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Peers {
    /// When each was last heard. This replica hears itself too.
    heard: watch::Sender<HashMap<ReplicaId, Instant>>,
    newcomer: Notify,
}

impl Peers {
    pub fn hear(&self, id: ReplicaId) {
        let now = Instant::now();
        self.heard.send_modify(|heard| {
            // A process that was stalled has heard nobody, which is no sign that anybody has left.
            if heard.values().all(|then| now.duration_since(*then) > GONE_AFTER / 2) {
                for then in heard.values_mut() {
                    *then = now;
                }
            }
            if heard.insert(id, now).is_none() {
                self.newcomer.notify_one();
            }
            heard.retain(|_, then| now.duration_since(*then) < GONE_AFTER);
        });
    }

    /// Returns when a replica is heard for the first time. It is waiting to hear from this one.
    pub async fn newcomer(&self) {
        self.newcomer.notified().await;
    }

    pub async fn until_heard(&self, ids: &[ReplicaId]) {
        let _ = self.heard.subscribe().wait_for(|heard| ids.iter().all(|id| heard.contains_key(id))).await;
    }

    pub fn ids(&self) -> Vec<ReplicaId> {
        self.heard.borrow().keys().copied().collect()
    }
}
