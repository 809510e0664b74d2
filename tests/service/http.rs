//! The HTTP face. tests/web has the tests that need a browser or other projects' clients.

mod guard;
mod searxng;
pub mod stand_in;
mod telemetry;

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::support::*;

pub fn request(method: &str, addr: SocketAddr, path: &str) -> reqwest::RequestBuilder {
    http_client().build().unwrap().request(method.parse().unwrap(), format!("http://{addr}{path}"))
}

pub fn post(addr: SocketAddr, path: &str, body: impl ToString) -> reqwest::RequestBuilder {
    request("POST", addr, path).header("content-type", "application/json").body(body.to_string())
}

fn two_lists() -> Value {
    let page = json!({ "url": "https://a.org/x", "title": "Tokio", "snippet": "Tokio is a runtime for Rust." });
    json!({ "query": "tokio", "engine_results": { "Exa": [page], "Brave": [{ "url": "a.org/x?utm_source=b" }] } })
}

#[tokio::test]
async fn a_route_gives_the_json_of_its_tool() {
    let (plain, tools) = (serve("").await, serve("").await);
    for (path, tool, arguments) in [
        ("/v1/detect", "hybrid_research", json!({ "query": "tokio vs smol" })),
        ("/v1/aggregate", "aggregate_search", two_lists()),
        ("/v1/quick", "quick_search", json!({ "query": "tokio", "engine": "Exa" })),
        ("/v1/cache", "cache_info", json!({ "action": "clear_all" })),
        ("/v1/task", "task_info", json!({ "task": "none" })),
    ] {
        let expected = call_tool(tools.http, tool, arguments.clone()).await["structuredContent"].take();
        assert_eq!(send_json(post(plain.http, path, arguments)).await, (200, expected));
    }
    assert_eq!(plain.metric("rpc_server_call_duration_seconds_count /v1/aggregate \"http\" \"OK\"").await, 1.0);
}

#[tokio::test]
async fn text_is_given_only_to_a_caller_that_prefers_it() {
    let server = serve("").await;
    for (accept, max_tokens, is_text) in [
        ("text/plain", 200, true),
        ("application/json;q=0.5, text/plain", 200, true),
        ("application/json, text/plain, */*", 200, false),
        ("*/*", 200, false),
        ("text/plain", 0, false),
    ] {
        let mut body = two_lists();
        body["max_tokens"] = max_tokens.into();
        let response = post(server.http, "/v1/aggregate", body).header("accept", accept).send().await.unwrap();
        assert_eq!(response.headers()["content-type"] == "text/plain; charset=utf-8", is_text, "{accept}");
        assert_eq!(response.text().await.unwrap().starts_with("[1] Tokio\nhttps://a.org/x\n"), is_text, "{accept}");
    }
}

#[tokio::test]
async fn an_error_is_a_problem_with_its_status_and_reason() {
    let server = serve("limits.message_bytes = 10000").await;
    let detect = |body: &str| post(server.http, "/v1/detect", body);
    for (call, status, reason, words) in [
        (detect("{}"), 400, "INVALID_FIELD", "query: must not be empty"),
        (detect(r#"{"qeury": "x"}"#), 400, "INVALID_FIELD", "qeury: no such field"),
        (detect("[]"), 400, "INVALID_FIELD", "expected a JSON object"),
        (detect("{"), 400, "INVALID_FIELD", "not JSON"),
        (detect("{}").header("request-timeout", "NaN"), 400, "INVALID_FIELD", "Request-Timeout"),
        (detect(&" ".repeat(3 << 20)), 413, "LIMIT_EXCEEDED", "message_bytes"),
        (post(server.http, "/v1/search", r#"{"query": "q"}"#), 409, "FETCH_DISABLED", "--fetch"),
        (request("GET", server.http, "/search?q=x&format=json"), 409, "FETCH_DISABLED", "--fetch"),
        (request("POST", server.http, "/v1/cache").body("{}"), 415, "UNSUPPORTED_MEDIA_TYPE", "application/json"),
        (request("GET", server.http, "/v1/cache"), 405, "METHOD_NOT_ALLOWED", "POST"),
        (request("GET", server.http, "/v2"), 404, "NOT_FOUND", "/v1/search"),
    ] {
        let response = call.send().await.unwrap();
        assert_eq!(response.status(), status, "{words}");
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        assert_eq!((&problem["status"], &problem["reason"]), (&json!(status), &json!(reason)));
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
    }
}

#[tokio::test]
async fn a_quota_says_when_to_retry() {
    let server = serve("tenant_defaults.calls_per_second = 1").await;
    let calls = (0..10).map(|_| post(server.http, "/v1/engines", "").send());
    let mut responses = futures_util::future::try_join_all(calls).await.unwrap().into_iter();
    let refused = responses.find(|response| response.status() == 429).unwrap();
    assert_eq!(refused.headers()["retry-after"], "1");
    let problem: Value = serde_json::from_str(&refused.text().await.unwrap()).unwrap();
    assert_eq!(
        ["reason", "limit", "maximum", "retryAfter"].map(|name| problem[name].clone()),
        [json!("QUOTA_EXCEEDED"), json!("calls_per_second"), json!(1), json!(1)]
    );
}

#[tokio::test]
async fn a_call_that_waits_answers_before_its_deadline() {
    let server = serve("").await;
    let body = json!({ "query": "q", "engines": ["Exa"], "wait": 100 });
    let (status, answer) = send_json(post(server.http, "/v1/aggregate", body).header("request-timeout", "2")).await;
    assert_eq!((status, &answer["engines"][0]["state"]), (200, &json!("missing")));
}

#[tokio::test]
async fn a_body_that_never_comes_ends_at_the_deadline() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let server = serve("").await;
    let mut socket = tokio::net::TcpStream::connect(server.http).await.unwrap();
    let head = "POST /v1/cache HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nRequest-Timeout: 0.1\r\n\r\n";
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status_line = [0; 12];
    socket.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 504");
    assert_eq!(server.metric("streams_open").await, 0.0);
}

#[tokio::test]
async fn serve_logs_the_address_of_its_page() {
    let server = Served::start(&[]).await;
    assert!(server.logs().iter().any(|line| line["page"] == format!("http://{}/", server.http)));
    let response = request("GET", server.http, "/").send().await.unwrap();
    assert!(response.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none';"));
    assert!(response.text().await.unwrap().contains("<title>search-aggregator</title>"));
}
