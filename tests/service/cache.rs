//! Lifetimes, keys, bounds, and what `DetectMode` and `CacheInfo` say of them.

use crate::support::{pb::CacheAction, *};

#[tokio::test]
async fn a_list_lives_as_long_as_its_freshness_says_however_often_it_is_read() {
    let server = serve("").await;
    let client = server.client();
    let cases = [
        (start("election news", &[]), 180),
        (start("tokio api docs", &[]), 600),
        (start("睡眠论文", &[]), 1800),
        (pb::Start { freshness: pb::Freshness::Academic.into(), ..start("breaking news", &[]) }, 1800),
        (pb::Start { ttl: seconds(50), ..start("own ttl", &[]) }, 50),
    ];
    for (start, lifetime) in cases {
        client.aggregate(start.clone(), [list("Exa", &["a.org"])]).await.unwrap();
        advance(lifetime - 20).await;
        let age = client.look_up(&start.query).await.engines[0].age.unwrap().seconds as u64;
        assert!((lifetime - 20..lifetime).contains(&age), "{}", start.query);
        advance(20).await;
        assert_eq!(states(&client.look_up(&start.query).await.engines), "", "{}", start.query);
    }
}

#[tokio::test]
async fn each_engine_expires_on_its_own_and_the_sweep_frees_the_rest() {
    let server = serve("").await;
    let client = server.client();
    client.deliver("q", list("Exa", &["a.org"])).await;
    advance(400).await;
    client.deliver("q", list("Brave", &["b.org"])).await;
    advance(200).await;
    assert_eq!(client.keys().await, ["q::brave"]);
    advance(400).await;
    eventually("the sweep", async || {
        advance(30).await;
        server.metric("cache_bytes").await == 0.0
    })
    .await;
}

#[tokio::test]
async fn detection_leaves_out_what_will_still_be_cached() {
    let server = serve("").await;
    let (client, query) = (server.client(), "分析茶饮趋势");
    let split = async |max_age| {
        let reply = client
            .detect_with(pb::DetectModeRequest { query: query.into(), max_age, ..Default::default() })
            .await
            .unwrap();
        assert_eq!((&*reply.mode, reply.ttl), ("Mode-A", seconds(600)));
        (reply.cached_engines.join(","), reply.engines_to_fetch.join(","))
    };
    client.aggregate(start(query, &[]), [list("Exa", &[]), failure("Brave", "down")]).await.unwrap();
    assert_eq!(split(None).await, ("Exa".into(), "Brave,Metaso".into()));
    assert_eq!(split(seconds(0)).await.0, "");
    advance(520).await;
    assert_eq!((split(None).await.0, split(seconds(500)).await.0), ("Exa".into(), "".into()));
    advance(21).await;
    assert_eq!(split(None).await.0, "");
    client.aggregate(pb::Start { ttl: seconds(45), ..start(query, &[]) }, [list("Exa", &[])]).await.unwrap();
    assert_eq!(split(None).await.0, "Exa");
    advance(31).await;
    assert_eq!(split(None).await.0, "");
}

#[tokio::test]
async fn available_engines_narrow_the_mode_or_stand_in() {
    let server = serve("").await;
    let engines = async |mode: &str, available: &[&str]| {
        let available_engines = available.iter().map(|&engine| engine.into()).collect();
        let request =
            pb::DetectModeRequest { query: "q".into(), mode: mode.into(), available_engines, ..Default::default() };
        server.client().detect_with(request).await.unwrap().engines
    };
    assert_eq!(engines("mode-f", &["Tavily", "github", "brave:news"]).await, ["Brave:news", "GitHub"]);
    assert_eq!(engines("Mode-T", &["Tavily", "Brave", "ddgs"]).await, ["Tavily", "Brave"]);
}

