//! Inspecting and clearing a tenant's part of the cache.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheRequest {
    /// What to do before reporting.
    #[schemars(extend("default" = "stats"))]
    pub action: CacheAction,
    /// Keys in one reply, at most 1000.
    #[schemars(extend("default" = 100))]
    pub page_size: u32,
    /// The nextPageToken of the reply before.
    pub page_token: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheAction {
    #[default]
    Stats,
    ClearExpired,
    ClearAll,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CacheReply {
    /// Live entries, after any clearing.
    pub size: u32,
    /// A page of them, each as query::engines, then ::scope if it has one.
    pub keys: Vec<String>,
    /// Empty on the last page.
    pub next_page_token: String,
    pub removed: u32,
    pub hits: u32,
    pub misses: u32,
    pub bytes: u32,
    /// The shared store could not be reached, so the figures are one replica's.
    pub local_only: bool,
}
