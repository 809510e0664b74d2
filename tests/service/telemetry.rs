//! Traces, metrics and logs, as an operator receives them.

use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind};
use serde_json::json;
use tokio::{net::TcpListener, process::Command};

use crate::support::*;

fn traceparent(trace: u8) -> String {
    format!("00-{}-0202020202020202-01", format!("{trace:02x}").repeat(16))
}

async fn exporting(protocol: &str, more: &[(&str, &str)]) -> (Collector, Served) {
    let (collector, endpoint) = Collector::start(protocol).await;
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)];
    (collector, Served::start(&[&variables, more].concat()).await)
}

/// The server span of a trace, and its children in order.
fn trace(spans: &[Span], trace: u8) -> (&Span, Vec<&Span>) {
    let call = spans.iter().find(|span| span.trace_id == [trace; 16] && span.parent_span_id == [2; 8]).unwrap();
    let mut children: Vec<_> = spans.iter().filter(|span| span.parent_span_id == call.span_id).collect();
    children.sort_by_key(|span| span.start_time_unix_nano);
    (call, children)
}

#[tokio::test]
async fn calls_continue_their_callers_traces_over_either_protocol() {
    for protocol in ["grpc", "http/protobuf"] {
        let (collector, server) = exporting(protocol, &[]).await;
        let traced = |trace| server.client().with("traceparent", &traceparent(trace));
        let mut call = traced(1).stream();
        call.send(waiting("q", &["Exa", "Brave", "Bocha"]));
        call.send(failure("Bocha", "down"));
        call.send(list("Exa", &["a.org", "b.org"]));
        call.close();
        server.client().until_cached("q::exa").await;
        traced(2).deliver("q", list("Brave", &["c.org"])).await;
        call.reply().await.unwrap();
        send_json(
            mcp_post(server.http, tool_call("hybrid_research", json!({ "query": "q" })))
                .header("traceparent", traceparent(3)),
        )
        .await;
        server.terminate().await;

        let spans = collector.spans();
        let (call, children) = trace(&spans, 1);
        let method = "search_aggregator.v1.SearchAggregatorService/Aggregate";
        assert_eq!((&*call.name, call.kind()), (method, SpanKind::Server));
        assert_eq!(
            ["rpc.system.name", "rpc.method", "rpc.status_code"].map(|key| attribute(call, key)),
            ["grpc", method, "OK"]
        );
        assert_eq!(children.iter().map(|span| &span.name).collect::<Vec<_>>(), ["batch", "batch", "wait", "merge"]);
        let described =
            |span| ["search.engine", "search.count", "search.outcome"].map(|key| attribute(span, key)).join(" ");
        assert_eq!([described(children[0]), described(children[1])], ["Bocha 0 failed", "Exa 2 received"]);
        assert_eq!(call.links.iter().map(|link| &link.span_id).collect::<Vec<_>>(), [&trace(&spans, 2).1[0].span_id]);
        assert_eq!(trace(&spans, 3).0.name, "tools/call hybrid_research");
        assert!(collector.metric_names().contains(&"rpc.server.call.duration".into()));
    }
}

#[tokio::test]
async fn calls_that_end_badly_are_recorded_and_logged_with_their_trace() {
    let (collector, server) = exporting("grpc", &[]).await;
    let traced = |trace| server.client().with("traceparent", &traceparent(trace));
    let cancelled = traced(1);
    let (parts, answers) = cancelled.live(waiting("q", &["Exa"])).await;
    drop((parts, answers));
    assert!(traced(2).with("grpc-timeout", "100m").stream().reply().await.is_err());
    assert!(traced(3).detect("").await.is_err());
    eventually("three endings", async || {
        server.logs().iter().filter(|line| line["message"] == "call ended").count() == 3
    })
    .await;
    let (logs, spans) = (server.terminate().await, collector.spans());
    for (id, status) in [(1, "CANCELLED"), (2, "DEADLINE_EXCEEDED"), (3, "INVALID_ARGUMENT")] {
        assert_eq!(attribute(trace(&spans, id).0, "rpc.status_code"), status);
        assert!(
            logs.iter().any(|line| line["status"] == status && line["trace_id"] == traceparent(id)[3..35]),
            "{logs:?}"
        );
    }
}

