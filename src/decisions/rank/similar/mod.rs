//! Folds pages that differ in identity but are one page. Likeness is not transitive, so pages go
//! best first, and each is compared with a bounded few of those already kept.

mod repost;
mod slug;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashMapExt};
use repost::Articles;
use slug::Sketch;

use super::page::{self, Page};
use crate::{api::SimilarityMode, decisions::criteria::Criteria, ground::link::Rules};

/// Kept pages remembered under one hash.
const BUCKET: usize = 6;
/// With the bare rule, a page is sketched against this many of its site's best and latest pages,
/// and measured against the closest few.
const BARE_WINDOW: usize = 32;
const BARE_MEASURED: usize = 3;
/// A pass that fills in a title or snippet can bring out a likeness for the next.
const MAX_PASSES: usize = 3;

pub fn fold(pages: &mut Vec<Page>, criteria: &Criteria, rules: &Rules) {
    for _ in 0..MAX_PASSES {
        let joins = joins(pages, criteria, rules);
        if joins.is_empty() {
            return;
        }
        let mut filled = false;
        for Join { kept, absorbed, rule } in joins {
            let (better, rest) = pages.split_at_mut(absorbed);
            filled |= better[kept].absorb(&mut rest[0], rule);
        }
        pages.retain(|page| !page.copies.is_empty());
        for page in pages.iter_mut() {
            page.rescore(criteria);
        }
        page::sort(pages);
        if !filled {
            return;
        }
    }
}

/// Whether `fold` would take two pages for one, if they were in one answer. It serves to compare a
/// page with one that the caller was given before.
pub fn are_alike(pair: &[Page; 2], criteria: &Criteria, rules: &Rules) -> bool {
    !joins(pair, criteria, rules).is_empty()
}

fn joins(pages: &[Page], criteria: &Criteria, rules: &Rules) -> Vec<Join> {
    match criteria.options.similarity_mode {
        SimilarityMode::Guarded => guarded(pages, criteria.similarity_threshold(), rules),
        SimilarityMode::Slug => bare(pages, criteria.similarity_threshold()),
        SimilarityMode::Off => Vec::new(),
    }
}

struct Join {
    kept: usize,
    absorbed: usize,
    rule: &'static str,
}

/// The first few kept pages under each hash.
struct Buckets(HashMap<u64, (u8, [u32; BUCKET])>);

impl Buckets {
    fn get(&self, key: Option<u64>) -> &[u32] {
        key.and_then(|key| self.0.get(&key)).map_or(&[], |(len, pages)| &pages[..usize::from(*len)])
    }

    fn add(&mut self, key: u64, page: usize) {
        let (len, pages) = self.0.entry(key).or_default();
        if let Some(slot) = pages.get_mut(usize::from(*len)) {
            *slot = page as u32;
            *len += 1;
        }
    }
}

fn guarded(pages: &[Page], threshold: f64, rules: &Rules) -> Vec<Join> {
    let mut buckets = Buckets(HashMap::with_capacity(3 * pages.len()));
    let articles = Articles::new(pages, rules);
    let mut joins = Vec::new();
    for (at, page) in pages.iter().enumerate() {
        let slug_key = page.lead.entry.row.slug_key;
        let headline_keys = page.title_from.row.headline_keys.into_iter().flatten();
        let by_slug = buckets
            .get(slug_key)
            .iter()
            .find(|&&kept| slug::is_same_page(&pages[kept as usize], page, threshold, rules));
        let found = by_slug.map(|kept| (kept, "similar-slug")).or_else(|| {
            let [by_start, by_end] = page.title_from.row.headline_keys?.map(|key| buckets.get(Some(key)));
            let mut candidates = by_start.iter().chain(by_end.iter().filter(|kept| !by_start.contains(kept)));
            let repost = candidates.find(|&&kept| articles.are_one(kept as usize, at));
            repost.map(|kept| (kept, "repost"))
        });
        match found {
            Some((&kept, rule)) => joins.push(Join { kept: kept as usize, absorbed: at, rule }),
            None => slug_key.into_iter().chain(headline_keys).for_each(|key| buckets.add(key, at)),
        }
    }
    joins
}

fn bare(pages: &[Page], threshold: f64) -> Vec<Join> {
    let slug_of = |page: usize| pages[page].lead.link.parent_and_slug().1;
    let mut kept_by_site: HashMap<&str, Vec<(usize, Sketch)>> = HashMap::new();
    let mut near = Vec::new();
    let mut joins = Vec::new();
    for at in (0..pages.len()).filter(|&at| !slug_of(at).is_empty()) {
        let sketch = Sketch::new(slug_of(at));
        let kept = kept_by_site.entry(pages[at].lead.link.domain()).or_default();
        let (best, rest) = kept.split_at(kept.len().min(BARE_WINDOW));
        let window = best.iter().chain(&rest[rest.len().saturating_sub(BARE_WINDOW)..]);
        near.clear();
        near.extend(window.filter_map(|(page, other)| Some((sketch.distance(other, threshold)?, *page))));
        if near.len() > BARE_MEASURED {
            near.select_nth_unstable(BARE_MEASURED);
            near.truncate(BARE_MEASURED);
        }
        near.sort_unstable_by_key(|&(_, page)| page);
        match near.iter().find(|&&(_, page)| slug::likeness(slug_of(page), slug_of(at)) > threshold) {
            Some(&(_, kept)) => joins.push(Join { kept, absorbed: at, rule: "slug" }),
            None => kept.push((at, sketch)),
        }
    }
    joins
}
