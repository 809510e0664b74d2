//! Where each engine's JSON keeps its results, and how it reports a failure.

use serde_json::Value;

use super::{Reader, Reading, failure, item::Fields};
use crate::ground::text;

/// One kind of reply. To read another engine, add a row to `SHAPES`.
struct Shape {
    /// JSON pointers that must all be present, each with `=text` if its value matters.
    marks: &'static [&'static str],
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

const USUAL: Fields = Fields {
    snippet: &["highlights", "summary", "snippet", "snippets", "description", "content", "body", "answer"],
    content: &["text", "raw_content", "rawContent", "extra_snippets"],
    tidy: true,
    ..PLAIN
};

const BRAVE_WEB: Fields = Fields { highlighted: true, ..USUAL };
const BOCHA: Fields = Fields { date: &["datePublished", "dateLastCrawled"], ..USUAL };
const METASO: Fields = Fields { url: &["link", "url", "imageUrl"], ..USUAL };
const GITHUB: Fields =
    Fields { snippet: &["description"], content: &["body"], date: &["updated_at", "created_at"], ..USUAL };

const fn shape(
    marks: &'static [&'static str],
    lists: &'static [&'static str],
    omits_empty_list: bool,
    fields: &'static Fields,
) -> Shape {
    Shape { marks, lists, omits_empty_list, fields }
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

impl Shape {
    /// The results, or `None` if the body is not of this shape.
    fn items<'v>(&self, body: &'v Value) -> Option<&'v [Value]> {
        let has_mark = |mark: &&str| match mark.split_once('=') {
            Some((pointer, wanted)) => body.pointer(pointer).and_then(scalar).is_some_and(|value| value == wanted),
            None => body.pointer(mark).is_some(),
        };
        self.marks.iter().all(has_mark).then_some(())?;
        let lists = || self.lists.iter().filter_map(|pointer| body.pointer(pointer)?.as_array()).map(Vec::as_slice);
        lists().find(|items| !items.is_empty()).or_else(|| lists().next()).or(self.omits_empty_list.then_some(&[]))
    }
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Number(number) => number.as_u64() != Some(0),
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

impl Reader<'_> {
    pub(super) fn body(self, body: &Value) -> Reading {
        let found = SHAPES.iter().find_map(|shape| Some((shape.items(body)?, shape.fields)));
        // Results count even beside an error, which then concerns only a part of the search.
        if let Some((items, fields)) = found.filter(|(items, _)| !items.is_empty()) {
            return self.items_with_urls(items, fields);
        }
        if let Some(cause) = reported_failure(body) {
            return failure(&cause);
        }
        if USUAL.url_of(body).is_some()
            && ["title", "name", "data", "question"].iter().any(|key| body.get(key).is_some())
        {
            return self.single_result(body);
        }
        // Exa's code context, and Perplexity's structured content, hold text in place of a list.
        if let Some(text) = body["requestId"].as_str().and(body["response"].as_str()).or(body["results"].as_str()) {
            return self.text(text);
        }
        if let Some(messages) = body["messages"].as_array().filter(|_| body.get("log_id").is_some()) {
            return self.bocha_messages(messages);
        }
        if found.is_some() || body["error"].is_string() && is_set(&body["error"]) {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = body.as_object().into_iter().flatten().take(8).map(|(key, _)| text::excerpt(key)).collect();
        failure(
            body["message"]
                .as_str()
                .unwrap_or(&format!("the reply has an unknown shape, with the keys [{}]", keys.join(", "))),
        )
    }

    /// Brave's MCP server sends each result as a block of its own, and highlights only web ones.
    fn single_result(self, item: &Value) -> Reading {
        let is_web = item.get("description").is_some()
            && !["age", "page_age", "mutated_by_goggles"].iter().any(|key| item.get(key).is_some());
        self.items(std::slice::from_ref(item), if is_web { &BRAVE_WEB } else { &USUAL })
    }

    fn bocha_messages(self, messages: &[Value]) -> Reading {
        let pages = messages.iter().filter(|message| message["content_type"] == "webpage");
        self.joined(pages.map(|message| {
            let content = &message["content"];
            let text = crate::ground::json_text::checked(content.as_str().unwrap_or_default(), self.limits)?;
            let parsed = if content.is_string() {
                &serde_json::from_str(&text).map_err(|error| super::bad_json(&error))?
            } else {
                content
            };
            match parsed["value"].as_array() {
                Some(items) => self.items_with_urls(items, &BOCHA),
                None => self.value(parsed),
            }
        }))
    }
}
