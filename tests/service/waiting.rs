//! Calls that meet through `engines` and `wait`.

use crate::support::*;

#[tokio::test]
async fn fetchers_on_separate_connections_complete_a_waiting_call() {
    let server = serve("").await;
    let mut call = server.client().open(waiting("Tea  Prices", &["Exa", "Brave", "Bocha"])).await;
    call.close();
    server.client().deliver("tea prices", list("Brave", &["b.org"])).await;
    server.client().deliver("ＴＥＡ prices", failure("Bocha", "down")).await;
    server.client().deliver("tea prices", list("Metaso", &["m.org"])).await;
    assert!(!call.is_answered());
    server.client().deliver("tea prices", list("Exa", &["a.org"])).await;
    assert_eq!(states(&call.reply().await.unwrap().engines), "Exa cached 1, Brave cached 1, Bocha failed 0 (down)");
}

#[tokio::test]
async fn wait_runs_out_even_if_the_client_has_not_closed() {
    let server = serve("").await;
    let call = server.client().open(waiting("q", &["Exa", "Brave"])).await;
    call.send(list("Exa", &["a.org"]));
    server.client().until_cached("q::exa").await;
    advance(100).await;
    assert_eq!(states(&call.reply().await.unwrap().engines), "Exa received 1, Brave missing 0");
}

#[tokio::test]
async fn a_short_deadline_shortens_the_wait() {
    let server = serve("").await;
    let mut call = server.client().with("grpc-timeout", "50S").open(waiting("q", &["Exa"])).await;
    call.close();
    advance(49).await;
    assert_eq!(states(&call.reply().await.unwrap().engines), "Exa missing 0");
}

#[tokio::test]
async fn without_wait_a_call_takes_what_came_before_it_closed() {
    let server = serve("").await;
    let call = server.client().open(start("q", &["Exa", "Brave"])).await;
    server.client().deliver("q", list("Exa", &["a.org"])).await;
    assert_eq!(states(&call.finish().await.unwrap().engines), "Exa cached 1, Brave missing 0");
}

#[tokio::test]
async fn a_held_list_outlasts_clearing_and_expiry_but_yields_to_the_streams_own() {
    let server = serve("").await;
    let client = server.client();
    client
        .aggregate(
            pb::Start { ttl: seconds(30), ..start("q", &[]) },
            [list("Exa", &["a.org"]), list("Brave", &["old.org"])],
        )
        .await
        .unwrap();
    let call = client.open(start("q", &["Exa", "Brave"])).await;
    client.cache(pb::CacheAction::ClearAll).await.unwrap();
    advance(60).await;
    call.send(list("Brave", &["new.org"]));
    let reply = call.finish().await.unwrap();
    assert_eq!(states(&reply.engines), "Exa cached 1, Brave received 1");
    assert_eq!(urls(&reply.results), ["https://a.org", "https://new.org"]);
}

#[tokio::test]
async fn a_list_too_large_to_cache_still_reaches_a_waiting_call() {
    let server = serve("cache.max_bytes = 100").await;
    let call = server.client().open(waiting("q", &["Exa"])).await;
    server.client().deliver("q", list_of("Exa", 10)).await;
    assert_eq!(states(&call.finish().await.unwrap().engines), "Exa cached 10");
    assert!(server.client().keys().await.is_empty());
}

#[tokio::test]
async fn a_forced_refresh_waits_for_a_new_list() {
    let server = serve("").await;
    server.client().deliver("q", list("Exa", &["old.org"])).await;
    let call = server.client().open(pb::Start { max_age: seconds(0), ..waiting("q", &["Exa"]) }).await;
    server.client().deliver("q", list("Exa", &["new.org"])).await;
    assert_eq!(urls(&call.finish().await.unwrap().results), ["https://new.org"]);
}

#[tokio::test]
async fn a_failure_is_remembered_only_to_spare_waiting_calls() {
    let server = serve("").await;
    let client = server.client();
    client.deliver("q", failure("Exa", "down")).await;
    assert_eq!(states(&client.aggregate(waiting("q", &["Exa"]), []).await.unwrap().engines), "Exa failed 0 (down)");
    assert_eq!(states(&client.aggregate(start("q", &["Exa"]), []).await.unwrap().engines), "Exa missing 0");
    assert!(client.keys().await.is_empty());
}

#[tokio::test]
async fn a_failure_is_forgotten_in_time_or_when_its_engine_is_handed_out_again() {
    let server = serve("").await;
    let client = server.client();
    for query in ["by time", "by detection"] {
        client.deliver(query, failure("Exa", "down")).await;
        match query {
            "by time" => advance(30).await,
            _ => assert_eq!(client.detect(query).await.unwrap().engines_to_fetch, ["Exa"]),
        }
        let mut call = client.open(waiting(query, &["Exa"])).await;
        call.close();
        advance(100).await;
        assert_eq!(states(&call.reply().await.unwrap().engines), "Exa missing 0", "{query}");
    }
}

#[tokio::test]
async fn a_cached_list_stands_in_for_a_failure() {
    let server = serve("").await;
    let client = server.client();
    client.deliver("q", list("Exa", &["a.org"])).await;
    for named in [&["Exa"][..], &[]] {
        let reply = client.aggregate(start("q", named), [failure("Exa", "down")]).await.unwrap();
        assert_eq!(states(&reply.engines), "Exa cached 1 (down)");
    }
    assert_eq!(states(&client.aggregate(waiting("q", &["Exa"]), []).await.unwrap().engines), "Exa cached 1");
}
