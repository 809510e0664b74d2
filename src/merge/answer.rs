//! The answer, and the ledger that accounts for every result on the way to it.

use std::collections::BTreeMap;

use super::{
    Pool,
    list::Entry,
    page::{Hit, Page},
};
use crate::{
    link::Rules,
    types::{Engine, count32, text::first_bytes},
};

/// What the encodings add to a dropped result's text, at most.
const DROPPED_BYTES: usize = 24;
/// An outsize URL is named by its start.
const DROPPED_URL_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub results: Vec<MergedResult>,
    pub stats: Stats,
    pub dropped: Vec<Dropped>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergedResult {
    pub url: String,
    pub canonical_url: String,
    pub domain: String,
    pub title: String,
    pub snippet: String,
    pub content: String,
    pub published_at: Option<jiff::Timestamp>,
    pub metadata: BTreeMap<String, String>,
    pub score: f64,
    pub truncated: bool,
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub engine: String,
    pub rank: u32,
    pub url: String,
    pub rule: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    pub total_original: u32,
    pub total_after_dedup: u32,
    pub dedup_rate: f64,
    /// In engine order.
    pub engine_counts: Vec<(Engine, u32)>,
    /// For each of `engine_counts`, the results returned that no other engine gave.
    pub unique_counts: Vec<u32>,
    removed: [u32; DropReason::ALL.len()],
}

impl Stats {
    pub fn removed(&self, reason: DropReason) -> u32 {
        self.removed[reason as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DropReason {
    Duplicate,
    Similar,
    Capped,
    Filtered,
    Invalid,
    OverBudget,
}

impl DropReason {
    pub const ALL: [Self; 6] =
        [Self::Duplicate, Self::Similar, Self::Capped, Self::Filtered, Self::Invalid, Self::OverBudget];

    pub fn name(self) -> &'static str {
        ["duplicate", "similar", "capped", "filtered", "invalid", "over_budget"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dropped {
    pub url: String,
    pub engine: String,
    pub reason: DropReason,
    pub kept_url: Option<String>,
}

pub(super) struct Ledger<'a> {
    stats: Stats,
    /// Kept only to explain.
    removals: Option<Vec<Removal<'a>>>,
}

struct Removal<'a> {
    engine: &'a Engine,
    url: &'a str,
    reason: DropReason,
    kept_url: Option<&'a str>,
}

impl<'a> Ledger<'a> {
    pub fn new(pool: &Pool, explain: bool) -> Self {
        let members = pool.members_in_engine_order();
        let engine_counts: Vec<_> =
            members.iter().map(|member| (member.engine.clone(), count32(member.list.len()))).collect();
        let total_original = engine_counts.iter().map(|(_, count)| count).sum();
        let stats = Stats { total_original, unique_counts: vec![0; members.len()], engine_counts, ..Stats::default() };
        Self { stats, removals: explain.then(Vec::new) }
    }

    pub fn remove(&mut self, engine: &'a Engine, entry: Entry<'a>, reason: DropReason, kept_url: Option<&'a str>) {
        self.stats.removed[reason as usize] += 1;
        if let Some(removals) = &mut self.removals {
            removals.push(Removal { engine, url: first_bytes(entry.url(), DROPPED_URL_BYTES), reason, kept_url });
        }
    }

    /// A page counts once under `reason`; its other copies were folded into it before.
    pub fn remove_page(&mut self, page: &Page<'a>, reason: DropReason) {
        self.remove(page.lead.engine, page.lead.entry, reason, None);
        self.remove_folded(page, None);
    }

    fn remove_folded(&mut self, page: &Page<'a>, kept_url: Option<&'a str>) {
        for copy in page.copies.iter().filter(|copy| copy.standing() != page.lead.standing()) {
            let reason = if copy.joined_by.is_some_and(|joined| joined.led) {
                DropReason::Similar
            } else {
                DropReason::Duplicate
            };
            self.remove(copy.engine, copy.entry, reason, kept_url);
        }
    }

    /// Explains as many removals as fit in `room` bytes.
    pub fn close(mut self, pages: &[Page<'a>], rules: &Rules, mut room: usize) -> Answer {
        for page in pages {
            self.remove_folded(page, Some(page.lead.link.url()));
            if page.copies.iter().all(|copy| copy.order == page.lead.order) {
                self.stats.unique_counts[page.lead.order as usize] += 1;
            }
        }
        let mut stats = self.stats;
        stats.total_after_dedup = count32(pages.len()) + stats.removed(DropReason::OverBudget);
        let removed = f64::from(stats.total_original - stats.total_after_dedup);
        stats.dedup_rate = (1000.0 * removed / f64::from(stats.total_original.max(1))).round() / 10.0;

        let dropped = self.removals.into_iter().flatten().map_while(|Removal { engine, url, reason, kept_url }| {
            room = room.checked_sub(DROPPED_BYTES + url.len() + engine.name().len() + kept_url.map_or(0, str::len))?;
            Some(Dropped { url: url.into(), engine: engine.name().into(), reason, kept_url: kept_url.map(Into::into) })
        });
        Answer { dropped: dropped.collect(), results: pages.iter().map(|page| result(page, rules)).collect(), stats }
    }
}

fn result(page: &Page, rules: &Rules) -> MergedResult {
    let lead = page.lead;
    // A page's own copies speak for it before its reposts do.
    let merit = |copy: &&Hit| (copy.joined_by.is_some(), copy.standing());
    let dated = page.copies.iter().filter(|copy| copy.entry.row.published_at.is_some());
    let mut described: Vec<_> = page.copies.iter().filter(|copy| !copy.entry.row.metadata.is_empty()).collect();
    described.sort_by_key(merit);
    let source = |copy: &Hit| {
        let url = copy.entry.url();
        let rule = match copy.joined_by {
            Some(joined) => joined.rule,
            None if copy.standing() == lead.standing() => "",
            None if url == lead.entry.url() => "exact",
            None => lead.link.rule_joining(copy.link, rules),
        };
        Source { engine: copy.engine.name().into(), rank: copy.rank, url: url.into(), rule: rule.into() }
    };
    MergedResult {
        url: lead.link.url().into(),
        canonical_url: lead.link.canonical_url(),
        domain: lead.link.domain().into(),
        title: page.title.into(),
        snippet: page.snippet.into(),
        content: page.content.into(),
        published_at: dated.min_by_key(merit).and_then(|copy| copy.entry.row.published_at),
        metadata: described.iter().rev().flat_map(|copy| copy.entry.row.metadata.clone()).collect(),
        score: page.score,
        truncated: page.truncated,
        sources: page.copies.iter().map(source).collect(),
    }
}
