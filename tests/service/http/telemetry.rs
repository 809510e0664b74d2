//! The spans and metrics of calls to `/v1` and `/mcp`, and the formats of their parents.

use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::json;

use super::post;
use crate::support::*;

async fn exporting(propagators: &str) -> (Collector, Served) {
    let (collector, endpoint) = Collector::start("grpc").await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_PROPAGATORS", propagators),
    ];
    (collector, Served::start(&variables).await)
}

fn span_named(collector: &Collector, name: &str) -> Span {
    collector.spans().into_iter().find(|span| span.name == name).unwrap_or_else(|| panic!("no span {name}"))
}

#[tokio::test]
async fn tool_calls_follow_the_mcp_conventions_beside_the_released_names() {
    let (collector, server) = exporting("").await;
    call_tool(server.http, "cache_info", json!({})).await;
    call_tool(server.http, "aggregate_search", json!({ "query": "q" })).await;
    send_json(mcp_post(server.http, tool_call("made_up", json!({})))).await;
    for (words, count) in [
        ("mcp_server_operation_duration_seconds_count tools/call", 3.0),
        ("mcp_server_operation_duration_seconds_count aggregate_search tool_error", 1.0),
        ("rpc_server_call_duration_seconds_count aggregate_search FAILED_PRECONDITION", 1.0),
        ("made_up", 0.0),
    ] {
        assert_eq!(metric(server.http, words).await, count, "{words}");
    }
    server.terminate().await;

    let fine = span_named(&collector, "tools/call cache_info");
    let keys =
        ["mcp.method.name", "gen_ai.tool.name", "gen_ai.operation.name", "jsonrpc.request.id", "rpc.status_code"];
    assert_eq!(keys.map(|key| attribute(&fine, key)), ["tools/call", "cache_info", "execute_tool", "7", "OK"]);
    let undelivered = span_named(&collector, "tools/call aggregate_search");
    assert_eq!(attribute(&undelivered, "error.type"), "tool_error");
    assert_eq!([fine, undelivered].map(|span| span.status.unwrap_or_default().code), [0, 2]);
    assert_eq!(attribute(&span_named(&collector, "tools/call"), "rpc.response.status_code"), "-32602");
}

#[tokio::test]
async fn otel_propagators_chooses_the_header_that_names_the_parent() {
    let ids = |byte: &str| format!("{}-{}", byte.repeat(16), byte.repeat(8));
    for (propagators, parent) in
        [("", Some(1)), ("tracecontext, B3", Some(2)), ("none", None), ("baggage", None), ("made-up", Some(1))]
    {
        let (collector, server) = exporting(propagators).await;
        let call = post(server.http, "/v1/cache", "{}").header("traceparent", format!("00-{}-01", ids("01")));
        send_json(call.header("b3", format!("{}-1", ids("02")))).await;
        let logs = server.terminate().await;
        let span = span_named(&collector, "POST /v1/cache");
        assert_eq!(span.parent_span_id.first().copied(), parent, "{propagators}");
        assert_eq!(["http.route", "http.response.status_code"].map(|key| attribute(&span, key)), ["/v1/cache", "200"]);
        assert_eq!(logs.iter().any(|line| line["name"] == "made-up"), propagators == "made-up");
    }
}
