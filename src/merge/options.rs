//! How a caller wants lists merged: as given, and once checked.

use foldhash::{HashMap, HashSet};

use crate::{
    link::{self, Link, Marks, Rules},
    types::{Engine, Error, Limits, Result, text},
};

/// Keeps every score finite.
const MAX_WEIGHT: f64 = 1e6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SimilarityMode {
    #[default]
    Guarded,
    Slug,
    Off,
}

/// Options as a face reads them. For every count, zero is no limit.
#[derive(Clone, Debug, Default)]
pub struct GivenOptions {
    pub max_per_domain: Option<u32>,
    pub similarity_threshold: Option<f64>,
    pub similarity_mode: SimilarityMode,
    pub max_results: Option<u32>,
    pub engine_weights: Vec<(String, f64)>,
    pub domain_weights: Vec<(String, f64)>,
    pub include_domains: Vec<String>,
    pub exclude_domains: Vec<String>,
    pub seen_urls: Vec<String>,
    pub max_snippet_chars: Option<u32>,
    pub max_total_chars: Option<u32>,
    pub explain: bool,
}

/// Checked options. No limit is `usize::MAX`.
#[derive(Debug)]
pub struct Options {
    pub(super) max_per_domain: usize,
    pub(super) similarity_threshold: f64,
    pub(super) similarity_mode: SimilarityMode,
    pub(super) max_results: usize,
    pub(super) max_snippet_chars: usize,
    pub(super) max_total_chars: usize,
    pub(super) explain: bool,
    engine_weights: HashMap<String, f64>,
    domain_weights: Domains<f64>,
    included: Domains<()>,
    excluded: Domains<()>,
    /// Those that the query asks for with `site:`.
    sites: Domains<()>,
    seen: HashSet<String>,
}

/// Domains, each standing for its subdomains too.
#[derive(Debug)]
struct Domains<T>(HashMap<String, T>);

impl<T> Domains<T> {
    fn new(given: impl IntoIterator<Item = (String, T)>, field: &str) -> Result<Self> {
        let entries = given.into_iter().map(|(domain, value)| {
            let problem = || {
                Error::invalid(
                    field,
                    format!("expected a domain such as example.com, not \"{}\"", text::excerpt(&domain)),
                )
            };
            Ok((bare_domain(&domain).ok_or_else(problem)?, value))
        });
        entries.collect::<Result<_>>().map(Self)
    }

    /// The value of the longest domain that holds the link's host.
    fn get(&self, link: Link) -> Option<&T> {
        if self.0.is_empty() {
            return None;
        }
        // No domain is longer, and a host of thousands of labels should not cost their square.
        let host = link.host();
        let tail = &host[host.len().saturating_sub(MAX_DOMAIN_BYTES + 1)..];
        let mut domains = std::iter::successors(Some(tail), |host| Some(host.split_once('.')?.1));
        // `www.example.com` is also example.com itself, but not its other subdomains.
        self.0.get(&["www.", tail].concat()).or_else(|| domains.find_map(|domain| self.0.get(domain)))
    }
}

const MAX_DOMAIN_BYTES: usize = 253;

/// Takes a domain as people write one: with a scheme, a wildcard or a final slash.
fn bare_domain(given: &str) -> Option<String> {
    let given = given.trim();
    let host =
        given.split_once("://").map_or(given, |(_, rest)| rest).trim_end_matches('/').trim_start_matches(['*', '.']);
    link::domain_name(host).filter(|name| name.len() <= MAX_DOMAIN_BYTES && !name.contains(['*', ',']))
}

fn checked_weights(weights: Vec<(String, f64)>, field: &str) -> Result<Vec<(String, f64)>> {
    match weights.iter().find(|(_, weight)| !(0.0..=MAX_WEIGHT).contains(weight)) {
        Some((name, weight)) => Err(Error::invalid(
            field,
            format!("a weight is from 0 to {MAX_WEIGHT}, but {} has {weight:?}", text::excerpt(name)),
        )),
        None => Ok(weights),
    }
}

impl Options {
    pub fn new(given: GivenOptions, sites: Vec<String>, rules: &Rules, limits: &Limits) -> Result<Self> {
        let limit = |count: Option<u32>| count.filter(|&count| count > 0).map_or(usize::MAX, |count| count as usize);
        let set = |domains: Vec<String>, field| Domains::new(domains.into_iter().map(|domain| (domain, ())), field);
        let similarity_threshold = given.similarity_threshold.unwrap_or(0.8);
        if !(0.0..=1.0).contains(&similarity_threshold) {
            return Err(Error::invalid(
                "similarity_threshold",
                format!("expected a number from 0 to 1, not {similarity_threshold:?}"),
            ));
        }
        let engine_weights = checked_weights(given.engine_weights, "engine_weights")?.into_iter();
        let identity = |url: &String| {
            let mut text = String::new();
            Marks::read(url, rules, &mut text).map(|marks| Link::new(&text, &marks).identity().to_owned())
        };
        Ok(Self {
            max_per_domain: limit(given.max_per_domain.or(Some(2))),
            similarity_threshold,
            similarity_mode: given.similarity_mode,
            max_results: limit(given.max_results),
            max_snippet_chars: limit(given.max_snippet_chars),
            max_total_chars: limit(given.max_total_chars),
            explain: given.explain,
            engine_weights: engine_weights
                .map(|(name, weight)| Ok((Engine::parse(&name, "engine_weights")?.key().to_owned(), weight)))
                .collect::<Result<_>>()?,
            domain_weights: Domains::new(checked_weights(given.domain_weights, "domain_weights")?, "domain_weights")?,
            included: set(given.include_domains, "include_domains")?,
            excluded: set(given.exclude_domains, "exclude_domains")?,
            sites: Domains(sites.iter().filter_map(|site| Some((bare_domain(site)?, ()))).collect()),
            seen: given.seen_urls.iter().filter(|url| url.len() <= limits.url_bytes).filter_map(identity).collect(),
        })
    }

    /// The memory that the options own, roughly.
    pub fn heap_bytes(&self) -> usize {
        let sets = [&self.included, &self.excluded, &self.sites].into_iter().flat_map(|domains| domains.0.keys());
        let names = sets.chain(&self.seen).chain(self.engine_weights.keys()).chain(self.domain_weights.0.keys());
        names.map(|name| name.len() + 64).sum()
    }

    pub(super) fn engine_weight(&self, engine: &Engine) -> f64 {
        self.engine_weights.get(engine.key()).or_else(|| self.engine_weights.get(engine.base())).copied().unwrap_or(1.0)
    }

    pub(super) fn domain_weight(&self, link: Link) -> f64 {
        self.domain_weights.get(link).copied().unwrap_or(1.0)
    }

    pub(super) fn admits(&self, link: Link) -> bool {
        (self.included.0.is_empty() || self.included.get(link).is_some())
            && self.excluded.get(link).is_none()
            && (self.seen.is_empty() || !self.seen.contains(link.identity()))
    }

    /// Whether the caller asked for this link's domain, so that a cap would defeat the request.
    pub(super) fn asks_for(&self, link: Link) -> bool {
        self.included.get(link).or_else(|| self.sites.get(link)).is_some()
    }
}
