//! A store that is busy, far away or full is still a store that is up.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;

use super::{
    outages_logged, patient,
    rig::{Link, Valkey, until_store_is},
    until_served,
};
use crate::support::*;

/// A list of about `kilobytes`, ten to a result, whose first URL is `https://{host}/0`.
fn large_list(engine: &str, host: &str, kilobytes: usize) -> pb::Batch {
    let result = |at| pb::SearchResult { content: Some("x".repeat(10_000)), ..link(&format!("https://{host}/{at}")) };
    pb::Batch { results: (0..kilobytes / 10).map(result).collect(), ..list(engine, &[]) }
}

/// Asks for one result, so that the reply is small whatever the lists are.
async fn cached_states(client: &Client, query: &str) -> String {
    let options = Some(pb::Options { max_results: Some(1), ..Default::default() }.into());
    states(&client.aggregate(pb::Start { options, ..start(query, &[]) }, []).await.unwrap().engines)
}

async fn deliver_large(client: &Client, query: &str, batch: pb::Batch) {
    let options = Some(pb::Options { max_results: Some(1), ..Default::default() }.into());
    client.aggregate(pb::Start { options, ..start(query, &[]) }, [batch]).await.unwrap();
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn many_readers_of_large_lists_all_get_them_from_one_transfer() {
    let (store, config) = (Valkey::start().await, patient());
    let link = Link::to(&store).await;
    let (a, b) = (store.replica(&config.variables()).await, link.replica(&config.variables()).await);
    for engine in ["A", "B", "C", "D", "E"] {
        deliver_large(&a.client(), "q", large_list(engine, &format!("{engine}.org"), 500)).await;
    }
    // The transfer takes longer than the two timeouts after which a silent store is down.
    link.state.bytes_per_second.store(1_000_000, Relaxed);
    let client = b.client();
    for answer in join_all((0..20).map(|_| cached_states(&client, "q"))).await {
        assert_eq!(answer, "A cached 50, B cached 50, C cached 50, D cached 50, E cached 50");
    }
    assert!((2_500_000..2_700_000).contains(&link.state.from_store.bytes.load(Relaxed)));
    assert_eq!(outages_logged(&b), 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_large_list_crosses_a_slow_link_once_and_holds_up_no_small_one() {
    let (store, config) = (Valkey::start().await, patient());
    let link = Link::to(&store).await;
    let (a, b) = (link.replica(&config.variables()).await, store.replica(&config.variables()).await);
    link.state.bytes_per_second.store(1_000_000, Relaxed);
    let (writer, reader) = (a.client(), b.client());
    let small_write = async {
        eventually("the large list sets out", async || link.state.to_store.bytes.load(Relaxed) > 100_000).await;
        a.client().deliver("small", list("Exa", &["a.org"])).await;
        assert_eq!(store.entries().len(), 1);
        assert_eq!(cached_states(&reader, "small").await, "Exa cached 1");
    };
    tokio::join!(deliver_large(&writer, "large", large_list("Exa", "a.org", 3_900)), small_write);
    assert_eq!(cached_states(&reader, "large").await, "Exa cached 390");
    assert!(link.state.to_store.bytes.load(Relaxed) < 4_100_000);
    assert_eq!(outages_logged(&a), 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_list_that_always_breaks_the_link_is_given_up() {
    let (store, config) = (Valkey::start().await, patient());
    let link = Link::to(&store).await;
    let a = link.replica(&config.variables()).await;
    link.state.reset_after_bytes.store(200_000, Relaxed);
    deliver_large(&a.client(), "large", large_list("Exa", "a.org", 500)).await;
    eventually("the third try", async || link.state.resets.load(Relaxed) == 3 && outages_logged(&a) == 3).await;
    // A catch-up goes in the order of keys, so it has passed the large list when this one arrives.
    link.state.is_cut.store(true, Relaxed);
    until_store_is(0.0, [&a]).await;
    a.client().deliver("small", list("Exa", &["a.org"])).await;
    link.state.is_cut.store(false, Relaxed);
    eventually("the catch-up", async || store.entries().len() == 1).await;
    assert_eq!(a.client().keys().await, ["large::exa", "small::exa"]);
    assert_eq!(link.state.resets.load(Relaxed), 3);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_interrupted_catch_up_goes_on_where_it_stopped() {
    const ENTRIES: usize = 400;
    let (mut store, config) = (Valkey::start().await, patient());
    let link = Link::to(&store).await;
    let a = link.replica(&config.variables()).await;
    let client = a.client();
    for at in 0..ENTRIES {
        client.deliver(&format!("q{at}"), large_list("Exa", "a.org", 10)).await;
    }
    let all_bytes = link.state.to_store.bytes.swap(0, Relaxed);
    link.state.bytes_per_second.store(1_000_000, Relaxed);
    store.kill().await;
    store.restart().await;
    eventually("half of the catch-up", async || link.state.to_store.bytes.load(Relaxed) > all_bytes / 2).await;
    link.state.is_cut.store(true, Relaxed);
    until_store_is(0.0, [&a]).await;
    assert!(store.entries().len() < ENTRIES);
    link.state.bytes_per_second.store(0, Relaxed);
    link.state.is_cut.store(false, Relaxed);
    eventually("the rest of it", async || store.entries().len() == ENTRIES).await;
    assert!(link.state.to_store.bytes.load(Relaxed) < all_bytes * 5 / 4);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_list_that_is_always_being_replaced_is_never_missed_and_never_stale() {
    let (store, config) = (Valkey::start().await, patient());
    let (a, b) = (store.replica(&config.variables()).await, store.replica(&config.variables()).await);
    let (writer, reader) = (a.client(), b.client());
    writer.deliver("q", list("Exa", &["a.org/0"])).await;
    let written = std::cell::Cell::new(0);
    let write = async {
        for version in 1..=400 {
            writer.deliver("q", list("Exa", &[&format!("a.org/{version}")])).await;
            written.set(version);
        }
    };
    let read = async || {
        while written.get() < 400 {
            let at_least = written.get();
            let reply = reader.look_up("q").await;
            assert_eq!(states(&reply.engines), "Exa cached 1");
            assert!(reply.results[0].url.rsplit('/').next().unwrap().parse::<u32>().unwrap() >= at_least);
        }
    };
    tokio::join!(write, join_all((0..4).map(|_| read())));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_full_store_is_not_overfilled_and_can_be_read_rejoined_and_cleared() {
    const MAX_MEMORY: usize = 6_000_000;
    let (store, config) = (Valkey::start().await, patient());
    store.ask::<()>(&format!("CONFIG SET maxmemory {MAX_MEMORY} maxmemory-policy noeviction"));
    let (a, b) = (store.replica(&config.variables()).await, store.replica(&config.variables()).await);
    for query in ["kept", "replaced"] {
        a.client().deliver(query, list("Exa", &["old.org"])).await;
        until_served(&b.client(), query, &["https://old.org"]).await;
    }
    for at in 0..60 {
        deliver_large(&a.client(), &format!("q{at}"), large_list("Exa", "a.org", 200)).await;
    }
    assert!(store.info("used_memory").parse::<usize>().unwrap() < MAX_MEMORY + 1_000_000);
    assert_eq!(cached_states(&a.client(), "q59").await, "Exa cached 20");

    store.ask::<()>("CONFIG SET maxmemory 1000000");
    a.client().deliver("replaced", list("Exa", &["new.org"])).await;
    assert_eq!(urls(&a.client().look_up("replaced").await.results), ["https://new.org"]);
    assert_eq!(cached_states(&b.client(), "replaced").await, "");
    let late = store.replica(&config.variables()).await;
    assert_eq!(cached_states(&late.client(), "kept").await, "Exa cached 1");
    assert!(!late.client().cache(pb::CacheAction::ClearAll).await.unwrap().local_only);
    assert_eq!((store.entries().len(), &*cached_states(&b.client(), "kept").await), (0, ""));
    assert_eq!([&a, &b, &late].map(outages_logged), [0; 3]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_entry_too_large_for_one_request_is_fetched_in_several() {
    let (store, config) = (Valkey::start().await, patient());
    let (a, b) = (store.replica(&config.variables()).await, store.replica(&config.variables()).await);
    for engine in ["A", "B", "C", "D", "E"] {
        deliver_large(&a.client(), "q", large_list(engine, "a.org", 3_900)).await;
    }
    b.client().detect("q").await.unwrap();
    assert!(metric(b.http, "cache_bytes").await > 5.0 * 3_900_000.0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_list_too_large_for_the_readers_cache_is_still_served_from_the_store() {
    let (store, config) = (Valkey::start().await, patient().and("tenant_defaults.cache_bytes = 50_000"));
    let (a, b) = (store.replica(&config.variables()).await, store.replica(&config.variables()).await);
    deliver_large(&a.client(), "q", large_list("Exa", "a.org", 100)).await;
    assert_eq!(cached_states(&b.client(), "q").await, "Exa cached 10");
    assert_eq!(metric(b.http, "cache_bytes").await, 0.0);
}
