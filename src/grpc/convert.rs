//! Between protobuf messages and the service's own types.

use std::time::Duration;

use super::pb;
use crate::{
    merge::{DropReason, Dropped, GivenOptions, MergedResult, SimilarityMode, Source, Stats},
    query::Freshness,
    service::{
        Batch, CacheAction, CacheQuery, CacheReport, Detect, Detection, EngineState, EngineStatus, Outcome, Part,
        Payload, Quick, Start,
    },
    types::{Error, Result, SearchResult, count32},
};

/// 0001-01-01, before which protobuf has no time.
const EARLIEST_SECOND: i64 = -62_135_596_800;

pub fn detect(request: pb::DetectModeRequest) -> Result<Detect> {
    let pb::DetectModeRequest { query, cache_scope, mode, available_engines, freshness: kind, max_age } = request;
    Ok(Detect {
        query,
        cache_scope,
        mode,
        available_engines,
        freshness: freshness(kind)?,
        max_age: duration(max_age, "max_age")?,
    })
}

pub fn part(request: pb::AggregateRequest) -> Result<Part> {
    match request.part {
        Some(pb::aggregate_request::Part::Start(message)) => start(message),
        Some(pb::aggregate_request::Part::Batch(message)) => batch(message),
        None => Err(no_part()),
    }
}

pub fn live_part(request: pb::AggregateLiveRequest) -> Result<Part> {
    match request.part {
        Some(pb::aggregate_live_request::Part::Start(message)) => start(message),
        Some(pb::aggregate_live_request::Part::Batch(message)) => batch(message),
        None => Err(no_part()),
    }
}

fn no_part() -> Error {
    Error::expected_one_of("part", ["start", "batch"])
}

fn start(start: pb::Start) -> Result<Part> {
    Ok(Part::Start(Box::new(Start {
        query: start.query,
        engines: start.engines,
        wait: duration(start.wait, "wait")?,
        cache_scope: start.cache_scope,
        no_cache: start.no_cache,
        freshness: freshness(start.freshness)?,
        ttl: duration(start.ttl, "ttl")?,
        max_age: duration(start.max_age, "max_age")?,
        options: options(*start.options.unwrap_or_default())?,
    })))
}

fn options(options: pb::Options) -> Result<GivenOptions> {
    let similarity_mode = match options.similarity_mode.try_into() {
        Ok(pb::SimilarityMode::Unspecified | pb::SimilarityMode::Guarded) => SimilarityMode::Guarded,
        Ok(pb::SimilarityMode::Slug) => SimilarityMode::Slug,
        Ok(pb::SimilarityMode::Off) => SimilarityMode::Off,
        Err(_) => {
            return Err(Error::expected_one_of(
                "similarity_mode",
                ["SIMILARITY_MODE_GUARDED", "SIMILARITY_MODE_SLUG", "SIMILARITY_MODE_OFF"],
            ));
        }
    };
    Ok(GivenOptions {
        max_per_domain: options.max_per_domain,
        similarity_threshold: options.similarity_threshold,
        similarity_mode,
        max_results: options.max_results,
        engine_weights: options.engine_weights.into_iter().collect(),
        domain_weights: options.domain_weights.into_iter().collect(),
        include_domains: options.include_domains,
        exclude_domains: options.exclude_domains,
        seen_urls: options.seen_urls,
        max_snippet_chars: options.max_snippet_chars,
        max_total_chars: options.max_total_chars,
        explain: options.explain,
    })
}

fn batch(pb::Batch { engine, results, raw, error, more }: pb::Batch) -> Result<Part> {
    let payload = match (results.is_empty(), raw, error) {
        (_, None, None) => given_results(results),
        (true, Some(raw), None) => Payload::Raw(raw),
        (true, None, Some(error)) => Payload::Error(error),
        _ => return Err(Error::invalid("batch", "set at most one of results, raw and error")),
    };
    Ok(Part::Batch(Batch { engine, payload, more }))
}

pub fn quick(
    pb::QuickSearchRequest { query, engine, results, raw, cache_scope }: pb::QuickSearchRequest,
) -> Result<Quick> {
    let payload = match (results.is_empty(), raw) {
        (true, raw) => raw.map(Payload::Raw),
        (false, None) => Some(given_results(results)),
        (false, Some(_)) => return Err(Error::invalid("raw", "set at most one of results and raw")),
    };
    Ok(Quick { query, engine, payload, cache_scope, max_total_chars: None })
}

fn given_results(results: Vec<pb::SearchResult>) -> Payload {
    let given = results.into_iter().map(|result| SearchResult {
        url: result.url,
        title: result.title.unwrap_or_default(),
        snippet: result.snippet.unwrap_or_default(),
        content: result.content.unwrap_or_default(),
        // A time out of range costs the result its date and nothing else.
        published_at: (result.published_at.filter(|time| time.seconds >= EARLIEST_SECOND && time.nanos >= 0))
            .and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok()),
        metadata: result.metadata,
    });
    Payload::Results(given.collect())
}

pub fn cache_query(pb::CacheInfoRequest { action, page_size, page_token }: pb::CacheInfoRequest) -> Result<CacheQuery> {
    let action = match action.try_into() {
        Ok(pb::CacheAction::Unspecified | pb::CacheAction::Stats) => CacheAction::Stats,
        Ok(pb::CacheAction::ClearExpired) => CacheAction::ClearExpired,
        Ok(pb::CacheAction::ClearAll) => CacheAction::ClearAll,
        Err(_) => {
            return Err(Error::expected_one_of(
                "action",
                ["CACHE_ACTION_STATS", "CACHE_ACTION_CLEAR_EXPIRED", "CACHE_ACTION_CLEAR_ALL"],
            ));
        }
    };
    Ok(CacheQuery { action, page_size, page_token })
}

