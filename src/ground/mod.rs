//! Links, words and the plain types that every other floor speaks in.

mod engine;
mod error;
mod hashing;
pub mod headline;
pub mod json_text;
mod limits;
pub mod link;
mod memory;
mod quotas;
mod result;
pub mod sentences;
mod shared_text;
mod tenant;
pub mod terms;
pub mod text;
pub mod tokens;
pub mod words;

pub use engine::Engine;
pub use error::{Error, Limit, Result};
pub use hashing::{fingerprint, hash};
pub use limits::{Limits, seconds};
pub use memory::{Allowance, Charge, Memory};
pub use quotas::{Quota, Quotas};
pub use result::SearchResult;
pub use shared_text::Text;
pub use tenant::Tenant;

/// A count as it goes on the wire.
pub fn count32(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
