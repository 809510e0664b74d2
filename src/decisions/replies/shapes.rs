//! Where each engine's JSON keeps its results, and how it reports a failure.

use serde_json::Value;

use super::{
    item::Fields,
    json::{is_set, scalar},
};

/// One kind of reply. To read another engine, add a row to `SHAPES`.
struct Shape {
    /// JSON pointers that must all be present, each with `=text` if its value matters.
    signs: &'static [&'static str],
    /// The first of these lists that has items is the answer.
    lists: &'static [&'static str],
    /// Whether the engine leaves the list out when it has no results.
    omits_empty_list: bool,
    fields: &'static Fields,
}

/// A caller's own list, read as gRPC's `results` are, with the usual other names for each field.
pub const PLAIN: Fields = Fields {
    url: &["html_url", "url", "link", "href"],
    title: &["full_name", "title", "name"],
    snippet: &["snippet", "highlights", "summary", "description", "body"],
    content: &["content", "text", "raw_content"],
    date: &[
        "published_at",
        "publishedAt",
        "publishedDate",
        "published_date",
        "datePublished",
        "page_age",
        "date",
        "age",
        "updated_at",
    ],
    highlighted: false,
    tidy: false,
};

pub const USUAL: Fields = Fields {
    snippet: &["highlights", "summary", "snippet", "snippets", "description", "content", "body", "answer"],
    content: &["text", "raw_content", "rawContent", "extra_snippets"],
    tidy: true,
    ..PLAIN
};

pub const BRAVE_WEB: Fields = Fields { highlighted: true, ..USUAL };
pub const BOCHA: Fields = Fields { date: &["datePublished", "dateLastCrawled"], ..USUAL };
const METASO: Fields = Fields { url: &["link", "url", "imageUrl"], ..USUAL };
const GITHUB: Fields =
    Fields { snippet: &["description"], content: &["body"], date: &["updated_at", "created_at"], ..USUAL };

const fn shape(
    signs: &'static [&'static str],
    lists: &'static [&'static str],
    omits_empty_list: bool,
    fields: &'static Fields,
) -> Shape {
    Shape { signs, lists, omits_empty_list, fields }
}

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    // Brave: web, the side lists alone, and LLM context.
    shape(&["/web/results/0"], &["/web/results"], false, &BRAVE_WEB),
    shape(&["/type=search", "/query"], &["/news/results", "/videos/results", "/discussions/results", "/faq/results", "/locations/results", "/infobox/results"], true, &USUAL),
    shape(&["/grounding"], &["/grounding/generic"], false, &USUAL),
    // Bocha: whole, and without its envelope.
    shape(&["/data/_type=SearchResponse"], &["/data/webPages/value"], true, &BOCHA),
    shape(&["/log_id", "/data/queryContext"], &["/data/webPages/value"], true, &BOCHA),
    shape(&[], &["/data/webPages/value", "/webPages/value"], false, &BOCHA),
    // Metaso, whose list is named for the scope.
    shape(&["/searchParameters", "/total=0"], METASO_LISTS, true, &METASO),
    shape(&["/searchParameters/scope"], METASO_LISTS, false, &METASO),
    shape(&[], &["/webpages", "/scholars"], false, &METASO),
    // GitHub.
    shape(&["/total_count"], &["/items"], false, &GITHUB),
    shape(&["/total_count=0"], &[], true, &GITHUB),
    // Serper.
    shape(&["/searchParameters"], &["/organic", "/news", "/videos", "/images"], false, &USUAL),
    // SerpApi.
    shape(&["/search_metadata/status=Success"], SERPAPI_LISTS, true, &USUAL),
    shape(&[], SERPAPI_LISTS, false, &USUAL),
    // Google Custom Search.
    shape(&["/kind=customsearch#search"], &["/items"], true, &USUAL),
    // Exa.
    shape(&["/requestId", "/resolvedSearchType"], &["/results"], true, &USUAL),
    // Brave news, Tavily, SearXNG, Perplexity, and any other list with a usual name.
    shape(&[], &["/results", "/items", "/organic"], false, &USUAL),
];

const METASO_LISTS: &[&str] = &["/webpages", "/scholars", "/papers", "/documents", "/videos", "/podcasts", "/images"];
const SERPAPI_LISTS: &[&str] =
    &["/organic_results", "/news_results", "/video_results", "/images_results", "/shopping_results"];

/// The list of the first shape that fits, and the names of its items' fields.
pub fn find(body: &Value) -> Option<(&[Value], &'static Fields)> {
    SHAPES.iter().find_map(|shape| Some((shape.items(body)?, shape.fields)))
}

impl Shape {
    /// The results, or `None` if the body is not of this shape.
    fn items<'v>(&self, body: &'v Value) -> Option<&'v [Value]> {
        let has_sign = |sign: &&str| match sign.split_once('=') {
            Some((pointer, wanted)) => body.pointer(pointer).and_then(scalar).is_some_and(|value| value == wanted),
            None => body.pointer(sign).is_some(),
        };
        self.signs.iter().all(has_sign).then_some(())?;
        let lists = || self.lists.iter().filter_map(|pointer| body.pointer(pointer)?.as_array()).map(Vec::as_slice);
        lists().find(|items| !items.is_empty()).or_else(|| lists().next()).or(self.omits_empty_list.then_some(&[]))
    }
}

/// The failure that a body reports, whatever HTTP status it came with.
pub fn reported_failure(body: &Value) -> Option<String> {
    const CODES: [&str; 5] = ["/error/code", "/errCode", "/code", "/statusCode", "/tag"];
    const CAUSES: [&str; 10] = [
        "/error/detail",
        "/error/message",
        "/detail/error",
        "/error",
        "/errMsg",
        "/message",
        "/msg",
        "/detail",
        "/errors",
        "/unresponsive_engines",
    ];
    let first =
        |pointers: &[&str]| pointers.iter().filter_map(|pointer| body.pointer(pointer)).find(|value| is_set(value));
    let code = first(&CODES)
        .and_then(scalar)
        .filter(|code| !["0", "200", "ok", "success"].contains(&code.to_lowercase().as_str()));
    let status = body.pointer("/search_metadata/status").and_then(Value::as_str);
    let cause = first(&CAUSES).map(|cause| scalar(cause).unwrap_or_else(|| cause.to_string()));
    // SerpApi says "no results" in its `error`.
    if status == Some("Success") || cause.as_ref().is_some_and(|cause| cause.contains("hasn't returned any results")) {
        return None;
    }
    let is_flagged = first(&["/error", "/errors", "/detail", "/documentation_url", "/unresponsive_engines"]).is_some()
        || body["success"] == false
        || body["status"].as_u64() >= Some(400)
        || ["error", "fail", "failed"].iter().any(|word| body["status"] == *word);
    match (code, cause) {
        (Some(code), Some(cause)) => Some(format!("{cause} ({code})")),
        (Some(code), None) => Some(format!("error {code}")),
        (None, cause) if is_flagged => Some(cause.unwrap_or_default()),
        _ if body["incomplete_results"] == true => Some("the search timed out before it found anything".into()),
        _ => status.map(|status| format!("the search is not finished: {status}")),
    }
}