#[tokio::test]
async fn scopes_are_apart_and_no_cache_neither_reads_nor_writes() {
    let server = serve("").await;
    let client = server.client();
    client
        .aggregate(pb::Start { cache_scope: "zh".into(), ..start("q", &[]) }, [list("Exa", &["a.org"])])
        .await
        .unwrap();
    assert_eq!(states(&client.look_up("q").await.engines), "");
    let scoped = pb::DetectModeRequest { query: "q".into(), cache_scope: "zh".into(), ..Default::default() };
    assert!(client.detect_with(scoped).await.unwrap().instructions.contains("same query, cache_scope and"));
    let private = pb::Start { cache_scope: "zh".into(), no_cache: true, ..waiting("q", &["Exa"]) };
    assert_eq!(
        states(&client.aggregate(private, [list("Brave", &["b.org"])]).await.unwrap().engines),
        "Exa missing 0, Brave received 1"
    );
    assert_eq!(client.keys().await, ["q::exa::zh"]);
}

#[tokio::test]
async fn other_options_rank_the_cached_lists_again() {
    let server = serve("").await;
    let one = with_options(pb::Options { max_results: Some(1), ..Default::default() });
    assert_eq!(server.client().aggregate(one, [list_of("Exa", 4)]).await.unwrap().results.len(), 1);
    assert_eq!(server.client().look_up("q").await.results.len(), 4);
}

#[tokio::test]
async fn cache_info_pages_counts_and_clears() {
    let server = serve("").await;
    let client = server.client();
    for query in ["c", "a", "e", "b", "d"] {
        client.aggregate(start(query, &["Exa"]), [list("Exa", &["a.org"])]).await.unwrap();
    }
    client.aggregate(pb::Start { ttl: seconds(10), ..start("brief", &[]) }, [list("Exa", &[])]).await.unwrap();
    client.look_up("a").await;
    advance(10).await;
    let (mut pages, mut page_token) = (Vec::new(), String::new());
    while pages.is_empty() || !page_token.is_empty() {
        let page =
            client.cache_with(pb::CacheInfoRequest { page_size: 2, page_token, ..Default::default() }).await.unwrap();
        assert!((page.size, page.hits, page.misses) == (5, 1, 5) && page.bytes > 0, "{page:?}");
        pages.push(page.keys.join(" "));
        page_token = page.next_page_token;
    }
    assert_eq!(pages, ["a::exa b::exa", "c::exa d::exa", "e::exa"]);
    let after = async |action| client.cache(action).await.map(|report| (report.removed, report.size)).unwrap();
    assert_eq!((after(CacheAction::ClearExpired).await, after(CacheAction::ClearAll).await), ((1, 5), (5, 0)));
}

#[tokio::test]
async fn a_full_cache_drops_the_expired_and_then_the_least_recently_used() {
    let sizer = serve("").await;
    sizer.client().deliver("a", list_of("Exa", 20)).await;
    let server = serve(&format!("cache.max_bytes = {}", sizer.metric("cache_bytes").await * 3.0 + 100.0)).await;
    let client = server.client();
    for (query, ttl) in [("a", 600), ("b", 600), ("c", 10)] {
        client.aggregate(pb::Start { ttl: seconds(ttl), ..start(query, &[]) }, [list_of("Exa", 20)]).await.unwrap();
    }
    advance(10).await;
    client.deliver("d", list_of("Exa", 20)).await;
    assert_eq!(client.keys().await, ["a::exa", "b::exa", "d::exa"]);
    client.look_up("a").await;
    client.deliver("e", list_of("Exa", 20)).await;
    assert_eq!(client.keys().await, ["a::exa", "d::exa", "e::exa"]);
    assert_eq!(server.metric("cache_evictions").await, 1.0);
}

/// A server with the tenants `a`, `b` and `c`, whose tokens are their names. In `settings`, `SIZE(n)`
/// stands for room for `n` entries of 20 results.
async fn with_tenants(settings: &str) -> Running {
    let sizer = serve("").await;
    sizer.client().deliver("00", list_of("Exa", 20)).await;
    let (entry_bytes, mut settings) = (sizer.metric("cache_bytes").await as usize, settings.to_owned());
    for count in 1..10 {
        settings = settings.replace(&format!("SIZE({count})"), &(entry_bytes * count + 100).to_string());
    }
    let folder = tempfile::tempdir().unwrap();
    serve(&format!("server.token_file = '{}'\n{settings}", write_file(&folder, "tokens", "a a\nb b\nc c"))).await
}

