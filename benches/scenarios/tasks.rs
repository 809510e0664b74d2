//! A call in a task of 10,000 pages beside the same call in a new task.

use crate::{
    corpus, load, milliseconds, quantile,
    support::{self, Client, Served, pb},
};

const PAGES: u32 = 10_000;
const CALLS: u64 = 200;

async fn call(client: &Client, task: &str, seed: u64, results: usize, max_tokens: u32) -> f64 {
    let options =
        Some(pb::Options { max_tokens: Some(max_tokens), max_per_domain: Some(0), ..Default::default() }.into());
    let start = pb::Start { task: task.into(), options, ..support::start(&format!("async runtime {seed}"), &[]) };
    let batches: Vec<_> =
        corpus::lists(seed, results).into_iter().map(|(engine, list)| load::batch(engine, list)).collect();
    let (time, reply) = milliseconds(client.aggregate(start, batches)).await;
    assert!(!reply.unwrap().results.is_empty());
    time
}

pub async fn large_beside_new() {
    let folder = tempfile::tempdir().unwrap();
    // The measured calls add pages of their own.
    let config = support::write_file(&folder, "config.toml", "limits.task_pages = 100_000");
    let server = Served::start(&[("SEARCH_AGGREGATOR_CONFIG", &config)]).await;
    let (client, mut seed) = (server.client(), 1_000);
    while client.task("large").await.size < PAGES {
        seed += 1;
        call(&client, "large", seed, 500, 0).await;
    }
    let (mut large, mut new) = (Vec::new(), Vec::new());
    for seed in 0..CALLS {
        large.push(call(&client, "large", seed, 50, 2_000).await);
        new.push(call(&client, &format!("new {seed}"), seed, 50, 2_000).await);
    }
    let (large, new) = (quantile(large, 0.5), quantile(new, 0.5));
    println!(
        "a call in a task of {PAGES} pages: {large:.2} ms, which is {:.2} × the {new:.2} ms in a new one",
        large / new
    );
}
