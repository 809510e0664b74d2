//! Sends commands to a Cluster.
//!
//! The redis crate keeps the map of slots and the connections. Its retries are off, because it
//! would also repeat a command whose reply was lost. A redirect proves that the command has not
//! run, so only redirects are followed, here.

use std::time::Duration;

use redis::{
    Cmd, ConnectionInfo, ErrorKind, Pipeline, RedisFuture, RedisResult, ServerErrorKind, Value,
    aio::ConnectionLike,
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    cluster_routing::{MultipleNodeRoutingInfo, Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr},
};

use super::address::tcp_settings;

/// A node that hangs holds up the connection to the others for this long.
const NODE_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REDIRECTS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub host: String,
    pub port: u16,
}

impl Node {
    fn parse(address: &str) -> Option<Self> {
        let (host, port) = address.rsplit_once(':')?;
        let host = host.trim_matches(['[', ']']);
        (!host.is_empty()).then_some(Self { host: host.into(), port: port.parse().ok()? })
    }

    fn route(&self) -> SingleNodeRoutingInfo {
        SingleNodeRoutingInfo::ByAddress { host: self.host.clone(), port: self.port }
    }
}

pub fn client(seeds: &[ConnectionInfo]) -> RedisResult<ClusterClient> {
    ClusterClient::builder(seeds.to_vec())
        .retries(0)
        .connection_timeout(NODE_CONNECT_TIMEOUT)
        .overall_response_timeout(None)
        .tcp_settings(tcp_settings())
        .build()
}

/// Pings every primary, and gives their addresses in order.
pub async fn ping_primaries(mut cluster: ClusterConnection) -> RedisResult<Vec<Node>> {
    let everywhere = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
    let replies = cluster.route_command(redis::cmd("PING"), everywhere).await?.extract_error()?;
    let replies: std::collections::HashMap<String, Value> = redis::from_redis_value(replies)?;
    let mut primaries: Vec<_> = replies.keys().filter_map(|address| Node::parse(address)).collect();
    primaries.sort();
    Ok(primaries)
}

/// A connection whose commands all go to one node, so a script is loaded only where it is needed.
pub struct Routed {
    cluster: ClusterConnection,
    route: SingleNodeRoutingInfo,
    /// The slot is on its way to the node, which serves it only after `ASKING`.
    is_asking: bool,
}

impl Routed {
    pub fn to_key(cluster: ClusterConnection, key: &str) -> Self {
        let route = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
        Self { cluster, route, is_asking: false }
    }

    pub fn to_node(cluster: ClusterConnection, node: &Node) -> Self {
        Self { cluster, route: node.route(), is_asking: false }
    }

    async fn follow_redirects(&mut self, command: &Cmd) -> RedisResult<Value> {
        for _ in 0..MAX_REDIRECTS {
            let error = match self.send(command.clone()).await {
                Err(error) if error.redirect_node().is_some() => error,
                outcome => return outcome,
            };
            self.is_asking = error.kind() == ErrorKind::Server(ServerErrorKind::Ask);
            // A redirect may name no host. The crate has then read the slots again for the next try.
            if let Some(node) = error.redirect_node().and_then(|(address, _slot)| Node::parse(address)) {
                self.route = node.route();
            }
        }
        self.send(command.clone()).await
    }

    async fn send(&mut self, command: Cmd) -> RedisResult<Value> {
        if !self.is_asking {
            return self.cluster.route_command(command, RoutingInfo::SingleNode(self.route.clone())).await;
        }
        let mut pipeline = redis::pipe();
        pipeline.cmd("ASKING").add_command(command);
        let mut replies = self.cluster.route_pipeline(pipeline, 0, 2, self.route.clone()).await?;
        Ok(replies.pop().unwrap_or(Value::Nil))
    }
}

impl ConnectionLike for Routed {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(self.follow_redirects(command))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.cluster.route_pipeline(pipeline.clone(), offset, count, self.route.clone()))
    }

    fn get_db(&self) -> i64 {
        0
    }
}
