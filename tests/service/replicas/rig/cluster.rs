//! A Valkey Cluster of three shards.

use super::{Valkey, credentials, free_addr, replica_at, tls_options};
use crate::support::*;

const SLOT_RANGES: [&str; 3] = ["0 5460", "5461 10922", "10923 16383"];

pub struct Cluster {
    /// The three primaries, and then their standbys in the same order.
    pub nodes: Vec<Valkey>,
    pub url: String,
}

impl Cluster {
    pub async fn start() -> Self {
        Self::start_nodes(&[""; 3].map(String::from)).await
    }

    /// The URL names only one node, so the others' ports for TLS have to be discovered.
    pub async fn start_with_tls(files: &[String; 3]) -> Self {
        let ports = [(); 3].map(|()| free_addr().port());
        let cluster = Self::start_nodes(&ports.map(|port| tls_options(files, port))).await;
        Self { url: format!("rediss+cluster://{}127.0.0.1:{}", credentials(), ports[0]), ..cluster }
    }

    /// Each shard has a standby, which takes over a few seconds after its primary fails.
    pub async fn start_with_standbys() -> Self {
        let options = "--cluster-node-timeout 2000 --cluster-replica-validity-factor 0";
        let cluster = Self::start_nodes(&[options; 6].map(String::from)).await;
        let (primaries, standbys) = cluster.nodes.split_at(3);
        for (primary, standby) in primaries.iter().zip(standbys) {
            standby.ask::<()>(&format!("CLUSTER REPLICATE {}", primary.ask::<String>("CLUSTER MYID")));
        }
        for standby in standbys {
            eventually("a standby is in step", async || standby.info("master_link_status") == "up").await;
        }
        for node in &cluster.nodes {
            let standbys_known = || node.ask::<String>("CLUSTER NODES").matches("slave").count();
            eventually("the standbys are known", async || standbys_known() == 3).await;
        }
        cluster
    }

    /// Starts a node for each line of options.
    async fn start_nodes(options: &[String]) -> Self {
        let mut nodes: Vec<Valkey> = Vec::new();
        for (at, options) in options.iter().enumerate() {
            let bus_port = free_addr().port();
            let options = format!("--port PORT --cluster-enabled yes --cluster-port {bus_port} {options}");
            let node = Valkey::start_as("redis", 0, options.trim()).await;
            node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", at + 1));
            if let Some(range) = SLOT_RANGES.get(at) {
                node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {range}"));
            }
            for earlier in &nodes {
                earlier.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", node.addr.port()));
            }
            nodes.push(node);
        }
        for node in &nodes {
            eventually("the cluster forms", async || {
                let members: String = node.ask("CLUSTER NODES");
                members.lines().filter(|line| line.contains("master")).count() == nodes.len()
                    && node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")
            })
            .await;
        }
        let hosts: Vec<_> = nodes.iter().take(3).map(|node| node.addr.to_string()).collect();
        Self { url: format!("redis+cluster://{}{}", credentials(), hosts.join(",")), nodes }
    }

    pub async fn replica(&self, variables: &[(&str, &str)]) -> Served {
        replica_at(&self.url, variables).await
    }
}
