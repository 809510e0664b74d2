//! A Valkey master and its standby, watched by a sentinel.

use std::net::SocketAddr;

use tempfile::TempDir;
use tokio::process::Child;

use super::{PASSWORD, Valkey, command, credentials, free_addr, replica_at, spawn, tls_options};
use crate::support::*;

const SENTINEL_PASSWORD: &str = "watch";

fn url(scheme: &str, hosts: &str) -> String {
    format!("{scheme}+sentinel://{}{hosts}/lists/2?sentinel_password={SENTINEL_PASSWORD}", credentials())
}

pub struct Sentinels {
    pub servers: Vec<Valkey>,
    pub url: String,
    addr: SocketAddr,
    _child: Child,
    _folder: TempDir,
}

impl Sentinels {
    /// The first server is the master. The first host in the URL does not answer as a sentinel.
    pub async fn start() -> Self {
        let servers = vec![Valkey::start().await, Valkey::start().await];
        let master_port = servers[0].addr.port();
        servers[1].follow(&servers[0]);
        eventually("the standby is in step", async || servers[1].info("master_link_status") == "up").await;

        let mut sentinels = Self::watch(servers, master_port, "").await;
        // A server that is no sentinel stands for one that has failed.
        let hosts = format!("{},{}", sentinels.servers[1].addr, sentinels.addr);
        sentinels.url = url("redis", &hosts);
        sentinels.until_standby_is_ready().await;
        sentinels
    }

    /// There is no standby.
    pub async fn start_with_tls(files: &[String; 3]) -> Self {
        let [master_port, sentinel_port] = [(); 2].map(|()| free_addr().port());
        let master = Valkey::start_as("redis", 2, &format!("--port PORT {}", tls_options(files, master_port))).await;
        let options = format!("{} --tls-replication yes", tls_options(files, sentinel_port));
        let sentinels = Self::watch(vec![master], master_port, &options).await;
        Self { url: url("rediss", &format!("127.0.0.1:{sentinel_port}")), ..sentinels }
    }

    async fn watch(servers: Vec<Valkey>, master_port: u16, options: &str) -> Self {
        let (addr, folder) = (free_addr(), tempfile::tempdir().unwrap());
        let config = format!(
            "bind 127.0.0.1\nport {}\nrequirepass {SENTINEL_PASSWORD}\n\
             sentinel monitor lists 127.0.0.1 {master_port} 1\nsentinel auth-pass lists {PASSWORD}\n\
             sentinel down-after-milliseconds lists 3000\nsentinel failover-timeout lists 5000\n",
            addr.port()
        );
        let mut arguments = vec![write_file(&folder, "sentinel.conf", config), "--sentinel".into()];
        arguments.extend(options.split_whitespace().map(String::from));
        let child = spawn("valkey-server", &arguments, addr).await;
        Self { servers, url: url("redis", &addr.to_string()), addr, _child: child, _folder: folder }
    }

    pub async fn until_standby_is_ready(&self) {
        eventually("the standby is in step, and the sentinel knows", async || {
            let standbys: Vec<Vec<String>> = self.ask("SENTINEL REPLICAS lists").unwrap();
            standbys.iter().any(|fields| fields.windows(2).any(|pair| pair == ["master-link-status", "ok"]))
                && self.servers[1 - self.master()].info("master_link_status") == "up"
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
