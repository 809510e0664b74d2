//! What `CacheInfo` asks of the store.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    patient,
    rig::{Link, Valkey},
};
use crate::support::{pb::CacheAction, *};

/// How often the store has run a command.
fn calls(store: &Valkey, command: &str) -> usize {
    let statistics = store.info(&format!("cmdstat_{command}"));
    statistics.split(['=', ',']).nth(1).map_or(0, |count| count.parse().unwrap())
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn only_the_first_page_scans_the_store_and_any_replica_can_give_the_next() {
    let (store, config) = (Valkey::start().await, patient());
    let replicas = [store.replica(&config.variables()).await, store.replica(&config.variables()).await];
    let [a, b] = replicas.each_ref().map(Served::client);
    for query in ["e", "b", "g", "a", "d", "f", "c"] {
        a.deliver(query, list("Exa", &[])).await;
    }
    let page = async |client: &Client, page_token: &str| {
        let request = pb::CacheInfoRequest { page_size: 2, page_token: page_token.into(), ..Default::default() };
        client.cache_with(request).await.unwrap()
    };
    let first = page(&b, "").await;
    let scans = calls(&store, "scan");
    let second = page(&b, &first.next_page_token).await;
    assert_eq!((second.size, second.keys.join(" ")), (7, "c::exa d::exa".into()));
    assert!(scans > 0 && calls(&store, "scan") == scans);
    assert_eq!(page(&a, &second.next_page_token).await.keys, ["e::exa", "f::exa"]);

    a.cache(CacheAction::ClearAll).await.unwrap();
    let after_clear = page(&b, &second.next_page_token).await;
    assert_eq!((after_clear.size, after_clear.keys.len()), (0, 0));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_cancelled_listing_stops_scanning() {
    const PAGES: usize = 400;
    let (store, config) = (Valkey::start().await, patient());
    let mut fill = redis::cmd("EVAL");
    fill.arg("for at = 1, 250 * ARGV[1] do redis.call('SET', 'other:' .. at, '') end").arg(0).arg(PAGES);
    fill.exec(&mut store.connect().unwrap()).unwrap();
    let link = Link::to(&store).await;
    let replica = link.replica(&config.variables()).await;
    link.state.bytes_per_second.store(2_000, Relaxed);
    let client = replica.client();
    for _ in 0..4 {
        let before = calls(&store, "scan");
        tokio::select! {
            report = client.cache(CacheAction::Stats) => panic!("{report:?}"),
            () = eventually("the scan starts", async || calls(&store, "scan") > before + 2) => {}
        }
    }
    eventually("the calls end", async || metric(replica.http, "streams_open").await == 0.0).await;
    link.state.bytes_per_second.store(0, Relaxed);
    assert!(!client.cache(CacheAction::Stats).await.unwrap().local_only);
    assert!(calls(&store, "scan") < PAGES * 3 / 2);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_clear_leaves_the_tenants_other_keys_alone() {
    let store = Valkey::start().await;
    let replica = store.replica(&patient().variables()).await;
    replica.client().deliver("q", list("Exa", &[])).await;
    let other_key = store.entries()[0].replace(":entry:", ":other:");
    store.ask::<()>(&format!("HSET {other_key} field value"));
    assert_eq!(replica.client().cache(CacheAction::ClearAll).await.unwrap().removed, 1);
    assert!(store.entries().is_empty() && store.ask::<bool>(&format!("EXISTS {other_key}")));
}
