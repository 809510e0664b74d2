//! What outlives a call, and what lies outside the process.

pub mod cache;
pub mod metrics;
pub mod store;
