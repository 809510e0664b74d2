//! Which tools are offered, and what a model is given.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::error_text;
use crate::{http::stand_in::Searching, support::*};

async fn tool_names(addr: SocketAddr) -> Vec<String> {
    let (_, listed) = send_json(mcp_post(addr, json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }))).await;
    listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn search_is_listed_only_with_fetch_and_gives_text_alone() {
    assert!(!tool_names(serve("").await.http).await.contains(&"search".into()));
    let searching = Searching::start(&[]).await;
    assert_eq!(tool_names(searching.server.http).await[0], "search");
    // A host with strict schemas makes its model give every argument.
    let arguments =
        json!({ "query": "tokio", "task": "", "max_tokens": 300, "freshness": "auto", "include_domains": [] });
    let result = call_tool(searching.server.http, "search", arguments).await;
    assert!(result["content"][0]["text"].as_str().unwrap().starts_with("[1] Page 0\n"), "{result}");
    assert_eq!((result["content"].as_array().unwrap().len(), result.get("structuredContent")), (1, None));
}

#[tokio::test]
async fn only_the_named_tools_are_served() {
    let server = Served::start(&[("SEARCH_AGGREGATOR_TOOLS", "task_info,hybrid_research")]).await;
    assert_eq!(tool_names(server.http).await, ["hybrid_research", "task_info"]);
    let (_, reply) = send_json(mcp_post(server.http, tool_call("cache_info", json!({})))).await;
    assert_eq!(reply["error"]["code"], -32602);
    for (names, cause) in [("search", "search needs --fetch"), ("serch", "--tools: expected one of search, ")] {
        let output = run(&["mcp", "--tools", names], "").await;
        assert!(output.code != 0 && output.stderr.contains(cause), "{output:?}");
    }
}

#[tokio::test]
async fn a_hosts_own_arguments_are_ignored_but_claim_and_typos_are_not() {
    let server = serve("").await;
    let call = |name: &str| call_tool(server.http, "hybrid_research", json!({ "query": "q", name: true }));
    for name in ["wait_for_previous", "toolCallId", "adaptive"] {
        assert_eq!(call(name).await["structuredContent"]["mode"], "quick", "{name}");
    }
    for name in ["claim", "adaptiv"] {
        assert!(error_text(&call(name).await).starts_with(&format!("{name}: no such field")));
    }
}

#[tokio::test]
async fn with_a_budget_or_a_task_the_text_is_the_result() {
    let server = serve("").await;
    let page = json!({ "url": "https://a.org/", "title": "Tokio", "snippet": "Tokio is a runtime for Rust." });
    for (name, value) in [("max_tokens", json!(200)), ("task", json!("report"))] {
        let arguments = json!({ "query": "tokio", "engine_results": { "Exa": [page] }, name: value });
        let result = call_tool(server.http, "aggregate_search", arguments).await;
        let (text, structured) = (&result["content"][0]["text"], &result["structuredContent"]);
        assert!(text.as_str().unwrap().contains("[1] Tokio\nhttps://a.org/\nTokio is a runtime for Rust."), "{text}");
        assert_eq!((&structured["text"], &structured["results"]), (text, &json!([])));
        assert_eq!((&structured["stats"]["totalOriginal"], &structured["engines"][0]["count"]), (&json!(1), &json!(1)));
    }
}

#[tokio::test]
async fn metadata_sources_and_dropped_are_bounded_unless_the_limit_is_lifted() {
    let server = serve("").await;
    let mut list = vec![json!({ "url": "https://wordy.org/", "metadata": { "note": "x".repeat(900) } })];
    list.push(json!({ "url": "https://plain.org/" }));
    list.extend((0..150).map(|at| json!({ "url": format!("https://copied.org/?utm_source={at}") })));
    for (limit, expected, is_cut) in [(Value::Null, [200, 1, 100], true), (json!(0), [900, 150, 149], false)] {
        let arguments =
            json!({ "query": "q", "engine_results": { "Exa": list }, "explain": true, "max_total_chars": limit });
        let reply = call_tool(server.http, "aggregate_search", arguments).await["structuredContent"].take();
        let [wordy, plain, copied] = ["wordy.org", "plain.org", "copied.org"]
            .map(|domain| reply["results"].as_array().unwrap().iter().find(|page| page["domain"] == domain).unwrap());
        let length = |list: &Value| list.as_array().unwrap().len();
        let note = wordy["metadata"]["note"].as_str().unwrap();
        assert_eq!([note.len(), length(&copied["sources"]), length(&reply["dropped"])], expected);
        assert_eq!([wordy, plain, copied].map(|page| page["truncated"] == true), [is_cut, false, is_cut]);
    }
}
