//! One connection to Valkey or Redis, and the operations of `store.lua` on it.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use prost::Message;
use redis::{
    AsyncConnectionConfig, Client, RedisResult, Script, ScriptInvocation,
    aio::{MultiplexedConnection, PubSubStream},
};
use tokio::time::Instant;

use super::{
    record::{Key, Record, Stamp, Summary, unix_time},
    wire::{self, Event, Label, PREFIX},
};
use crate::ground::{Engine, Tenant};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("store.lua")));
/// A handshake takes several round trips, and no call waits for it.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const SCAN_PAGE: usize = 250;

#[derive(Clone, Debug)]
pub struct Store {
    connection: MultiplexedConnection,
    channel: String,
    sender: u64,
}

/// A slot's name, its stamp, and its body if the reader needs it.
pub type StoredSlot = (Vec<u8>, String, Vec<u8>);

impl Store {
    /// The subscription is in place when this returns, so no later write goes unheard.
    pub async fn connect(client: &Client, timeout: Duration, sender: u64) -> RedisResult<(Self, PubSubStream)> {
        // Channels are not confined to a database, as keys are.
        let channel = format!("{PREFIX}:events:{}", client.get_connection_info().redis_settings().db());
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(Some(timeout))
            .set_connection_timeout(Some(CONNECT_TIMEOUT));
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        let mut events = client.get_async_pubsub().await?;
        events.subscribe(&channel).await?;
        Ok((Self { connection, channel, sender }, events.into_on_message()))
    }

    /// A value that lasts as long as the store's data does. Asking also proves that it can write.
    pub async fn epoch(&mut self, proposed: Stamp) -> RedisResult<String> {
        let name = format!("{PREFIX}:epoch");
        let mut pipe = redis::pipe();
        pipe.cmd("SET").arg(&name).arg(proposed).arg("NX").ignore().cmd("GET").arg(&name);
        pipe.query_async(&mut self.connection).await.map(|(epoch,)| epoch)
    }

    /// Sends an event that means nothing, to show that both connections still work.
    pub async fn heartbeat(&mut self) -> RedisResult<()> {
        redis::cmd("PUBLISH").arg(&self.channel).arg("").exec_async(&mut self.connection).await
    }

    fn script(operation: &str, tenant: &Tenant) -> ScriptInvocation<'static> {
        let mut script = SCRIPT.key(format!("{}:cleared", wire::tenant_prefix(tenant)));
        script.arg(operation);
        script
    }

    fn event(&self, tenant: &Tenant, stamp: Stamp, label: Option<Label>, slot: String) -> Vec<u8> {
        Event { tenant: tenant.name().into(), stamp, label, slot, sender: self.sender }.encode_to_vec()
    }

    pub async fn put(&mut self, key: &Key, record: &Record) -> RedisResult<()> {
        let (now, slot, label) = (unix_time(), wire::slot_name(record.slot()), Label::of(key));
        let expiry = now + record.time_left(Instant::now());
        let mut script = Self::script("put", key.tenant());
        script
            .key(wire::entry_name(key))
            .arg(millis(now))
            .arg(&slot)
            .arg(wire::stamp_text(record.stamp))
            .arg(millis(expiry));
        script.arg(label.encode_to_vec()).arg(wire::encode(record));
        script.arg(&self.channel).arg(self.event(key.tenant(), record.stamp, Some(label), slot));
        script.invoke_async(&mut self.connection).await
    }

    /// The stamp of the tenant's last clear, and the entry's slots. `held` saves sending bodies.
    pub async fn read(&mut self, key: &Key, held: &[Arc<Record>]) -> RedisResult<(Stamp, Vec<StoredSlot>)> {
        let mut script = Self::script("read", key.tenant());
        script.key(wire::entry_name(key)).arg(millis(unix_time()));
        for record in held {
            script.arg(wire::stamp_text(record.stamp) + &wire::slot_name(record.slot()));
        }
        let (cleared, slots): (String, _) = script.invoke_async(&mut self.connection).await?;
        Ok((wire::parse_stamp(&cleared).unwrap_or_default(), slots))
    }

    /// The tenant's live entries, and the stamp of its last clear.
    pub async fn survey(&mut self, tenant: &Tenant) -> RedisResult<(Vec<(Key, Summary)>, Stamp)> {
        type Entries = Vec<(Vec<u8>, usize, Vec<Vec<u8>>)>;
        let pages: Vec<(String, Entries)> = self.on_each_page("survey", tenant).await?;
        let cleared = pages.last().and_then(|(cleared, _)| wire::parse_stamp(cleared)).unwrap_or_default();
        let entries = pages.into_iter().flat_map(|(_, entries)| entries).filter_map(|(label, bytes, slots)| {
            let engines = slots
                .iter()
                .filter_map(|slot| Engine::parse(wire::slot(str::from_utf8(slot).ok()?)?.engine, "engine").ok());
            let label = Label::decode(&label[..]).ok().filter(|label| !label.query.is_empty())?;
            Some((label.key(tenant), Summary { engines: engines.collect(), bytes, newest: Stamp::MAX }))
        });
        Ok((entries.collect(), cleared))
    }

    pub async fn clear(&mut self, tenant: &Tenant, stamp: Stamp) -> RedisResult<()> {
        let mut script = Self::script("clear", tenant);
        script.arg(wire::stamp_text(stamp)).arg(&self.channel).arg(self.event(tenant, stamp, None, String::new()));
        if script.invoke_async(&mut self.connection).await? {
            self.on_each_page::<bool>("purge", tenant).await?;
        }
        Ok(())
    }

    /// Scans the tenant's entries a page at a time, so that the store is never held up for long.
    async fn on_each_page<T: redis::FromRedisValue>(
        &mut self,
        operation: &str,
        tenant: &Tenant,
    ) -> RedisResult<Vec<T>> {
        let pattern = format!("{}:entry:*", wire::tenant_prefix(tenant));
        let (mut cursor, mut pages) = (0_u64, Vec::new());
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(SCAN_PAGE);
            let (next, names): (u64, Vec<Vec<u8>>) = scan.query_async(&mut self.connection).await?;
            let mut script = Self::script(operation, tenant);
            pages.push(script.key(names).arg(millis(unix_time())).invoke_async(&mut self.connection).await?);
            cursor = next;
            if cursor == 0 {
                return Ok(pages);
            }
        }
    }
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}
