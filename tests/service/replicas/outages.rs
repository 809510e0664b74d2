//! What replicas serve while the store is away, and after it has lost its data.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    Config, patient,
    rig::{Link, Valkey, until_store_is},
    until_served,
};
use crate::support::{pb::CacheAction, *};

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn with_the_store_hung_every_operation_answers_from_the_local_cache_within_its_deadline() {
    let (store, config) = (Valkey::start().await, Config::new("cache.valkey_timeout_seconds = 60"));
    let replica = store.replica(&config.variables()).await;
    replica.client().deliver("q", list("Exa", &["a.org"])).await;
    signal(&store.child, "STOP").await;
    let hurried = replica.client().with("grpc-timeout", "2S");
    let (unnamed, named, detected, report) = tokio::join!(
        hurried.look_up("q"),
        hurried.aggregate(waiting("q", &["Exa"]), []),
        hurried.detect("q"),
        hurried.cache(CacheAction::Stats)
    );
    assert_eq!([states(&unnamed.engines), states(&named.unwrap().engines)], ["Exa cached 1"; 2]);
    assert_eq!(detected.unwrap().cached_engines, ["Exa"]);
    let report = report.unwrap();
    assert!(report.keys == ["q::exa"] && report.local_only, "{report:?}");
    let report = hurried.cache(CacheAction::ClearAll).await.unwrap();
    assert_eq!((report.removed, report.size, report.local_only), (1, 0, true));
    signal(&store.child, "CONT").await;
    eventually("the clear reaches the store", async || store.entries().is_empty()).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_clear_stays_done_when_all_who_knew_of_it_restart() {
    // Either the absent replica returns after both restarts, or between them.
    for returns_between in [false, true] {
        let (mut store, config) = (Valkey::start().await, patient());
        let link = Link::to(&store).await;
        let (a, b) = (store.replica(&config.variables()).await, link.replica(&config.variables()).await);
        a.client().deliver("q", list("Exa", &["a.org"])).await;
        until_served(&b.client(), "q", &["https://a.org"]).await;
        link.state.is_cut.store(true, Relaxed);
        until_store_is(0.0, [&b]).await;
        assert!(!a.client().cache(CacheAction::ClearAll).await.unwrap().local_only);
        a.terminate().await;
        if returns_between {
            link.state.is_cut.store(false, Relaxed);
            until_store_is(1.0, [&b]).await;
        }
        store.kill().await;
        until_store_is(0.0, [&b]).await;
        store.restart().await;
        let a = store.replica(&config.variables()).await;
        link.state.is_cut.store(false, Relaxed);
        until_store_is(1.0, [&b]).await;
        b.client().deliver("later", list("Exa", &["b.org"])).await;
        for replica in [&b, &a] {
            assert_eq!(states(&replica.client().look_up("q").await.engines), "");
            assert_eq!(replica.client().keys().await, ["later::exa"]);
        }
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn replicas_that_all_return_refill_an_emptied_store_with_what_was_not_cleared() {
    let (mut store, config) = (Valkey::start().await, patient());
    let link = Link::to(&store).await;
    let (a, b) = (store.replica(&config.variables()).await, link.replica(&config.variables()).await);
    b.client().deliver("cleared", list("Exa", &["a.org"])).await;
    link.state.is_cut.store(true, Relaxed);
    until_store_is(0.0, [&b]).await;
    a.client().cache(CacheAction::ClearAll).await.unwrap();
    a.client().deliver("of a", list("Exa", &["a.org"])).await;
    b.client().deliver("of b", list("Exa", &["b.org"])).await;
    store.kill().await;
    link.state.is_cut.store(false, Relaxed);
    store.restart().await;
    let newcomer = store.replica(&config.variables()).await;
    eventually("the refill", async || newcomer.client().keys().await == ["of a::exa", "of b::exa"]).await;
    assert_eq!(states(&b.client().look_up("cleared").await.engines), "");
}
