//! Stopping, with calls and connections still open.

use serde_json::json;
use tokio::net::TcpStream;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::support::*;

#[tokio::test]
async fn waiting_calls_are_answered_and_silent_ones_are_cut_off_after_the_drain() {
    let server = serve("").await;
    let (client, http) = (server.client(), server.http);
    client.deliver("q", list("Exa", &["a.org"])).await;
    let mut health =
        HealthClient::new(client.channel.clone()).watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    let open = async |start| client.open(start).await;
    let (mut closed, unclosed) =
        (open(waiting("q", &["Exa", "Brave"])).await, open(waiting("q", &["Exa", "Brave"])).await);
    let (finishing, silent) = (open(start("other", &["Exa"])).await, open(start("q", &["Exa"])).await);
    closed.close();
    let tool = tokio::spawn(call_tool(
        http,
        "aggregate_search",
        json!({ "query": "q", "engines": ["Exa", "Brave"], "wait": 100 }),
    ));
    let _silent_connection = TcpStream::connect(server.grpc).await.unwrap();
    eventually("five calls", async || server.metric("streams_open").await == 5.0).await;

    let stopped = server.stop();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    assert_eq!(get(http, "/healthz").await.0, 503);
    for call in [closed, unclosed] {
        assert_eq!(states(&call.reply().await.unwrap().engines), "Exa cached 1, Brave missing 0");
    }
    assert_eq!(tool.await.unwrap()["structuredContent"]["results"][0]["url"], "https://a.org");
    finishing.send(list("Exa", &[]));
    finishing.finish().await.unwrap();
    assert!(!stopped.is_finished());
    advance(10).await;
    stopped.await.unwrap();
    assert!(silent.reply().await.is_err());
}

#[cfg(unix)]
#[tokio::test]
async fn either_signal_ends_the_program_cleanly() {
    for name in ["TERM", "INT"] {
        let server = Served::start(&[]).await;
        let mut call = server.client().open(waiting("q", &["Exa"])).await;
        call.close();
        let _silent = (TcpStream::connect(server.grpc).await.unwrap(), TcpStream::connect(server.http).await.unwrap());
        let addr = server.grpc.to_string();
        signal(&server.child, name).await;
        assert_eq!(states(&call.reply().await.unwrap().engines), "Exa missing 0");
        let (status, logs) = server.exit().await;
        assert!(status.success() && logs.iter().all(|line| line["level"] == "INFO"), "{status} {logs:?}");
        assert_eq!(run(&["health", "--grpc-addr", &addr], "").await.code, 1);
    }
}
