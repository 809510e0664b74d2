//! Learned weights, and answers for a model, through the server and the command line.

use prost::Message;
use serde_json::json;

use crate::support::*;

fn good_and_bad() -> [pb::Batch; 2] {
    [
        pages("Exa", &[("x.org", "Soup", "Leeks and potatoes")]),
        pages("Brave", &[("a.org", "Green tea", "Brew it cool"), ("b.org", "Tea leaves", "Brew them twice")]),
    ]
}

fn budgeted(max_tokens: u32) -> pb::Start {
    with_options(pb::Options { max_tokens: Some(max_tokens), ..Default::default() })
}

#[tokio::test]
async fn only_a_learned_call_that_delivers_and_merges_two_lists_teaches_its_own_tenant() {
    let folder = tempfile::tempdir().unwrap();
    let server = serve(&format!("server.token_file = '{}'", write_file(&folder, "tokens", "a one\nb two"))).await;
    let (client, other) = (server.client().with_token("one"), server.client().with_token("two"));
    let learned = |query| {
        let options = pb::Options { ranking: pb::Ranking::Learned.into(), ..Default::default() };
        pb::Start { options: Some(options.into()), ..start(query, &[]) }
    };
    client.aggregate(start("tea", &[]), good_and_bad()).await.unwrap();
    client.aggregate(learned("tea"), []).await.unwrap();
    client.aggregate(learned("green tea"), good_and_bad().into_iter().take(1)).await.unwrap();
    assert_eq!(client.engine("Exa").await.weight, 1.0);

    client.aggregate(learned("tea"), good_and_bad()).await.unwrap();
    assert!(client.engine("Exa").await.weight < 1.0 && client.engine("Brave").await.weight > 1.0);
    // With no text to judge by, what was learned decides.
    let bare = || [list("Exa", &["https://x.org"]), list("Brave", &["https://a.org"])];
    assert_eq!(urls(&client.aggregate(learned("q"), bare()).await.unwrap().results)[0], "https://a.org");
    assert_eq!(urls(&other.aggregate(learned("q"), bare()).await.unwrap().results)[0], "https://x.org");
}

#[tokio::test]
async fn grpc_and_the_command_line_give_one_text() {
    let expected = "[1] Tea\nhttps://a.org · 2025-03-04\nBrew it cool.\n\nNo answer from: Metaso (timed out)";
    let mut batch = pages("Exa", &[("a.org", "Tea", "Brew it cool.")]);
    batch.results[0].published_at = Some(prost_types::Timestamp { seconds: 1_741_046_400, nanos: 0 });
    let server = serve("").await;
    let reply = server.client().aggregate(budgeted(200), [batch, failure("Metaso", "timed\nout")]).await.unwrap();
    assert_eq!(
        (&*reply.text, reply.results[0].citation, &reply.results[0].passages[..]),
        (expected, 1, &["Brew it cool.".to_owned()][..])
    );

    let exa = json!([{ "url": "a.org", "title": "Tea", "snippet": "Brew it cool.", "published_at": "2025-03-04" }]);
    let request = json!({ "query": "q", "engine_results": { "Exa": exa, "Metaso": { "error": "timed out" } } });
    assert_eq!(run(&["aggregate", "--text"], request.to_string()).await.stdout, format!("{expected}\n"));
}

#[tokio::test]
async fn closing_lines_take_at_most_a_tenth_and_a_tiny_budget_is_bad_input() {
    let server = serve("").await;
    let failures = (0..40).map(|at| failure(&format!("engine{at}"), &"long cause ".repeat(40)));
    let reply = server.client().aggregate(budgeted(100), failures.chain([list("Exa", &["a.org"])])).await.unwrap();
    assert_eq!(reply.text, "[1] a.org\nhttps://a.org\n\nNo answer from: 40 in all");
    assert_refused(server.client().aggregate(budgeted(99), []).await, "INVALID_FIELD", "max_tokens");
}

#[tokio::test]
async fn an_answer_with_text_still_fits_a_reply() {
    let server = serve("limits.reply_bytes = 20_000").await;
    let mut batch = list_of("Exa", 100);
    for (at, page) in batch.results.iter_mut().enumerate() {
        page.content = Some((0..30).map(|line| format!("Page {at} says thing {line}. ")).collect());
    }
    let options = pb::Options { max_tokens: Some(1_000_000), explain: true, ..Default::default() };
    let reply = server.client().aggregate(with_options(options), [batch]).await.unwrap();
    assert!(reply.encoded_len() <= 20_000 && !reply.results[0].passages.is_empty());
}

#[tokio::test]
async fn a_domain_in_stray_quotes_is_refused() {
    let server = serve("").await;
    for domain in ["\"a.org\"", "'a.org'", "“a.org”", "[a.org", "a.org;b.org"] {
        let options = pb::Options { include_domains: vec![domain.into()], ..Default::default() };
        assert_refused(server.client().aggregate(with_options(options), []).await, "INVALID_FIELD", "include_domains");
    }
}
