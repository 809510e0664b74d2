//! Valkey and nginx, each on a loopback port and ended with its test.

use std::{
    net::{SocketAddr, TcpListener},
    process::Stdio,
};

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

async fn spawn(program: &str, arguments: &[String], addr: SocketAddr) -> Child {
    let child = Command::new(program).args(arguments).stdout(Stdio::null()).kill_on_drop(true).spawn();
    let child = child.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    eventually(program, async || TcpStream::connect(addr).await.is_ok()).await;
    child
}

pub struct Valkey {
    pub child: Child,
    arguments: Vec<String>,
    addr: SocketAddr,
    url: String,
}

impl Valkey {
    pub async fn start() -> Self {
        Self::start_as("redis", "--port PORT").await
    }

    pub async fn start_with_tls([_, cert, key]: &[String; 3]) -> Self {
        Self::start_as(
            "rediss",
            &format!("--port 0 --tls-port PORT --tls-auth-clients no --tls-cert-file {cert} --tls-key-file {key}"),
        )
        .await
    }

    async fn start_as(scheme: &str, listen: &str) -> Self {
        let addr = free_addr();
        // The last argument is empty, which turns snapshots off.
        let line = format!(
            "--bind 127.0.0.1 {} --requirepass {PASSWORD} --save ",
            listen.replace("PORT", &addr.port().to_string())
        );
        let arguments: Vec<_> = line.split(' ').map(String::from).collect();
        let url = format!("{scheme}://:{}@{addr}/2", PASSWORD.replace('@', "%40"));
        Self { child: spawn("valkey-server", &arguments, addr).await, arguments, addr, url }
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// It comes back empty.
    pub async fn restart(&mut self) {
        self.child = spawn("valkey-server", &self.arguments, self.addr).await;
    }

    pub async fn replica(&self, variables: &[(&str, &str)]) -> Served {
        let replica = Served::start(&[&[("SEARCH_AGGREGATOR_VALKEY_URL", &*self.url)], variables].concat()).await;
        until_store_is(1.0, [&replica]).await;
        replica
    }

    pub fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(&*self.url)?.get_connection()
    }

    pub fn entries(&self) -> Vec<String> {
        redis::cmd("KEYS").arg("*:entry:*").query(&mut self.connect().unwrap()).unwrap()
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
        let config = moves
            .iter()
            .fold(include_str!("../../../deploy/nginx.conf").to_owned(), |config, (from, to)| config.replace(from, to));
        let path = write_file(&folder, "nginx.conf", config);
        let arguments =
            ["-e", "stderr", "-c", &path, "-g", "daemon off; master_process off; user daemon;"].map(String::from);
        Self { addr, _child: spawn("nginx", &arguments, addr).await, _folder: folder }
    }
}
