//! Tokens, and requests from other sites' pages.

use super::{post, request, stand_in::Searching};
use crate::{mcp::initialize, support::*};

const APP: &str = "https://app.example";

#[tokio::test]
async fn another_sites_page_can_spend_no_search() {
    let searching = Searching::start(&[]).await;
    let addr = searching.server.http;
    for (header, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", APP),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("host", "rebound.example"),
    ] {
        for call in [
            post(addr, "/v1/search", r#"{"query": "x"}"#),
            request("OPTIONS", addr, "/v1/search"),
            request("GET", addr, "/search?q=x&format=json"),
            request("GET", addr, "/?q=x&format=json"),
            request("POST", addr, "/?q=x&format=json"),
        ] {
            let response = call.header(header, value).send().await.unwrap();
            assert_eq!(response.status(), 403, "{header}: {value}");
            assert!(!response.headers().contains_key("access-control-allow-origin"));
        }
    }
    assert_eq!(searching.asked().len(), 0);

    let link = request("GET", addr, "/?q=x").header("sec-fetch-site", "cross-site");
    assert_eq!(link.send().await.unwrap().status(), 200);
    let own = format!("http://{addr}");
    for (header, value) in [("origin", own.as_str()), ("sec-fetch-site", "same-origin"), ("sec-fetch-site", "none")] {
        assert_eq!(send_json(post(addr, "/v1/search", r#"{"query": "x"}"#).header(header, value)).await.0, 200);
    }
}

#[tokio::test]
async fn an_allowed_origin_gets_cors_headers_except_from_mcp() {
    let server = serve(&format!("mcp.allowed_origins = ['{APP}']")).await;
    let from_app =
        |call: reqwest::RequestBuilder| call.header("origin", APP).header("sec-fetch-site", "cross-site").send();
    let preflight =
        request("OPTIONS", server.http, "/v1/cache").header("access-control-request-headers", "authorization");
    let preflight = from_app(preflight).await.unwrap();
    assert_eq!(preflight.status(), 204);
    assert_eq!(preflight.headers()["access-control-allow-headers"], "authorization");
    for (path, status) in [("/v1/cache", 200), ("/v1/detect", 400)] {
        let response = from_app(post(server.http, path, "{}")).await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], APP);
    }
    let mcp = from_app(mcp_post(server.http, initialize())).await.unwrap();
    assert!(mcp.status() == 200 && !mcp.headers().contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn a_token_is_a_password_only_for_searxngs_clients() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = write_file(&folder, "tokens", "team to:ken\n");
    let searching = Searching::start(&[("SEARCH_AGGREGATOR_TOKEN_FILE", &tokens)]).await;
    let addr = searching.server.http;
    let (search, cache) = (|| request("GET", addr, "/search?q=x&format=json"), || post(addr, "/v1/cache", "{}"));
    for (call, status) in [
        (search(), 401),
        (search().basic_auth("to:ken", Some("")), 401),
        (search().basic_auth("anyone", Some("to:ken")), 200),
        (search().bearer_auth("to:ken"), 200),
        (cache(), 401),
        (cache().basic_auth("anyone", Some("to:ken")), 401),
        (cache().bearer_auth("to:ken"), 200),
        (request("GET", addr, "/"), 200),
        (request("GET", addr, "/openapi.json"), 200),
        (mcp_post(addr, initialize()), 401),
        (mcp_post(addr, initialize()).header("origin", APP), 403),
    ] {
        let response = call.send().await.unwrap();
        assert_eq!(response.status(), status, "{}", response.url());
        let challenge = response.headers().get("www-authenticate").map(|value| value.to_str().unwrap());
        assert_eq!(challenge, (status == 401).then_some("Bearer"));
    }
}