async fn deliver_each(client: &Client, queries: std::ops::Range<usize>) {
    for query in queries {
        client.deliver(&format!("{query:02}"), list_of("Exa", 20)).await;
    }
}

#[tokio::test]
async fn a_flooding_tenant_evicts_its_own_lists_and_the_largest_holder_makes_room_for_others() {
    let server = with_tenants("cache.max_bytes = SIZE(8)").await;
    let [quiet, flooding, late] = ["a", "b", "c"].map(|token| server.client().with_token(token));
    deliver_each(&quiet, 0..2).await;
    deliver_each(&flooding, 0..30).await;
    deliver_each(&late, 0..2).await;
    assert_eq!(quiet.keys().await, ["00::exa", "01::exa"]);
    assert_eq!(late.keys().await, ["00::exa", "01::exa"]);
    assert_eq!(flooding.keys().await, ["26::exa", "27::exa", "28::exa", "29::exa"]);
}

#[tokio::test]
async fn any_tenants_expired_lists_go_before_the_largest_holders_live_ones() {
    let server = with_tenants("cache.max_bytes = SIZE(4)").await;
    let [small, large] = ["a", "b"].map(|token| server.client().with_token(token));
    small.aggregate(pb::Start { ttl: seconds(10), ..start("00", &[]) }, [list_of("Exa", 20)]).await.unwrap();
    deliver_each(&large, 0..3).await;
    advance(10).await;
    deliver_each(&large, 3..4).await;
    assert_eq!((large.keys().await.len(), server.metric("cache_evictions").await), (4, 0.0));
}

#[tokio::test]
async fn past_cache_bytes_a_tenant_loses_its_own_least_recently_used_lists() {
    let server = with_tenants("tenant_defaults.cache_bytes = SIZE(2)\ntenants.b.cache_bytes = SIZE(4)").await;
    let [a, b] = ["a", "b"].map(|token| server.client().with_token(token));
    deliver_each(&b, 0..5).await;
    deliver_each(&a, 0..2).await;
    a.look_up("00").await;
    deliver_each(&a, 2..3).await;
    // A list that could never fit is answered, and evicts nothing.
    assert_eq!(a.aggregate(start("huge", &[]), [list_of("Exa", 200)]).await.unwrap().engines[0].count, 200);
    assert_eq!(a.keys().await, ["00::exa", "02::exa"]);
    assert_eq!(b.keys().await, ["01::exa", "02::exa", "03::exa", "04::exa"]);
}

#[tokio::test]
async fn paging_and_totals_stay_exact_over_many_batches_of_entries() {
    let server = serve("").await;
    let (client, mut expected) = (server.client(), Vec::new());
    for at in 0..900 {
        // A third of the entries expire, and a third have only a failure.
        let query = format!("{:03}", at * 7 % 900);
        let (ttl, batch) = match at % 3 {
            0 => (10, list("Exa", &[])),
            1 => (600, failure("Exa", "down")),
            _ => (600, list("Exa", &[])),
        };
        expected.extend((at % 3 == 2).then(|| format!("{query}::exa")));
        client.aggregate(pb::Start { ttl: seconds(ttl), ..start(&query, &[]) }, [batch]).await.unwrap();
    }
    advance(10).await;
    let (mut keys, mut page_token) = (Vec::new(), String::new());
    while keys.is_empty() || !page_token.is_empty() {
        let page =
            client.cache_with(pb::CacheInfoRequest { page_size: 150, page_token, ..Default::default() }).await.unwrap();
        assert_eq!((page.size, page.keys.len()), (300, 150));
        keys.extend(page.keys);
        page_token = page.next_page_token;
    }
    expected.sort();
    assert_eq!(keys, expected);
    let report = client.cache(CacheAction::ClearAll).await.unwrap();
    assert_eq!((report.removed, report.size, report.bytes, server.metric("cache_bytes").await), (300, 0, 0, 0.0));
}
