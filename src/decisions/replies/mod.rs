//! Reads an engine's untouched reply, recognising it by its shape.
//!
//! A reply is results, an empty list or a failure. Whatever is in doubt is a failure: that costs
//! one more search, where a false empty list would be cached.

mod dates;
mod envelope;
mod item;
mod layouts;
mod shapes;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::ground::{Engine, Error, Limits, SearchResult, json_text, text};

/// A tool result in a JSON-RPC response in an SSE body is the deepest that servers go.
const MAX_DEPTH: usize = 8;
/// The fields of a `SearchResult`, under both names that proto JSON allows.
const RESULT_FIELDS: [&str; 7] = ["url", "title", "snippet", "content", "published_at", "publishedAt", "metadata"];

#[derive(Debug, PartialEq)]
pub enum ReadError {
    /// The engine failed, or its reply makes no sense.
    Failure(String),
    /// The reply is past a limit.
    Refused(Error),
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

pub type Reading = Result<Vec<SearchResult>, ReadError>;

/// One `[[replies]]` section of the configuration.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format {}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    formats: &'a [Format],
    limits: &'a Limits,
    /// What "2 days ago" counts from.
    now: jiff::Timestamp,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(limits: &'a Limits, now: jiff::Timestamp) -> Self {
        Self { formats: &[], limits, now, depth: 0 }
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
        let read = if items.iter().any(is_foreign) { Self::items_with_urls } else { Self::items };
        wrapped_failure(items).unwrap_or_else(|| read(self, items, &shapes::PLAIN))
    }

    pub fn value(self, value: &Value) -> Reading {
        let inner = self.deeper()?;
        match value {
            Value::String(text) => inner.text(text),
            Value::Array(items) if envelope::are_blocks(items) => inner.blocks(items),
            Value::Array(items) => {
                wrapped_failure(items).unwrap_or_else(|| inner.items_with_urls(items, &shapes::PLAIN))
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
            self.json(text).or_else(|unread| self.labelled_after_cards(text).unwrap_or(Err(unread)))
        } else if envelope::is_event_stream(text) {
            self.event_stream(text)
        } else {
            self.layout(text)
        }
    }

    /// One JSON value, or several as a client gets by joining a tool result's blocks.
    fn json(self, text: &str) -> Reading {
        let text = json_text::checked(text, self.limits)?;
        self.joined(serde_json::Deserializer::from_str(&text).into_iter().map(|value| match value {
            Ok(value) => self.value(&value),
            Err(error) => Err(bad_json(&error)),
        }))
    }

    fn joined(self, parts: impl Iterator<Item = Reading>) -> Reading {
        let mut results = Vec::new();
        for part in parts {
            results.extend(part?);
            self.limits.results_per_engine().check(results.len())?;
        }
        Ok(results)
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

fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{FEFF}').trim()
}

fn failure(cause: &str) -> Reading {
    Err(ReadError::Failure(short_cause(cause)))
}

fn bad_json(error: &serde_json::Error) -> ReadError {
    ReadError::Failure(format!("the reply is {}: {error}", if error.is_eof() { "cut off" } else { "not valid JSON" }))
}

/// A failure's text on one line, short enough to keep and to show.
pub fn short_cause(cause: &str) -> String {
    let words: Vec<_> = text::first_chars(cause.trim(), 500).split_whitespace().collect();
    if words.is_empty() { "the engine failed".into() } else { words.join(" ") }
}
