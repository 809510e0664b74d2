//! The layers that MCP puts around a reply: text blocks, a tool result, JSON-RPC and SSE.

use serde_json::Value;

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

pub fn text_of(block: &Value) -> Option<&str> {
    block.as_str().or_else(|| block["text"].as_str())
}
