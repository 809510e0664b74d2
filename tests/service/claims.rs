//! Fewer searches for callers' own fetchers: claims, rests and adaptive routing.

use futures_util::future::join_all;
use serde_json::json;

use crate::{replicas::rig::Valkey, support::*};

fn claiming(query: &str) -> pb::DetectModeRequest {
    pb::DetectModeRequest { query: query.into(), claim: true, ..Default::default() }
}

fn adaptive(query: &str, available: &[&str]) -> pb::DetectModeRequest {
    let available_engines = available.iter().map(|&name| name.into()).collect();
    pb::DetectModeRequest { query: query.into(), adaptive: true, available_engines, ..Default::default() }
}

fn rate_limited(engine: &str, retry_after: i64) -> pb::Batch {
    pb::Batch { retry_after: seconds(retry_after), ..failure(engine, "HTTP 429") }
}

async fn one_caller_fetches_each_engine_and_rests_are_shared([a, b]: [Client; 2]) {
    let query = "分析茶饮趋势";
    let plans = join_all((0..20).map(|at| [&a, &b][at % 2].detect_with(claiming(query)))).await;
    let plans: Vec<_> = plans.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        plans.iter().flat_map(|plan| plan.engines_to_fetch.clone()).collect::<Vec<_>>(),
        ["Exa", "Brave", "Metaso"]
    );
    assert!(plans.iter().all(|plan| plan.engines_to_fetch.len() + plan.engines_in_flight.len() == plan.engines.len()));

    a.aggregate(start(query, &[]), [list("Exa", &["a.org"]), failure("Brave", "down"), rate_limited("Metaso", 60)])
        .await
        .unwrap();
    let plan = b.detect_with(claiming(query)).await.unwrap();
    assert_eq!([plan.cached_engines, plan.engines_to_fetch, plan.resting_engines].concat(), ["Exa", "Brave", "Metaso"]);
    assert_eq!(plan.engines, ["Exa", "Brave"]);
    // A caller that sets neither switch sees none of this.
    let plain = b.detect(query).await.unwrap();
    assert!(plain.engines_to_fetch == ["Brave", "Metaso"] && plain.resting_engines.is_empty());
}

#[tokio::test]
async fn claims_and_rests_on_one_replica() {
    let server = serve("").await;
    one_caller_fetches_each_engine_and_rests_are_shared([server.client(), server.client()]).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn claims_and_rests_through_the_store_and_without_it() {
    let mut valkey = Valkey::start().await;
    let (a, b) = (valkey.replica(&[]).await, valkey.replica(&[]).await);
    one_caller_fetches_each_engine_and_rests_are_shared([a.client(), b.client()]).await;
    valkey.kill().await;
    for (client, expected) in [(a.client(), 1), (a.client(), 0), (b.client(), 1)] {
        assert_eq!(client.detect_with(claiming("tea")).await.unwrap().engines_to_fetch.len(), expected);
    }
}

#[tokio::test]
async fn a_claim_that_lapses_releases_its_waiters() {
    let server = serve("").await;
    let client = server.client();
    client.detect_with(claiming("tea")).await.unwrap();
    let mut waiter = client.open(waiting("tea", &["Exa"])).await;
    waiter.close();
    advance(10).await;
    assert!(client.detect_with(claiming("tea")).await.unwrap().engines_in_flight == ["Exa"] && !waiter.is_answered());
    advance(6).await;
    assert_eq!(states(&waiter.reply().await.unwrap().engines), "Exa missing 0");
    assert_eq!(client.detect_with(claiming("tea")).await.unwrap().engines_to_fetch, ["Exa"]);
}

#[tokio::test]
async fn a_resting_engine_gives_way_for_at_most_an_hour_and_its_lists_are_still_served() {
    let server = serve("").await;
    let client = server.client();
    client.deliver("cached", list("Exa", &["a.org"])).await;
    let failed = json!({ "query": "q", "engine_results": { "Exa": { "error": "slow down", "retry_after": 1e9 } } });
    call_tool(server.http, "aggregate_search", failed).await;
    let engines = async |query| client.detect_with(adaptive(query, &["Exa", "Tavily"])).await.unwrap().engines;
    assert_eq!([engines("tea").await, engines("cached").await].concat(), ["Tavily", "Exa"]);
    advance(3601).await;
    assert_eq!(engines("tea").await, ["Exa"]);
}

#[tokio::test]
async fn adaptive_routing_fits_the_engines_to_the_query() {
    let server = serve(
        "engines.Local.role = 'chinese'\nmodes.legal = { engines = ['Metaso:scholar'], keywords = ['case law'] }",
    )
    .await;
    for (query, available, engines, fallbacks) in [
        ("aspirin vs paracetamol", &["Tavily", "Serper", "GitHub"][..], "Tavily Serper", ""),
        ("axum vs actix", &["Tavily", "Serper", "GitHub"], "GitHub Tavily", "Serper"),
        ("茶怎么泡", &["Brave", "Bocha", "Tavily"], "Bocha", "Brave Tavily"),
        ("茶怎么泡", &["Exa", "Local"], "Exa Local", ""),
        ("case law on tea", &["Brave", "Metaso"], "Metaso:scholar", "Brave"),
        ("case law on tea", &["Mine", "Exa"], "Exa", "Mine"),
    ] {
        let plan = server.client().detect_with(adaptive(query, available)).await.unwrap();
        assert_eq!([plan.engines.join(" "), plan.fallback_engines.join(" ")], [engines, fallbacks], "{query}");
    }
    let output =
        run(&["detect", "--json", "--adaptive", "--available-engines", "Brave,GitHub", "tea vs coffee"], "").await;
    assert_eq!(output.json()[0]["engines"], json!(["Brave"]));
}
