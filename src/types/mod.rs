//! The plain types that every other module speaks in.

mod engine;
mod error;
pub mod json_text;
mod limits;
mod memory;
pub mod text;

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

pub use engine::Engine;
pub use error::{Error, Limit, Result};
pub use limits::{Limits, seconds};
pub use memory::{Charge, Memory};

/// A result as an engine gave it. Absent text is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchResult {
    pub url: String,
    pub title: String,
    pub snippet: String,
    pub content: String,
    pub published_at: Option<jiff::Timestamp>,
    pub metadata: BTreeMap<String, String>,
}

impl SearchResult {
    /// The memory that this result owns.
    pub fn heap_bytes(&self) -> usize {
        [&self.url, &self.title, &self.snippet, &self.content].iter().map(|text| text.capacity()).sum::<usize>()
            + self.metadata_bytes()
    }

    pub fn metadata_bytes(&self) -> usize {
        // A B-tree's first node has room for eleven pairs, however few it holds.
        const MAP_NODE: usize = 640;
        const MAP_PAIR: usize = 128;
        let pairs = self.metadata.iter().map(|(key, value)| MAP_PAIR + key.len() + value.len());
        if self.metadata.is_empty() { 0 } else { MAP_NODE + pairs.sum::<usize>() }
    }
}

/// The trust boundary: callers share lists only within one tenant. The default is the tenant of a
/// server without tokens, whose empty name no token file can give.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant(Arc<str>);

impl Tenant {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

/// Hashes alike throughout one process, with a seed that callers cannot know.
pub fn hash(value: impl std::hash::Hash) -> u64 {
    static STATE: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    STATE.hash_one(value)
}

/// A count as it goes on the wire.
pub fn count32(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
