//! Starts the server, streams from three concurrent fetchers, and repeats the query from the cache.
//!
//!     cargo run --example fetchers

#[allow(dead_code, reason = "the generated server is not used here")]
mod pb {
    tonic::include_proto!("search_aggregator.v1");
}

use std::time::{Duration, Instant};

use anyhow::Result;
use pb::{aggregate_request::Part, search_aggregator_service_client::SearchAggregatorServiceClient};
use search_aggregator::Server;
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::transport::{Channel, Endpoint};

/// Stands in for a call to an engine, and gives its untouched reply.
async fn search(engine: &str) -> &'static str {
    let (millis, reply) = match engine {
        "Exa" => (
            300,
            r#"{"results": [{"url": "https://arxiv.org/abs/2005.11401"}, {"url": "https://example.com/rag?utm_source=exa"}]}"#,
        ),
        "Brave" => (
            100,
            r#"{"web": {"results": [{"url": "http://www.example.com/rag/"}, {"url": "https://example.org/vector-search"}]}}"#,
        ),
        _ => (600, r#"{"webpages": [{"link": "https://arxiv.org/pdf/2005.11401v4"}]}"#),
    };
    tokio::time::sleep(Duration::from_millis(millis)).await;
    reply
}

async fn research(mut client: SearchAggregatorServiceClient<Channel>, query: &str) -> Result<()> {
    let started = Instant::now();
    let plan =
        client.detect_mode(pb::DetectModeRequest { query: query.into(), ..Default::default() }).await?.into_inner();
    println!("{}: fetching {:?}, cached {:?}", plan.mode, plan.engines_to_fetch, plan.cached_engines);

    let (parts, stream) = mpsc::channel(8);
    let wait = Some(Duration::from_secs(5).try_into()?);
    parts
        .send(Part::Start(pb::Start { query: query.into(), engines: plan.engines, wait, ..Default::default() }))
        .await?;
    for engine in plan.engines_to_fetch {
        let parts = parts.clone();
        tokio::spawn(async move {
            let raw = Some(search(&engine).await.into());
            println!("  {engine} answered after {} ms", started.elapsed().as_millis());
            parts.send(Part::Batch(pb::Batch { engine, raw, ..Default::default() })).await
        });
    }
    // The stream closes when the last fetcher drops its sender.
    drop(parts);

    let answer = client
        .aggregate(ReceiverStream::new(stream).map(|part| pb::AggregateRequest { part: Some(part) }))
        .await?
        .into_inner();
    for page in &answer.results {
        let engines: Vec<_> = page.sources.iter().map(|source| source.engine.as_str()).collect();
        println!("  {:.3}  {}  ({})", page.score, page.url, engines.join(", "));
    }
    println!("  merged after {} ms\n", started.elapsed().as_millis());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::bind("server = { grpc_addr = '127.0.0.1:0', http_addr = '127.0.0.1:0' }".parse()?).await?;
    let endpoint = Endpoint::from_shared(format!("http://{}", server.grpc_addr()))?;
    tokio::spawn(server.run(std::future::pending()));

    let client = SearchAggregatorServiceClient::new(endpoint.connect().await?);
    for _ in 0..2 {
        research(client.clone(), "trends in retrieval-augmented generation").await?;
    }
    Ok(())
}
