//! The four requests.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Object, fields::Fields};
use crate::{
    merge::{GivenOptions, SimilarityMode},
    query::Freshness,
    service::{Batch, CacheAction, CacheQuery, Detect, Payload, Quick, Start},
    types::{Engine, Error, Limits, Result, text},
};

const SIMILARITY_MODES: [(&str, SimilarityMode); 3] =
    [("guarded", SimilarityMode::Guarded), ("slug", SimilarityMode::Slug), ("off", SimilarityMode::Off)];
const ACTIONS: [(&str, CacheAction); 3] =
    [("stats", CacheAction::Stats), ("clear_expired", CacheAction::ClearExpired), ("clear_all", CacheAction::ClearAll)];

fn freshness(fields: &mut Fields) -> Result<Option<Freshness>> {
    fields.choice("freshness", &Freshness::ALL.map(|kind| (kind.name(), kind)))
}

pub fn detect(request: Object, limits: &Limits) -> Result<Detect> {
    let mut fields = Fields::new(request, limits);
    let detect = Detect {
        query: fields.text("query")?,
        cache_scope: fields.text("cache_scope")?,
        mode: fields.text("mode")?,
        available_engines: fields.texts("available_engines")?,
        freshness: freshness(&mut fields)?,
        max_age: fields.seconds("max_age")?,
    };
    fields.finish().map(|()| detect)
}

pub fn aggregate(request: Object, limits: &Limits) -> Result<(Start, Vec<Batch>)> {
    let mut fields = Fields::new(request, limits);
    let query = fields.text("query")?;
    let replies =
        fields.object("engine_results", r#"an object with each engine's reply, such as {"Exa": [{"url": "…"}]}"#)?;
    let start = Start {
        query,
        engines: fields.texts("engines")?,
        wait: fields.seconds("wait")?,
        cache_scope: fields.text("cache_scope")?,
        no_cache: fields.flag("no_cache")?,
        freshness: freshness(&mut fields)?,
        ttl: fields.seconds("ttl")?,
        max_age: fields.seconds("max_age")?,
        options: options(&mut fields)?,
    };
    fields.finish()?;
    limits.engines_per_call().check(replies.len())?;
    let mut seen = BTreeSet::new();
    let batches = replies.into_iter().map(|(engine, reply)| {
        if !seen.insert(Engine::parse(&engine, "engine_results")?) {
            let problem = format!(
                "{} is given twice; a second list needs a variant's name, such as Brave:news",
                text::excerpt(&engine)
            );
            return Err(Error::invalid("engine_results", problem));
        }
        Ok(Batch { engine, payload: payload(reply), more: false })
    });
    Ok((start, batches.collect::<Result<_>>()?))
}

fn options(fields: &mut Fields) -> Result<GivenOptions> {
    Ok(GivenOptions {
        max_per_domain: fields.count("max_per_domain")?,
        similarity_threshold: fields.number("similarity_threshold")?,
        similarity_mode: fields.choice("similarity_mode", &SIMILARITY_MODES)?.unwrap_or_default(),
        max_results: fields.count("max_results")?,
        engine_weights: fields.weights("engine_weights")?,
        domain_weights: fields.weights("domain_weights")?,
        include_domains: fields.texts("include_domains")?,
        exclude_domains: fields.texts("exclude_domains")?,
        seen_urls: fields.texts("seen_urls")?,
        max_snippet_chars: fields.count("max_snippet_chars")?,
        max_total_chars: fields.count("max_total_chars")?,
        explain: fields.flag("explain")?,
    })
}

pub fn quick(request: Object, limits: &Limits) -> Result<Quick> {
    let mut fields = Fields::new(request, limits);
    let (query, engine) = (fields.text("query")?, fields.text("engine")?);
    let is_empty = |results: &Value| {
        results.as_array().is_some_and(Vec::is_empty)
            || results.as_str().is_some_and(|text| ["", "[]"].contains(&text.trim()))
    };
    let reply =
        match (fields.take("results").filter(|results| !is_empty(results)), fields.take("raw").filter(|raw| raw != ""))
        {
            (Some(_), Some(_)) => return Err(Error::invalid("raw", "set at most one of results and raw")),
            (results, raw) => results.or(raw),
        };
    let (cache_scope, max_total_chars) = (fields.text("cache_scope")?, fields.count("max_total_chars")?);
    fields.finish().map(|()| Quick { query, engine, payload: reply.map(payload), cache_scope, max_total_chars })
}

fn payload(reply: Value) -> Payload {
    match reply {
        Value::String(text) => Payload::Raw(text),
        parsed => Payload::Json(parsed),
    }
}

pub fn cache_query(request: Object, limits: &Limits) -> Result<CacheQuery> {
    let mut fields = Fields::new(request, limits);
    let query = CacheQuery {
        action: fields.choice("action", &ACTIONS)?.unwrap_or_default(),
        page_size: fields.count("page_size")?.unwrap_or_default(),
        page_token: fields.text("page_token")?,
    };
    fields.finish().map(|()| query)
}