#[tokio::test]
async fn users_text_stays_out_unless_the_operator_asks_for_queries() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = write_file(&folder, "tokens", "acme secret-token");
    for record_queries in ["false", "true"] {
        let variables = [
            ("SEARCH_AGGREGATOR_RECORD_QUERIES", record_queries),
            ("SEARCH_AGGREGATOR_TOKEN_FILE", &tokens),
            ("SEARCH_AGGREGATOR_LOG_LEVEL", "debug"),
        ];
        let (collector, server) = exporting("http/protobuf", &variables).await;
        let client = server.client().with_token("secret-token");
        let scoped = pb::Start { cache_scope: "secret-scope".into(), ..start("hidden query", &[]) };
        client.aggregate(scoped, [list("Exa", &["secret.org"]), failure("Brave", "secret cause")]).await.unwrap();
        assert!(
            client
                .aggregate(
                    with_options(pb::Options { include_domains: vec!["secret domain".into()], ..Default::default() }),
                    []
                )
                .await
                .is_err()
        );
        assert!(server.client().with_token("secret-guess").detect("hidden query").await.is_err());
        send_json(
            mcp_post(server.http, tool_call("quick_search", json!({ "query": "hidden query", "secret": 1 })))
                .bearer_auth("secret-token"),
        )
        .await;
        let scraped = get(server.http, "/metrics").await.1;
        let everything = format!("{scraped} {:?} {collector:?}", server.terminate().await);
        assert_eq!(
            (everything.contains("secret"), everything.contains("hidden query")),
            (false, record_queries == "true")
        );
    }
}

#[tokio::test]
async fn the_standard_switches_turn_export_off() {
    for (switch, value, exports_metrics) in
        [("OTEL_SDK_DISABLED", "true", false), ("OTEL_TRACES_EXPORTER", "none", true)]
    {
        let (collector, server) = exporting("grpc", &[(switch, value)]).await;
        server.client().detect("q").await.unwrap();
        server.terminate().await;
        assert_eq!((collector.spans().len(), !collector.metric_names().is_empty()), (0, exports_metrics));
    }
}

#[tokio::test]
async fn a_hung_collector_holds_up_no_call_and_is_given_up_on_at_exit() {
    let with_protocol = async |protocol| {
        let hung = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", hung.local_addr().unwrap());
        // With an hour's timeout, neither the calls nor the exit would end if they waited for it.
        let server = Served::start(&[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
            ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
        ])
        .await;
        let client = server.client();
        for _ in 0..50 {
            client.deliver("q", list("Exa", &["a.org"])).await;
        }
        assert!(
            server
                .terminate()
                .await
                .iter()
                .any(|line| line["message"] == "the collector did not take the last telemetry in time")
        );
    };
    tokio::join!(with_protocol("grpc"), with_protocol("http/protobuf"));
}

#[tokio::test]
async fn a_collector_that_is_down_costs_only_a_log_line() {
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let server = Served::start(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{closed}"))]).await;
    server.client().detect("q").await.unwrap();
    assert!(server.terminate().await.iter().any(|line| line["level"] != "INFO"));
}

async fn server_with_traffic() -> Running {
    let server = serve("").await;
    let client = server.client();
    let batches = [
        list("Exa", &["a.org", "b.org", "/x"]),
        list("Brave:anything", &["a.org"]),
        failure("Bocha", "down"),
        list("mine\"", &[]),
        list("yours", &[]),
    ];
    client.aggregate(start("q", &["Exa"]), batches).await.unwrap();
    client.detect("q").await.unwrap();
    assert!(client.detect("").await.is_err());
    server
}

#[tokio::test]
async fn metrics_count_what_happened_under_bounded_labels() {
    let server = server_with_traffic().await;
    for (samples, value) in [
        ("rpc_server_call_duration_seconds_count DetectMode INVALID_ARGUMENT", 1.0),
        ("results_merged_total", 4.0),
        ("results_removed_total \"duplicate\"", 1.0),
        ("results_removed_total \"invalid\"", 1.0),
        ("engine_outcomes_total \"bocha\" \"failed\"", 1.0),
        ("engine_outcomes_total \"brave\" \"received\"", 1.0),
        ("engine_outcomes_total \"other\"", 2.0),
        ("engine_delay_seconds_count", 5.0),
        ("engine_unique_results_total \"exa\"", 1.0),
        ("engine_unique_results_total \"brave\"", 0.0),
        ("cache_lookups_total \"miss\"", 1.0),
        ("engine_unique_top_results_total \"exa\"", 1.0),
        // Being told that an engine is cached saves nothing until its list is used.
        ("searches_saved_total", 0.0),
    ] {
        assert_eq!(server.metric(samples).await, value, "{samples}");
    }
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics() {
    let (_, text) = get(server_with_traffic().await.http, "/metrics").await;
    let output = output_of(Command::new("promtool").args(["check", "metrics"]), text.as_bytes()).await;
    assert_eq!(output.code, 0, "{output:?}");
}
