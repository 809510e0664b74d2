//! `/search`, as SearXNG has it.

use serde_json::{Value, json};

use super::{
    request,
    stand_in::{SNIPPET, Searching},
};
use crate::support::*;

async fn search(searching: &Searching, parameters: &str) -> (u16, Value) {
    send_json(request("GET", searching.server.http, &format!("/search?format=json&{parameters}"))).await
}

#[tokio::test]
async fn the_first_page_has_every_result_and_later_ones_fetch_nothing() {
    let searching = Searching::start(&[]).await;
    let (status, later) = search(&searching, "q=tokio&pageno=2").await;
    assert_eq!((status, &later["results"], searching.asked().len()), (200, &json!([]), 0));

    let (_, reply) = search(&searching, "q=tokio&engines=google,brave,tavily&categories=images").await;
    let results = reply["results"].as_array().unwrap();
    assert_eq!((results.len(), &reply["number_of_results"], &reply["query"]), (15, &json!(15), &json!("tokio")));
    assert_eq!(
        ["url", "content", "engine", "engines", "positions", "category"].map(|name| results[0][name].clone()),
        [json!("https://site0.org/"), json!(SNIPPET), json!("brave"), json!(["brave"]), json!([1]), json!("general")]
    );
    assert_eq!(reply["unresponsive_engines"][0][0], "tavily");
    assert!(reply["unresponsive_engines"][0][1].as_str().unwrap().contains("500"), "{reply}");
}

#[tokio::test]
async fn language_safesearch_and_time_range_reach_the_engine() {
    let searching = Searching::start(&[]).await;
    search(&searching, "q=one&language=de-DE&safesearch=2&time_range=week&engines=bing").await;
    search(&searching, "q=异步运行时&language=en-US").await;
    search(&searching, "q=three&language=all&safesearch=None&time_range=&categories=&theme=simple").await;
    let asked = searching.asked();
    assert_eq!(
        [&asked[0]["search_lang"], &asked[0]["safesearch"], &asked[1]["search_lang"]],
        ["de", "strict", "zh-hans"]
    );
    let week_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24);
    assert!(asked[0]["freshness"].starts_with(&week_ago.strftime("%Y-%m-%d").to_string()), "{asked:?}");
    assert!(["search_lang", "safesearch", "freshness"].iter().all(|name| !asked[2].contains_key(*name)), "{asked:?}");
}

#[tokio::test]
async fn a_form_or_the_root_searches_too() {
    let searching = Searching::start(&[]).await;
    let form = |path| {
        let post = request("POST", searching.server.http, path);
        post.header("content-type", "application/x-www-form-urlencoded").body("q=a+b%26c&format=json&categories=news")
    };
    let at_root = request("GET", searching.server.http, "/?q=a+b%26c&format=json&categories=news");
    for call in [form("/search"), form("/"), at_root] {
        let (_, reply) = send_json(call).await;
        assert_eq!((&reply["query"], &reply["results"][0]["category"]), (&json!("a b&c"), &json!("news")));
    }
    assert_eq!(searching.asked().len(), 1);
}

#[tokio::test]
async fn a_bad_parameter_is_named_and_costs_no_search() {
    let searching = Searching::start(&[]).await;
    for bad in ["q=+", "format=html", "pageno=0", "safesearch=3", "time_range=hour", "timeout_limit=-1", "language=?"] {
        let (status, problem) = search(&searching, &format!("q=x&{bad}")).await;
        assert_eq!((status, problem["field"].as_str()), (400, bad.split('=').next()));
    }
    assert_eq!(searching.asked().len(), 0);
}
