//! Engines' replies and copies of one page, as real traffic has them.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn an_operators_format_reads_results_errors_and_nothing_found() {
    let server = serve(
        "[[replies]]\nwhen = '/app=handbook'\nlist = '/out'\nomits_empty_list = true\nerror = '/trouble'\n\
         url = 'https://handbook.example/p/{/key}'\ntitle = '/label'",
    )
    .await;
    let found = json!({ "app": "handbook", "out": [{ "key": "tea breaks", "label": "Tea", "summary": "At four." }] });
    let batches = [
        raw("One", &found.to_string()),
        raw("Three", r#"{"app": "handbook", "trouble": "reindexing"}"#),
        raw("Two", r#"{"app": "handbook"}"#),
    ];
    let reply = server.client().aggregate(start("q", &[]), batches).await.unwrap();
    assert_eq!(urls(&reply.results), ["https://handbook.example/p/tea%20breaks"]);
    assert_eq!((reply.results[0].title(), reply.results[0].snippet()), ("Tea", "At four."));
    let failed: Vec<_> = reply.engines.iter().filter(|engine| engine.state() == pb::EngineState::Failed).collect();
    assert_eq!(failed.len(), 1);
    assert!(format!("{failed:?}").contains("reindexing"));
}

#[tokio::test]
async fn only_a_reply_that_clearly_found_nothing_is_cached_as_empty() {
    let server = serve("").await;
    let client = server.client();
    for doubtful in [
        r#"{"results": [], "errorText": "upstream is down"}"#,
        r#"{"search_metadata": {"status": "Success"}, "recipes": [{"name": "Tea"}]}"#,
        r#"{"results": [{"title": "Tea", "url": "/out/1"}]}"#,
        "No results found at first, so I tried https://a.org/tea",
    ] {
        client.deliver("q", raw("Web", doubtful)).await;
        assert_eq!(client.keys().await.len(), 0, "{doubtful}");
    }
    client.deliver("q", raw("Web", r#"{"data": {"hits": []}}"#)).await;
    assert_eq!(client.keys().await.len(), 1);
}

#[tokio::test]
async fn copies_from_unknown_vendors_merge_under_the_originals_link() {
    let title = "Harbour ferry will run all night from next spring";
    let text = "The port authority said on Monday that the ferry will cross every hour through the night, after a petition from nurses";
    let one = json!({ "Data": { "Docs": [
        { "Link": "https://www.msn.com/en-gb/ar-1", "Title": format!("{title} - MSN"), "Summary": text },
        { "Link": "https://www.alphaxiv.org/abs/2302.04567", "Title": "A paper" },
    ] } });
    let other = format!(
        "1. [{title}](https://gazette.example/ferry)\n   {text}\n2. [A paper](https://arxiv.org/abs/2302.04567)"
    );
    let server = serve("").await;
    let reply =
        server.client().aggregate(start("q", &[]), [raw("A", &one.to_string()), raw("B", &other)]).await.unwrap();
    assert_eq!(urls(&reply.results), ["https://gazette.example/ferry", "https://arxiv.org/abs/2302.04567"]);
    let stats = reply.stats.unwrap();
    assert_eq!((stats.similar, stats.duplicates), (1, 1));
}
