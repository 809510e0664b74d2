//! Turns one item of an engine's JSON list into a result.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::{
    context::Context,
    dates,
    json::scalar,
    outcome::{Reading, failure},
};
use crate::ground::{SearchResult, text::first_chars};

/// The length of the snippet taken from a result that has only its full text.
const LEAD_CHARS: usize = 400;

/// For each field, the keys that may hold it. The first with any text counts.
pub struct Fields {
    pub url: &'static [&'static str],
    pub title: &'static [&'static str],
    pub snippet: &'static [&'static str],
    pub content: &'static [&'static str],
    pub date: &'static [&'static str],
    /// The snippet carries highlighting and entities.
    pub highlighted: bool,
    /// The text is an engine's, to be trimmed, rather than a caller's, to be left alone.
    pub tidy: bool,
}

impl Fields {
    pub fn url_of(&self, item: &Value) -> Option<String> {
        item.as_str().map(str::to_owned).or_else(|| github_page(item)).or_else(|| first_text(item, self.url))
    }
}

fn first_text(item: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| text_of(item.get(key)?))
}

/// A text, or a list of passages as one text.
fn text_of(value: &Value) -> Option<String> {
    let text = match value {
        Value::Array(parts) => parts.iter().filter_map(Value::as_str).map(str::trim).collect::<Vec<_>>().join("\n"),
        _ => scalar(value)?,
    };
    (!text.is_empty()).then_some(text)
}

impl Context<'_> {
    pub(super) fn items(self, items: &[Value], fields: &Fields) -> Reading {
        self.limits.results_per_engine().check(items.len())?;
        Ok(items.iter().map(|item| self.item(item, fields)).collect())
    }

    /// A list in which nothing has a URL is not a list of results.
    pub(super) fn items_with_urls(self, items: &[Value], fields: &Fields) -> Reading {
        let results = self.items(items, fields)?;
        let has_url = |(item, result): (&Value, &SearchResult)| {
            if item.is_string() { result.url.starts_with("http") } else { !result.url.is_empty() }
        };
        if items.is_empty() || items.iter().zip(&results).any(has_url) {
            Ok(results)
        } else {
            failure("the reply has an unknown shape: no item of its list has a URL")
        }
    }

    fn item(self, item: &Value, fields: &Fields) -> SearchResult {
        let text = |keys| first_text(item, keys).unwrap_or_default();
        let pointed = |pointers: &[&str]| pointers.iter().find_map(|pointer| text_of(item.pointer(pointer)?));
        let mut result = SearchResult {
            url: fields.url_of(item).unwrap_or_default(),
            title: github_file(item)
                .map_or_else(|| text(fields.title), |(repository, path)| format!("{repository}/{path}")),
            snippet: first_text(item, fields.snippet).or_else(|| github_fragments(item)).unwrap_or_default(),
            content: text(fields.content),
            published_at: fields.date.iter().find_map(|key| dates::of_field(key, item.get(key)?, self.now)),
            metadata: item["metadata"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(key, value)| Some((key.clone(), scalar(value)?)))
                .collect(),
        };
        if result.published_at.is_none() {
            let ambiguity = fields.date.iter().find_map(|key| dates::ambiguity(item.get(key)?));
            result.metadata.extend(ambiguity.map(|cause| ("date_not_read".into(), cause)));
        }
        // Brave's items keep their markup when a caller lifts them out of the reply.
        let is_brave_web = item["type"] == "search_result"
            || !fields.tidy && item.get("extra_snippets").is_some() && item.get("age").is_none();
        if fields.highlighted || is_brave_web {
            result.snippet = without_highlighting(&result.snippet);
        }
        if !fields.tidy {
            return result;
        }
        // Brave's discussions keep their text one level down.
        for (field, pointer) in [(&mut result.title, "/data/title"), (&mut result.snippet, "/data/question")] {
            if field.is_empty() {
                *field = pointed(&[pointer]).unwrap_or_default();
            }
        }
        let author = pointed(&["/author", "/authors", "/owner/login", "/user/login"]);
        result.metadata.extend(author.map(|names| ("author".into(), names.replace('\n', ", "))));
        result.metadata.extend(pointed(&["/siteName", "/profile/name", "/source"]).map(|site| ("site".into(), site)));
        tidied(result)
    }
}

/// Trims an engine's text, and gives a result that has only content a snippet from it.
pub fn tidied(mut result: SearchResult) -> SearchResult {
    for text in [&mut result.title, &mut result.snippet, &mut result.content] {
        if text.trim().len() < text.len() {
            *text = text.trim().to_owned();
        }
    }
    if result.snippet.is_empty() {
        result.snippet = first_chars(&result.content, LEAD_CHARS).to_owned();
        if result.snippet.len() == result.content.len() {
            result.content = String::new();
        }
    }
    result
}

/// Removes only the highlighting tags, and before decoding, so that `Vec&lt;T&gt;` survives.
pub fn without_highlighting(text: &str) -> String {
    html_escape::decode_html_entities(&text.replace("<strong>", "").replace("</strong>", "")).into_owned()
}

/// The repository and path of a GitHub code result.
fn github_file(item: &Value) -> Option<(&str, &str)> {
    let repository = item.get("repository").filter(|_| item.get("title").is_none())?;
    Some((repository.as_str().or(repository["full_name"].as_str())?, item["path"].as_str()?))
}

fn github_fragments(item: &Value) -> Option<String> {
    let fragments: Vec<_> =
        item["text_matches"].as_array()?.iter().filter_map(|found| found["fragment"].as_str()).collect();
    Some(fragments.join("\n…\n"))
}

/// The page of a GitHub item that comes with only an API address, or with none.
fn github_page(item: &Value) -> Option<String> {
    const IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'?').add(b'%');
    let given = ["html_url", "url", "link", "href"].iter().find_map(|key| item[key].as_str());
    if given.is_some_and(|url| !url.starts_with("https://api.github.com/")) {
        return None;
    }
    if let Some((repository, path)) = github_file(item) {
        let api_urls = [&item["text_matches"][0]["object_url"], &item["url"]];
        let commit =
            api_urls.iter().find_map(|url| url.as_str()?.split_once("?ref=")).map_or("HEAD", |(_, commit)| commit);
        return Some(format!("https://github.com/{repository}/blob/{commit}/{}", utf8_percent_encode(path, IN_PATH)));
    }
    let is_githubs =
        |path: &&str| item.get("full_name").is_some() || matches!(path.split('/').nth(2), Some("issues" | "pulls"));
    let path = match given {
        Some(api_url) => api_url.strip_prefix("https://api.github.com/repos/").filter(is_githubs)?,
        None => item["full_name"].as_str().filter(|name| name.contains('/') && !name.contains(' '))?,
    };
    Some(format!("https://github.com/{}", path.replace("/pulls/", "/pull/")))
}
