//! What outlives a call, and what lies outside the process.

pub mod cache;
pub mod claims;
pub mod engines;
mod expiring;
pub mod metrics;
pub mod rate;
pub mod rests;
pub mod scoreboard;
pub mod searches;
pub mod store;
pub mod tasks;
