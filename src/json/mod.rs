//! The JSON shapes that MCP and the command line share: snake_case in, camelCase out.

mod fields;
mod replies;
mod requests;

pub use replies::{AggregateReply, CacheReply, DetectReply, QuickReply};
pub use requests::{aggregate, cache_query, detect, quick};

pub type Object = serde_json::Map<String, serde_json::Value>;
