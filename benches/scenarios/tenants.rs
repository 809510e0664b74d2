//! A quiet tenant beside one that floods the workers and the cache.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::{
    corpus, load, milliseconds, quantile,
    support::{self, Client, Served, pb},
};

const FLOODING_CALLERS: u64 = 100;
const QUIET_CALLS: u64 = 200;

fn batches(seed: u64, results: usize) -> Vec<pb::Batch> {
    corpus::lists(seed, results).into_iter().map(|(engine, results)| load::batch(engine, results)).collect()
}

/// Ten results with 30 kB of content each.
fn quiet_batch(seed: u64) -> pb::Batch {
    let mut batch = load::batch("Exa", corpus::list(seed, 0, 10, 1_000));
    for result in &mut batch.results {
        result.content = Some("tea ".repeat(7_500));
    }
    batch
}

async fn flood(client: Client, caller: u64) {
    let options = Some(pb::Options { max_results: Some(20), ..Default::default() }.into());
    let lists = if caller < 5 { batches(caller, 5_000) } else { Vec::new() };
    for round in 0.. {
        // A few callers fill the cache, and the others merge 5,000 cached results again and again.
        let query = if lists.is_empty() { "large".into() } else { format!("filler {caller} {round}") };
        let _ = client
            .aggregate(
                pb::Start { options: options.clone(), ..support::start(&query, &corpus::ENGINES) },
                lists.clone(),
            )
            .await;
    }
}

pub async fn quiet_beside_flooding() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = support::write_file(&folder, "tokens", "quiet q\nflood f\n");
    let config = support::write_file(&folder, "config.toml", "cache.max_bytes = 32_000_000");
    let server =
        Served::start(&[("SEARCH_AGGREGATOR_TOKEN_FILE", &tokens), ("SEARCH_AGGREGATOR_CONFIG", &config)]).await;
    let (quiet, flooding) = (server.client().with_token("q"), server.client().with_token("f"));
    for query in 0..20 {
        quiet.deliver(&format!("kept {query}"), quiet_batch(query)).await;
    }
    flooding.aggregate(support::start("large", &[]), batches(0, 5_000)).await.unwrap();
    let mut callers = JoinSet::new();
    for caller in 0..FLOODING_CALLERS {
        callers.spawn(flood(flooding.clone(), caller));
    }

    let (mut times, mut lost_calls) = (Vec::new(), 0);
    for call in 0..QUIET_CALLS {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let (time, reply) = milliseconds(quiet.aggregate(support::start("again", &[]), [quiet_batch(call)])).await;
        lost_calls += usize::from(reply.is_err());
        times.push(time);
    }
    callers.shutdown().await;
    let kept = quiet.keys().await.iter().filter(|key| key.starts_with("kept")).count();
    println!(
        "quiet tenant, 300 kB calls: p50 {:.0} ms, p99 {:.0} ms; {lost_calls} of {QUIET_CALLS} calls and {} of 20 lists lost, \
         through {} evictions; the server peaked at {:.0} MB",
        quantile(times.clone(), 0.5),
        quantile(times, 0.99),
        20 - kept,
        support::metric(server.http, "cache_evictions").await,
        load::megabytes(server.child.id().unwrap(), "VmHWM"),
    );
}
