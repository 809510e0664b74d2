//! Valkey and nginx, each on a loopback port and ended with its test.

mod cluster;
mod link;
mod sentinel;

use std::{
    net::{SocketAddr, TcpListener},
    process::Stdio,
};

pub use cluster::Cluster;
pub use link::Link;
use redis::FromRedisValue;
pub use sentinel::Sentinels;
use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use crate::support::*;

const PASSWORD: &str = "p@ss";

fn free_addr() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn command(line: &str) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    command.arg(line.split(' ').collect::<Vec<_>>());
    command
}

async fn spawn(program: &str, arguments: &[String], addr: SocketAddr) -> Child {
    let child = Command::new(program).args(arguments).stdout(Stdio::null()).kill_on_drop(true).spawn();
    let child = child.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    eventually(program, async || TcpStream::connect(addr).await.is_ok()).await;
    child
}

/// A server's options for TLS on `port`, beside its plain port.
fn tls_options([authority, cert, key]: &[String; 3], port: u16) -> String {
    format!(
        "--tls-port {port} --tls-auth-clients no --tls-ca-cert-file {authority} --tls-cert-file {cert} --tls-key-file {key}"
    )
}

/// The part of a URL that holds the password.
fn credentials() -> String {
    format!(":{}@", PASSWORD.replace('@', "%40"))
}

/// Starts the service on a store, and waits until it is connected.
pub async fn replica_at(url: &str, variables: &[(&str, &str)]) -> Served {
    let replica = Served::start(&[&[("SEARCH_AGGREGATOR_VALKEY_URL", url)], variables].concat()).await;
    until_store_is(1.0, [&replica]).await;
    replica
}

pub struct Valkey {
    pub child: Child,
    pub addr: SocketAddr,
    pub url: String,
    arguments: Vec<String>,
    _folder: TempDir,
}

impl Valkey {
    pub async fn start() -> Self {
        Self::start_as("redis", 2, "--port PORT").await
    }

    pub async fn start_with_tls([_, cert, key]: &[String; 3]) -> Self {
        let options =
            format!("--port 0 --tls-port PORT --tls-auth-clients no --tls-cert-file {cert} --tls-key-file {key}");
        Self::start_as("rediss", 2, &options).await
    }

    async fn start_as(scheme: &str, database: u8, options: &str) -> Self {
        let (addr, folder) = (free_addr(), tempfile::tempdir().unwrap());
        // The last argument is empty, which turns snapshots off.
        let line = format!(
            "--bind 127.0.0.1 {} --dir {} --requirepass {PASSWORD} --masterauth {PASSWORD} \
             --repl-diskless-sync-delay 0 --save ",
            options.replace("PORT", &addr.port().to_string()),
            folder.path().display()
        );
        let arguments: Vec<_> = line.split(' ').map(String::from).collect();
        let url = format!("{scheme}://{}{addr}/{database}", credentials());
        Self { child: spawn("valkey-server", &arguments, addr).await, arguments, addr, url, _folder: folder }
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// It comes back empty.
    pub async fn restart(&mut self) {
        self.child = spawn("valkey-server", &self.arguments, self.addr).await;
    }

    pub async fn replica(&self, variables: &[(&str, &str)]) -> Served {
        replica_at(&self.url, variables).await
    }

    pub fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(&*self.url)?.get_connection()
    }

    pub fn entries(&self) -> Vec<String> {
        self.ask("KEYS *:entry:*")
    }

    /// Runs a command whose arguments have no spaces.
    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, line: &str) -> T {
        command(line).query(&mut self.connect().unwrap()).unwrap()
    }

    /// Makes this the standby of `master`.
    pub fn follow(&self, master: &Self) {
        self.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", master.addr.port()));
    }

    /// Moves a key to another node of a cluster.
    pub fn migrate(&self, key: &str, to: &Self) {
        self.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000 AUTH {PASSWORD}", to.addr.port()));
    }

    /// One value of `INFO`.
    pub fn info(&self, name: &str) -> String {
        self.ask::<redis::InfoDict>("INFO everything").get(name).unwrap_or_default()
    }
}

pub async fn until_store_is<const N: usize>(up: f64, replicas: [&Served; N]) {
    for replica in replicas {
        eventually("the store's state is seen", async || metric(replica.http, "store_up").await == up).await;
    }
}

/// nginx with the configuration that `deploy/` ships, moved to loopback.
pub struct Proxy {
    pub addr: SocketAddr,
    _child: Child,
    _folder: TempDir,
}

impl Proxy {
    pub async fn start([a, b]: [&Served; 2]) -> Self {
        let (addr, folder) = (free_addr(), tempfile::tempdir().unwrap());
        let moves = [
            ("replica-a:50051 resolve", a.grpc.to_string()),
            ("replica-b:50051 resolve", b.grpc.to_string()),
            ("replica-a:50080 resolve", a.http.to_string()),
            ("replica-b:50080 resolve", b.http.to_string()),
            ("listen 50051", format!("listen {addr}")),
            ("listen 50080", format!("listen {}", free_addr())),
            ("resolver ", "# ".into()),
            ("/tmp/", format!("{}/", folder.path().display())),
        ];
        let config =
            moves.iter().fold(include_str!("../../../../deploy/nginx.conf").to_owned(), |config, (from, to)| {
                config.replace(from, to)
            });
        let path = write_file(&folder, "nginx.conf", config);
        let arguments =
            ["-e", "stderr", "-c", &path, "-g", "daemon off; master_process off; user daemon;"].map(String::from);
        Self { addr, _child: spawn("nginx", &arguments, addr).await, _folder: folder }
    }
}
