//! Takes the layers off a reply one at a time, and hands what is inside to the part that reads it.

use serde_json::Value;

use super::{
    context::Context,
    envelope::{self, are_blocks, text_of},
    format::Format,
    json::is_set,
    layouts,
    outcome::{ReadError, Reading, bad_json, failure},
    shapes::{self, BOCHA, BRAVE_WEB, USUAL, reported_failure},
};
use crate::ground::{Engine, Limits, json_text, text};

/// A tool result in a JSON-RPC response in an SSE body is the deepest that servers go.
const MAX_DEPTH: usize = 8;
/// The fields of a `SearchResult`, under both names that proto JSON allows.
const RESULT_FIELDS: [&str; 7] = ["url", "title", "snippet", "content", "published_at", "publishedAt", "metadata"];

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    formats: &'a [Format],
    context: Context<'a>,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(limits: &'a Limits, now: jiff::Timestamp) -> Self {
        Self { formats: &[], context: Context { limits, now }, depth: 0 }
    }

    /// Tries the operator's own formats before the built-in ones.
    pub fn with_formats(self, formats: &'a [Format]) -> Self {
        Self { formats, ..self }
    }

    pub fn reply(self, engine: &Engine, raw: &str) -> Reading {
        // No text has no shape. Two MCP servers say "no results" so; from others it is a lost body.
        if matches!(trimmed(raw), "" | "\"\"") && !matches!(engine.base(), "brave" | "bocha") {
            return failure("the reply is empty");
        }
        self.text(raw)
    }

    /// A list as the caller's own results, in which an item with no URL is just one invalid result.
    /// Items with other fields come from an engine, which may keep its URLs where we do not look.
    pub fn list(self, items: &[Value]) -> Reading {
        if envelope::are_blocks(items) {
            return self.blocks(items);
        }
        let is_foreign = |item: &Value| match item {
            Value::Object(fields) => fields.keys().any(|name| !RESULT_FIELDS.contains(&name.as_str())),
            other => other.is_array(),
        };
        let read = if items.iter().any(is_foreign) { Context::items_with_urls } else { Context::items };
        wrapped_failure(items).unwrap_or_else(|| read(self.context, items, &shapes::PLAIN))
    }

    pub fn value(self, value: &Value) -> Reading {
        let inner = self.deeper()?;
        match value {
            Value::String(text) => inner.text(text),
            Value::Array(items) if envelope::are_blocks(items) => inner.blocks(items),
            Value::Array(items) => {
                wrapped_failure(items).unwrap_or_else(|| inner.context.items_with_urls(items, &shapes::PLAIN))
            }
            Value::Object(_) => inner.envelope(value).unwrap_or_else(|| inner.body(value)),
            _ => failure("the reply is not a search response"),
        }
    }

    fn text(self, text: &str) -> Reading {
        let text = trimmed(text);
        if text.is_empty() {
            Ok(Vec::new())
        } else if text.starts_with(['{', '[', '"']) {
            // Bocha's AI search can put a card of JSON before its labelled results.
            self.json(text).or_else(|unread| self.context.labelled_after_cards(text).unwrap_or(Err(unread)))
        } else if envelope::is_event_stream(text) {
            self.event_stream(text)
        } else {
            match layouts::after_preface(text) {
                Some(rest) => self.deeper()?.text(rest),
                None => self.context.layout(text),
            }
        }
    }

    /// One JSON value, or several as a client gets by joining a tool result's blocks.
    fn json(self, text: &str) -> Reading {
        let text = json_text::checked(text, self.context.limits)?;
        self.context.joined(serde_json::Deserializer::from_str(&text).into_iter().map(|value| match value {
            Ok(value) => self.value(&value),
            Err(error) => Err(bad_json(&error)),
        }))
    }

    fn deeper(self) -> Result<Self, ReadError> {
        if self.depth >= MAX_DEPTH {
            return Err(ReadError::Failure("the reply is nested too deeply".into()));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

/// Some tools give their error as a list of one.
fn wrapped_failure(items: &[Value]) -> Option<Reading> {
    let [only] = items else { return None };
    only.get("title").is_none().then(|| shapes::reported_failure(only))?.map(|cause| failure(&cause))
}

pub fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{FEFF}').trim()
}

impl Reader<'_> {
    /// `None` if the object is none of MCP's layers.
    fn envelope(self, value: &Value) -> Option<Reading> {
        if let Some(result) =
            value.get("result").filter(|result| value.get("jsonrpc").is_some() || result["content"].is_array())
        {
            return Some(self.value(result));
        }
        if are_blocks(std::slice::from_ref(value)) {
            return Some(self.text(text_of(value)?));
        }
        let blocks = value["content"].as_array()?;
        // The second spellings are those of the Python SDK's objects.
        let is_flagged = value["isError"] == true || value["is_error"] == true;
        let is_limited = ["_meta", "meta"].iter().any(|key| value[key]["ai.exa/rateLimited"] == true);
        let structured = ["structuredContent", "structured_content"]
            .iter()
            .map(|key| &value[key])
            .find(|content| content.is_object());
        let first_text = blocks.iter().find_map(text_of);
        Some(match (first_text, structured) {
            (Some(text), _) if is_flagged && layouts::says_empty(text) => Ok(Vec::new()),
            _ if is_flagged || is_limited => failure(first_text.unwrap_or_default()),
            (None, Some(structured)) => self.value(structured),
            (None, None) if !blocks.is_empty() => failure("the tool result has no text"),
            _ => self.blocks(blocks),
        })
    }

    fn blocks(self, blocks: &[Value]) -> Reading {
        self.context.joined(blocks.iter().filter_map(text_of).map(|text| self.text(text)))
    }

    /// Reads the event that answers the call; those before it are notifications.
    fn event_stream(self, body: &str) -> Reading {
        let mut data = String::new();
        for line in body.lines().chain([""]) {
            if let Some(more) = line.strip_prefix("data:") {
                data.push_str(more);
            } else if line.is_empty() && !data.trim().is_empty() {
                let message = self.context.parse_json(&data)?;
                if message.get("result").is_some() || shapes::reported_failure(&message).is_some() {
                    return self.value(&message);
                }
                data.clear();
            }
        }
        failure("the reply is cut off: the event stream ends before its result")
    }
}

impl Reader<'_> {
    fn body(self, body: &Value) -> Reading {
        let found = shapes::find(body);
        // Results count even beside an error, which then concerns only a part of the search.
        if let Some((items, fields)) = found.filter(|(items, _)| !items.is_empty()) {
            return self.context.items_with_urls(items, fields);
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
        self.context.items(std::slice::from_ref(item), if is_web { &BRAVE_WEB } else { &USUAL })
    }

    fn bocha_messages(self, messages: &[Value]) -> Reading {
        let pages = messages.iter().filter(|message| message["content_type"] == "webpage");
        self.context.joined(pages.map(|message| {
            let content = &message["content"];
            let text = json_text::checked(content.as_str().unwrap_or_default(), self.context.limits)?;
            let parsed = if content.is_string() {
                &serde_json::from_str(&text).map_err(|error| bad_json(&error))?
            } else {
                content
            };
            match parsed["value"].as_array() {
                Some(items) => self.context.items_with_urls(items, &BOCHA),
                None => self.value(parsed),
            }
        }))
    }
}
