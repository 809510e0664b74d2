//! A Valkey master and its standby, watched by a sentinel.

use std::net::SocketAddr;

use tempfile::TempDir;
use tokio::process::Child;

use super::{PASSWORD, Valkey, command, credentials, free_addr, replica_at, spawn};
use crate::support::*;

const SENTINEL_PASSWORD: &str = "watch";

pub struct Sentinels {
    pub servers: [Valkey; 2],
    pub url: String,
    addr: SocketAddr,
    _child: Child,
    _folder: TempDir,
}

impl Sentinels {
    /// The first server is the master. The first host in the URL does not answer as a sentinel.
    pub async fn start() -> Self {
        let servers = [Valkey::start().await, Valkey::start().await];
        let master_port = servers[0].addr.port();
        servers[1].ask::<()>(&format!("REPLICAOF 127.0.0.1 {master_port}"));
        eventually("the standby is in step", async || servers[1].info("master_link_status") == "up").await;

        let (addr, folder) = (free_addr(), tempfile::tempdir().unwrap());
        let config = format!(
            "bind 127.0.0.1\nport {}\nrequirepass {SENTINEL_PASSWORD}\n\
             sentinel monitor lists 127.0.0.1 {master_port} 1\nsentinel auth-pass lists {PASSWORD}\n\
             sentinel down-after-milliseconds lists 3000\nsentinel failover-timeout lists 5000\n",
            addr.port()
        );
        let arguments = [write_file(&folder, "sentinel.conf", config), "--sentinel".into()];
        let child = spawn("valkey-server", &arguments, addr).await;
        let url = format!(
            "redis+sentinel://{}127.0.0.1:{},{addr}/lists/2?sentinel_password={SENTINEL_PASSWORD}",
            credentials(),
            // A server of this rig that is no sentinel stands for one that has failed.
            servers[1].addr.port()
        );
        let sentinels = Self { servers, url, addr, _child: child, _folder: folder };
        sentinels.until_standby_is_known().await;
        sentinels
    }

    async fn until_standby_is_known(&self) {
        eventually("the sentinel knows the standby", async || {
            let standbys: Vec<Vec<String>> = self.ask("SENTINEL REPLICAS lists").unwrap();
            standbys.iter().any(|fields| fields.windows(2).any(|pair| pair == ["master-link-status", "ok"]))
        })
        .await;
    }

    /// The place of the master among `servers`.
    pub fn master(&self) -> usize {
        let (_host, port): (String, u16) = self.ask("SENTINEL GET-MASTER-ADDR-BY-NAME lists").unwrap();
        self.servers.iter().position(|server| server.addr.port() == port).unwrap()
    }

    /// Promotes the standby while the master is still running.
    pub async fn fail_over(&self) {
        let before = self.master();
        eventually("a failover starts", async || self.ask::<()>("SENTINEL FAILOVER lists").is_ok()).await;
        eventually("the standby is promoted", async || self.master() != before).await;
    }

    pub async fn replica(&self, variables: &[(&str, &str)]) -> Served {
        replica_at(&self.url, variables).await
    }

    fn ask<T: redis::FromRedisValue>(&self, line: &str) -> redis::RedisResult<T> {
        let sentinel = redis::Client::open(format!("redis://:{SENTINEL_PASSWORD}@{}", self.addr))?;
        command(line).query(&mut sentinel.get_connection()?)
    }
}
