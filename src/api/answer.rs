//! The merged answer.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::values::{Seconds, plain_number, rfc_3339};
use crate::ground::{Engine, Text};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Answer {
    /// Best first.
    pub results: Vec<MergedResult>,
    pub stats: Stats,
    pub engines: Vec<EngineStatus>,
    /// With `explain`, each removed result.
    pub dropped: Vec<Dropped>,
}

impl Answer {
    /// Whether any engine has a list in the answer, even an empty one.
    pub fn any_delivered(&self) -> bool {
        !self.stats.engine_counts.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MergedResult {
    /// The link to open or cite.
    pub url: Text,
    pub title: Text,
    pub snippet: Text,
    pub content: Text,
    /// RFC 3339, or null.
    #[serde(serialize_with = "rfc_3339")]
    #[schemars(with = "Option<String>")]
    pub published_at: Option<jiff::Timestamp>,
    pub metadata: BTreeMap<String, String>,
    pub canonical_url: Text,
    pub domain: Text,
    pub score: f64,
    /// Some text was shortened.
    pub truncated: bool,
    /// Every copy of this page.
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Source {
    pub engine: Text,
    pub rank: u32,
    pub url: Text,
    /// The rule that merged this copy; empty for the one whose link is shown.
    pub rule: Text,
}

/// totalOriginal is the results returned plus the six counts from duplicates to overBudget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub total_original: u32,
    pub total_after_dedup: u32,
    /// A percentage.
    #[serde(serialize_with = "plain_number")]
    pub dedup_rate: f64,
    #[serde(serialize_with = "in_engine_order")]
    #[schemars(with = "BTreeMap<String, u32>")]
    pub engine_counts: Vec<(Engine, u32)>,
    pub duplicates: u32,
    pub similar: u32,
    pub capped: u32,
    pub filtered: u32,
    pub invalid: u32,
    pub over_budget: u32,
}

impl Stats {
    /// The number of results removed under each of the six causes.
    pub fn removed(&self) -> [(DropReason, u32); 6] {
        [
            (DropReason::Duplicate, self.duplicates),
            (DropReason::Similar, self.similar),
            (DropReason::Capped, self.capped),
            (DropReason::Filtered, self.filtered),
            (DropReason::Invalid, self.invalid),
            (DropReason::OverBudget, self.over_budget),
        ]
    }
}

fn in_engine_order<S: Serializer>(counts: &[(Engine, u32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(engine, count)| (engine, count)))
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EngineStatus {
    pub engine: Engine,
    pub state: EngineState,
    pub count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Seconds since a cached list was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EngineState {
    Received,
    Cached,
    Failed,
    Missing,
}

impl EngineState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Received => "received",
            Self::Cached => "cached",
            Self::Failed => "failed",
            Self::Missing => "missing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dropped {
    pub url: Text,
    pub engine: Text,
    pub reason: DropReason,
    /// The result that stands for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_url: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    Duplicate,
    Similar,
    Capped,
    Filtered,
    Invalid,
    OverBudget,
}

impl DropReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Duplicate => "duplicate",
            Self::Similar => "similar",
            Self::Capped => "capped",
            Self::Filtered => "filtered",
            Self::Invalid => "invalid",
            Self::OverBudget => "over_budget",
        }
    }
}
