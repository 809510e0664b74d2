//! Bad input is refused by name, and costs nothing else.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use prost::Message;
use tower::ServiceExt;

use crate::support::{pb::aggregate_request::Part, *};

#[tokio::test]
async fn a_bad_start_is_refused_by_its_field() {
    let server = serve("").await;
    let (good, none) = (|| start("q", &[]), pb::Options::default);
    let cases = [
        ("query", start(" \t", &[])),
        ("engines", start("q", &[""])),
        ("engines", start("q", &["a\nb"])),
        ("freshness", pb::Start { freshness: 9, ..good() }),
        ("wait", pb::Start { wait: seconds(-1), ..good() }),
        ("ttl", pb::Start { ttl: Some(prost_types::Duration { seconds: 0, nanos: -1 }), ..good() }),
        ("max_age", pb::Start { max_age: seconds(i64::MIN), ..good() }),
        ("similarity_mode", with_options(pb::Options { similarity_mode: -1, ..none() })),
        ("similarity_threshold", with_options(pb::Options { similarity_threshold: Some(1.01), ..none() })),
        ("similarity_threshold", with_options(pb::Options { similarity_threshold: Some(f64::NAN), ..none() })),
        ("engine_weights", with_options(pb::Options { engine_weights: [("Exa".into(), -1.0)].into(), ..none() })),
        (
            "domain_weights",
            with_options(pb::Options { domain_weights: [("a.org".into(), f64::INFINITY)].into(), ..none() }),
        ),
        ("include_domains", with_options(pb::Options { include_domains: vec!["a b".into()], ..none() })),
    ];
    for (field, start) in cases {
        assert_refused(server.client().aggregate(start, []).await, "INVALID_FIELD", field);
    }
}

#[tokio::test]
async fn parts_out_of_order_are_refused_and_earlier_lists_stay_cached() {
    let server = serve("").await;
    let send = async |parts: Vec<Part>| {
        let stream = server.client().stream();
        parts.into_iter().for_each(|part| stream.send(part));
        stream.finish().await
    };
    let (opening, batch) = (|| start("q", &[]).into(), || list("Exa", &["a.org"]).into());
    assert_refused(send(vec![]).await, "OUT_OF_ORDER", "start");
    assert_refused(send(vec![batch()]).await, "OUT_OF_ORDER", "start");
    assert_refused(send(vec![opening(), opening()]).await, "OUT_OF_ORDER", "start");
    let twice = send(vec![opening(), batch(), list("EXA", &[]).into()]).await;
    assert!(twice.as_ref().unwrap_err().message().contains("`more`"));
    assert_refused(twice, "OUT_OF_ORDER", "batch");
    assert_refused(send(vec![opening(), list("", &[]).into()]).await, "INVALID_FIELD", "engine");
    assert_refused(
        send(vec![opening(), pb::Batch { raw: Some("[]".into()), ..failure("Exa", "x") }.into()]).await,
        "INVALID_FIELD",
        "batch",
    );
    assert_eq!(states(&server.client().look_up("q").await.engines), "Exa cached 1");
}

#[tokio::test]
async fn unary_calls_name_their_bad_fields() {
    let server = serve("").await;
    let client = server.client();
    assert_refused(client.detect("").await, "INVALID_FIELD", "query");
    assert_refused(
        client.detect_with(pb::DetectModeRequest { query: "q".into(), mode: "Z".into(), ..Default::default() }).await,
        "INVALID_FIELD",
        "mode",
    );
    assert_refused(client.quick("q", list("", &[])).await, "INVALID_FIELD", "engine");
    assert_refused(
        client.quick("q", pb::Batch { raw: Some("[]".into()), ..list("Exa", &["a.org"]) }).await,
        "INVALID_FIELD",
        "raw",
    );
    assert_refused(
        client.cache_with(pb::CacheInfoRequest { action: 7, ..Default::default() }).await,
        "INVALID_FIELD",
        "action",
    );
    assert_refused(
        client.cache_with(pb::CacheInfoRequest { page_token: "?".into(), ..Default::default() }).await,
        "INVALID_FIELD",
        "page_token",
    );
}

#[tokio::test]
async fn extreme_times_cost_no_result() {
    let server = serve("").await;
    let times = [(i64::MAX, 0), (i64::MIN, 0), (0, i32::MAX), (0, -1), (-62_135_596_800, 0)];
    let results = times.iter().zip(0..).map(|(&(seconds, nanos), at)| pb::SearchResult {
        published_at: Some(prost_types::Timestamp { seconds, nanos }),
        ..link(&format!("s{at}.org"))
    });
    let start = pb::Start { max_age: seconds(i64::MAX), ..start("q", &["Brave"]) };
    let reply = server
        .client()
        .with("grpc-timeout", "99999999H")
        .aggregate(start, [pb::Batch { results: results.collect(), ..list("Exa", &[]) }])
        .await;
    let dated: Vec<_> = reply.unwrap().results.iter().map(|page| page.published_at.is_some()).collect();
    assert_eq!(dated, [false, false, false, false, true]);
}

#[tokio::test]
async fn damaged_bytes_are_answered_and_never_an_internal_error() {
    let server = serve("").await;
    let channel = server.client().channel;
    let options = pb::Options {
        seen_urls: vec!["a.org".into()],
        engine_weights: [("Exa".into(), 2.0)].into(),
        ..Default::default()
    };
    let parts: [Part; 3] =
        [with_options(options).into(), list_of("Exa", 3).into(), raw("Brave", r#"[{"url": "b.org"}]"#).into()];
    let framed = parts.map(|part| pb::AggregateRequest { part: Some(part) }.encode_to_vec());
    let sound = framed.map(|message| [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()).concat();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..400 {
        let mut bytes = sound[..if rng.u8(..4) == 0 { rng.usize(1..sound.len()) } else { sound.len() }].to_vec();
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
        let request = http::Request::post("/search_aggregator.v1.SearchAggregatorService/Aggregate");
        let body = tonic::body::Body::new(Full::new(Bytes::from(bytes.clone())));
        let (head, body) = channel.clone().oneshot(request.body(body).unwrap()).await.unwrap().into_parts();
        let trailers = body.collect().await.unwrap().trailers().cloned().unwrap_or(head.headers);
        assert!(["0", "3", "8"].contains(&trailers["grpc-status"].to_str().unwrap()), "{trailers:?} for {bytes:?}");
    }
}
