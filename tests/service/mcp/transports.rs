//! Batches on both transports, and backpressure on standard input.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::initialize;
use crate::support::*;

fn call(id: u32, tool: &str, arguments: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
}

fn notice() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
}

fn mixed_batch() -> Value {
    json!([call(2, "cache_info", json!({})), notice(), 5, call(3, "made_up", json!({}))])
}

#[track_caller]
fn assert_answers_mixed_batch(reply: &Value) {
    let replies = reply.as_array().unwrap();
    let by_id = |id: Value| replies.iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!(replies.len(), 3, "{reply}");
    assert_eq!(by_id(json!(2))["result"]["structuredContent"]["size"], 0);
    assert_eq!([by_id(json!(3)), by_id(Value::Null)].map(|reply| reply["error"]["code"].clone()), [-32602, -32600]);
}

#[tokio::test]
async fn a_batch_over_http_is_answered_in_the_versions_that_have_batches() {
    let server = serve("").await;
    let (status, reply) = send_json(mcp_post(server.http, mixed_batch())).await;
    assert_eq!(status, 200);
    assert_answers_mixed_batch(&reply);
    for (batch, version, status) in [
        (mixed_batch(), "2025-03-26", 200),
        (json!([notice()]), "2025-03-26", 202),
        (json!([]), "2025-03-26", 400),
        (json!(vec![notice(); 101]), "2025-03-26", 400),
        (mixed_batch(), "2025-06-18", 400),
    ] {
        assert_eq!(send_json(mcp_post(server.http, batch).header("mcp-protocol-version", version)).await.0, status);
    }
}

#[tokio::test]
async fn each_call_of_a_batch_counts_against_the_quota() {
    let server = serve("tenant_defaults.calls_per_second = 2").await;
    let batch: Value = (0..5).map(|id| call(id, "cache_info", json!({}))).collect();
    let (_, reply) = send_json(mcp_post(server.http, batch)).await;
    let refused = reply.as_array().unwrap().iter().filter(|reply| reply["error"]["data"]["reason"] == "QUOTA_EXCEEDED");
    assert_eq!(refused.map(|reply| reply["id"].clone()).collect::<Vec<_>>(), [2, 3, 4]);
}

#[tokio::test]
async fn a_batch_on_standard_input_gets_one_line_and_waits_for_no_cancelled_call() {
    let waiting = call(4, "aggregate_search", json!({ "query": "q", "engines": ["Exa"], "wait": 100 }));
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 4 } });
    let second = json!([waiting, call(5, "hybrid_research", json!({ "query": "q" }))]);
    let output = run(&["mcp"], format!("{}\n{}\n{second}\n{cancel}\n", initialize(), mixed_batch())).await;
    let replies = output.json();
    let of_length = |length| replies.iter().find(|line| line.as_array().is_some_and(|batch| batch.len() == length));
    assert_answers_mixed_batch(of_length(3).unwrap_or_else(|| panic!("{output:?}")));
    assert_eq!(of_length(1).unwrap_or_else(|| panic!("{output:?}"))[0]["id"], 5);
}

#[tokio::test]
async fn a_host_that_does_not_read_is_not_read_from_and_loses_nothing() {
    const CALLS: u32 = 300;
    let folder = tempfile::tempdir().unwrap();
    let config = write_file(&folder, "config.toml", "limits.held_bytes = 8000000");
    let mut child = program().args(["mcp", "--config", &config]).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut lines = BufReader::new(output).lines();
    input.write_all(format!("{}\n", initialize()).as_bytes()).await.unwrap();
    lines.next_line().await.unwrap().unwrap();

    let arguments =
        json!({ "query": "q", "engine": "Exa", "results": [{ "url": "a.org", "snippet": "x".repeat(4000) }] });
    let calls: String = (0..CALLS).map(|id| format!("{}\n", call(id + 2, "quick_search", arguments.clone()))).collect();
    let mut writer = tokio::spawn(async move { input.write_all(calls.as_bytes()).await.map(|()| input) });
    assert!(timeout(Duration::from_secs(3), &mut writer).await.is_err(), "every call was read with none answered");
    for _ in 0..CALLS {
        let reply: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        assert_eq!(reply["result"]["structuredContent"]["count"], 1, "{reply}");
    }
    drop(writer.await.unwrap().unwrap());
    assert!(child.wait().await.unwrap().success());
}