fn freshness(number: i32) -> Result<Option<Freshness>> {
    match number.try_into() {
        Ok(pb::Freshness::Unspecified) => Ok(None),
        Ok(pb::Freshness::News) => Ok(Some(Freshness::News)),
        Ok(pb::Freshness::Docs) => Ok(Some(Freshness::Docs)),
        Ok(pb::Freshness::Academic) => Ok(Some(Freshness::Academic)),
        Err(_) => Err(Error::expected_one_of("freshness", ["FRESHNESS_NEWS", "FRESHNESS_DOCS", "FRESHNESS_ACADEMIC"])),
    }
}

fn duration(given: Option<prost_types::Duration>, field: &str) -> Result<Option<Duration>> {
    let read = |given: prost_types::Duration| {
        let nanos = u32::try_from(given.nanos).ok().filter(|&nanos| nanos < 1_000_000_000)?;
        Some(Duration::new(given.seconds.try_into().ok()?, nanos))
    };
    given
        .map(|given| read(given).ok_or_else(|| Error::invalid(field, "expected a duration of zero or more")))
        .transpose()
}

pub fn detection(detection: Detection) -> pb::DetectModeResponse {
    let freshness = match detection.freshness {
        Freshness::News => pb::Freshness::News,
        Freshness::Docs => pb::Freshness::Docs,
        Freshness::Academic => pb::Freshness::Academic,
    };
    pb::DetectModeResponse {
        mode: detection.mode,
        mode_description: detection.mode_description,
        engines: detection.engines,
        instructions: detection.instructions,
        matched_keywords: detection.matched_keywords,
        freshness: freshness.into(),
        ttl: detection.ttl.try_into().ok(),
        cached_engines: detection.cached_engines,
        engines_to_fetch: detection.engines_to_fetch,
    }
}

pub fn outcome(Outcome { answer, engines, .. }: Outcome) -> pb::AggregateResponse {
    pb::AggregateResponse {
        results: answer.results.into_iter().map(merged_result).collect(),
        stats: Some(stats(&answer.stats)),
        engines: engines.into_iter().map(engine_status).collect(),
        dropped: answer.dropped.into_iter().map(dropped).collect(),
    }
}

pub fn live_outcome(so_far: Outcome, last: bool) -> pb::AggregateLiveResponse {
    let pb::AggregateResponse { results, stats, engines, dropped } = outcome(so_far);
    pb::AggregateLiveResponse { results, stats, engines, dropped, last }
}

pub fn quick_outcome(of_one_engine: Outcome) -> pb::QuickSearchResponse {
    let pb::AggregateResponse { results, mut engines, .. } = outcome(of_one_engine);
    let pb::EngineStatus { state, error, .. } = engines.pop().unwrap_or_default();
    pb::QuickSearchResponse { count: count32(results.len()), results, state, error }
}

fn merged_result(result: MergedResult) -> pb::MergedResult {
    let present = |text: String| (!text.is_empty()).then_some(text);
    pb::MergedResult {
        url: result.url,
        title: present(result.title),
        snippet: present(result.snippet),
        content: present(result.content),
        published_at: result.published_at.and_then(|time| std::time::SystemTime::try_from(time).ok()).map(Into::into),
        metadata: result.metadata,
        canonical_url: result.canonical_url,
        domain: result.domain,
        score: result.score,
        truncated: result.truncated,
        sources: result
            .sources
            .into_iter()
            .map(|Source { engine, rank, url, rule }| pb::Source { engine, rank, url, rule })
            .collect(),
    }
}

fn stats(stats: &Stats) -> pb::Stats {
    pb::Stats {
        total_original: stats.total_original,
        total_after_dedup: stats.total_after_dedup,
        dedup_rate: stats.dedup_rate,
        engine_counts: stats.engine_counts.iter().map(|(engine, count)| (engine.name().to_owned(), *count)).collect(),
        duplicates: stats.removed(DropReason::Duplicate),
        similar: stats.removed(DropReason::Similar),
        capped: stats.removed(DropReason::Capped),
        filtered: stats.removed(DropReason::Filtered),
        invalid: stats.removed(DropReason::Invalid),
        over_budget: stats.removed(DropReason::OverBudget),
    }
}

fn engine_status(EngineStatus { engine, state, count, error, age }: EngineStatus) -> pb::EngineStatus {
    let state = match state {
        EngineState::Received => pb::EngineState::Received,
        EngineState::Cached => pb::EngineState::Cached,
        EngineState::Failed => pb::EngineState::Failed,
        EngineState::Missing => pb::EngineState::Missing,
    };
    pb::EngineStatus {
        engine: engine.name().into(),
        state: state.into(),
        count,
        error,
        age: age.and_then(|age| age.try_into().ok()),
    }
}

fn dropped(Dropped { url, engine, reason, kept_url }: Dropped) -> pb::Dropped {
    let reason = match reason {
        DropReason::Duplicate => pb::DropReason::Duplicate,
        DropReason::Similar => pb::DropReason::Similar,
        DropReason::Capped => pb::DropReason::Capped,
        DropReason::Filtered => pb::DropReason::Filtered,
        DropReason::Invalid => pb::DropReason::Invalid,
        DropReason::OverBudget => pb::DropReason::OverBudget,
    };
    pb::Dropped { url, engine, reason: reason.into(), kept_url }
}

pub fn cache_report(report: CacheReport) -> pb::CacheInfoResponse {
    let CacheReport { size, keys, next_page_token, removed, hits, misses, bytes, local_only } = report;
    pb::CacheInfoResponse { size, keys, next_page_token, removed, hits, misses, bytes, local_only }
}
