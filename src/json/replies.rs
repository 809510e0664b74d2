//! The four replies. Their doc comments are the descriptions in MCP's output schemas.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{
    merge::{self, DropReason},
    service::{CacheReport, Detection, EngineStatus, Outcome},
    types::{Engine, count32},
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DetectReply {
    pub mode: String,
    pub mode_description: String,
    /// The engines that suit the query. Pass all of them on as `engines`.
    pub engines: Vec<String>,
    /// What to do next.
    instructions: String,
    pub matched_keywords: Vec<String>,
    /// news, docs or academic.
    pub freshness: &'static str,
    /// Seconds for which this query's lists are cached.
    #[serde(serialize_with = "plain_number")]
    pub ttl: f64,
    /// Engines that need no search.
    cached_engines: Vec<String>,
    /// Engines to search with now.
    engines_to_fetch: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AggregateReply {
    /// Best first.
    pub results: Vec<Page>,
    pub stats: Stats,
    pub engines: Vec<Status>,
    /// With `explain`, each removed result.
    pub dropped: Vec<Dropped>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct QuickReply {
    /// At most five, in the engine's order.
    results: Vec<Page>,
    count: u32,
    /// received or cached.
    state: &'static str,
    /// The engine's failure, if a cached list stands in for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CacheReply {
    /// Live entries, after any clearing.
    size: u32,
    /// A page of them, each as query::engines, then ::scope if it has one.
    keys: Vec<String>,
    /// Empty on the last page.
    next_page_token: String,
    removed: u32,
    hits: u32,
    misses: u32,
    bytes: u32,
    /// The shared store could not be reached, so the figures are one replica's.
    local_only: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    /// The link to open or cite.
    pub url: String,
    pub title: String,
    snippet: String,
    content: String,
    /// RFC 3339, or null.
    published_at: Option<String>,
    metadata: BTreeMap<String, String>,
    canonical_url: String,
    domain: String,
    pub score: f64,
    /// Some text was shortened.
    truncated: bool,
    /// Every copy of this page.
    pub sources: Vec<Source>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Source {
    pub engine: String,
    pub rank: u32,
    url: String,
    /// The rule that merged this copy; empty for the one whose link is shown.
    rule: String,
}

/// totalOriginal is the results returned plus the six counts from duplicates to overBudget.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub total_original: u32,
    total_after_dedup: u32,
    /// A percentage.
    #[serde(serialize_with = "plain_number")]
    pub dedup_rate: f64,
    #[serde(serialize_with = "in_order")]
    #[schemars(with = "BTreeMap<String, u32>")]
    engine_counts: Vec<(Engine, u32)>,
    pub duplicates: u32,
    pub similar: u32,
    pub capped: u32,
    pub filtered: u32,
    pub invalid: u32,
    pub over_budget: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    pub engine: String,
    /// received, cached, failed or missing.
    pub state: &'static str,
    pub count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Seconds since a cached list was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    age: Option<f64>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dropped {
    pub url: String,
    pub engine: String,
    /// duplicate, similar, capped, filtered, invalid or over_budget.
    pub reason: &'static str,
    /// The result that stands for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_url: Option<String>,
}

/// Writes 600 rather than 600.0, which a typed client could not read as an integer.
fn plain_number<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 { serializer.serialize_u64(*number as u64) } else { serializer.serialize_f64(*number) }
}

fn in_order<S: Serializer>(counts: &[(Engine, u32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(engine, count)| (engine.name(), count)))
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

impl From<Detection> for DetectReply {
    fn from(detection: Detection) -> Self {
        Self {
            mode: detection.mode,
            mode_description: detection.mode_description,
            engines: detection.engines,
            instructions: detection.instructions,
            matched_keywords: detection.matched_keywords,
            freshness: detection.freshness.name(),
            ttl: seconds(detection.ttl),
            cached_engines: detection.cached_engines,
            engines_to_fetch: detection.engines_to_fetch,
        }
    }
}

impl From<Outcome> for AggregateReply {
    fn from(Outcome { answer, engines, .. }: Outcome) -> Self {
        let dropped =
            |merge::Dropped { url, engine, reason, kept_url }| Dropped { url, engine, reason: reason.name(), kept_url };
        let status = |EngineStatus { engine, state, count, error, age }| Status {
            engine: engine.name().into(),
            state: state.name(),
            count,
            error,
            age: age.map(seconds),
        };
        Self {
            results: answer.results.into_iter().map(Page::from).collect(),
            stats: answer.stats.into(),
            engines: engines.into_iter().map(status).collect(),
            dropped: answer.dropped.into_iter().map(dropped).collect(),
        }
    }
}

impl From<Outcome> for QuickReply {
    fn from(of_one_engine: Outcome) -> Self {
        let AggregateReply { results, mut engines, .. } = of_one_engine.into();
        let (state, error) = engines.pop().map(|status| (status.state, status.error)).unwrap_or_default();
        Self { count: count32(results.len()), results, state, error }
    }
}

impl From<CacheReport> for CacheReply {
    fn from(
        CacheReport { size, keys, next_page_token, removed, hits, misses, bytes, local_only }: CacheReport,
    ) -> Self {
        Self { size, keys, next_page_token, removed, hits, misses, bytes, local_only }
    }
}

impl From<merge::MergedResult> for Page {
    fn from(result: merge::MergedResult) -> Self {
        Self {
            url: result.url,
            title: result.title,
            snippet: result.snippet,
            content: result.content,
            published_at: result.published_at.map(|time| time.to_string()),
            metadata: result.metadata,
            canonical_url: result.canonical_url,
            domain: result.domain,
            score: result.score,
            truncated: result.truncated,
            sources: result
                .sources
                .into_iter()
                .map(|merge::Source { engine, rank, url, rule }| Source { engine, rank, url, rule })
                .collect(),
        }
    }
}

impl From<merge::Stats> for Stats {
    fn from(stats: merge::Stats) -> Self {
        let [duplicates, similar, capped, filtered, invalid, over_budget] =
            DropReason::ALL.map(|reason| stats.removed(reason));
        let merge::Stats { total_original, total_after_dedup, dedup_rate, engine_counts, .. } = stats;
        Self {
            total_original,
            total_after_dedup,
            dedup_rate,
            engine_counts,
            duplicates,
            similar,
            capped,
            filtered,
            invalid,
            over_budget,
        }
    }
}
