//! The layers that MCP puts around a reply: text blocks, a tool result, JSON-RPC and SSE.

use serde_json::Value;

use super::{Reader, Reading, bad_json, failure, layouts, shapes};
use crate::ground::json_text;

pub fn is_event_stream(text: &str) -> bool {
    ["event:", "data:", "id:", "retry:", ":"].iter().any(|field| text.starts_with(field))
}

/// Whether a list is a tool result's `content`, or the texts taken from it.
pub fn are_blocks(items: &[Value]) -> bool {
    let is_url = |text: &str| {
        text.starts_with("http") || text.contains('.') && !text.contains([' ', '\n', '{']) || text.starts_with('/')
    };
    let is_block = |item: &Value| match item {
        Value::String(text) => !is_url(text),
        _ => item["type"].is_string() && item.get("url").is_none(),
    };
    let is_text = |item: &Value| item.is_string() || item["type"] == "text" && item["text"].is_string();
    items.iter().all(is_block) && items.iter().any(is_text)
}

fn text_of(block: &Value) -> Option<&str> {
    block.as_str().or_else(|| block["text"].as_str())
}

impl Reader<'_> {
    /// `None` if the object is none of MCP's layers.
    pub(super) fn envelope(self, value: &Value) -> Option<Reading> {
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

    pub(super) fn blocks(self, blocks: &[Value]) -> Reading {
        self.joined(blocks.iter().filter_map(text_of).map(|text| self.text(text)))
    }

    /// Reads the event that answers the call; those before it are notifications.
    pub(super) fn event_stream(self, body: &str) -> Reading {
        let mut data = String::new();
        for line in body.lines().chain([""]) {
            if let Some(more) = line.strip_prefix("data:") {
                data.push_str(more);
            } else if line.is_empty() && !data.trim().is_empty() {
                let message: Value =
                    serde_json::from_str(&json_text::checked(&data, self.limits)?).map_err(|error| bad_json(&error))?;
                if message.get("result").is_some() || shapes::reported_failure(&message).is_some() {
                    return self.value(&message);
                }
                data.clear();
            }
        }
        failure("the reply is cut off: the event stream ends before its result")
    }
}
