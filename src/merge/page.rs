//! A page and its copies: which link and text stand for it, and how it ranks.

use std::cmp::Reverse;

use super::{DropReason, Ledger, Options, Pool, list::Entry};
use crate::{link::Link, types::Engine};

/// The constant of reciprocal rank fusion.
const RANK_OFFSET: f64 = 10.0;

/// One copy of a page: a result of one engine.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub engine: &'a Engine,
    pub entry: Entry<'a>,
    pub link: Link<'a>,
    pub rank: u32,
    /// The engine's place in engine order.
    pub order: u32,
    vote: f64,
    /// The similarity rule that brought it from a page of another identity.
    pub joined_by: Option<Joined>,
}

#[derive(Clone, Copy)]
pub struct Joined {
    pub rule: &'static str,
    /// It led that page, so it counts as similar, and that page's other copies as duplicates.
    pub led: bool,
}

impl Hit<'_> {
    /// Less is better.
    pub fn standing(&self) -> (u32, u32) {
        (self.rank, self.order)
    }
}

pub struct Page<'a> {
    /// In engine order, then by rank.
    pub copies: Vec<Hit<'a>>,
    /// The copy whose link is shown.
    pub lead: Hit<'a>,
    pub title: &'a str,
    pub headline_keys: Option<[u64; 2]>,
    pub snippet: &'a str,
    pub content: &'a str,
    pub truncated: bool,
    pub score: f64,
    best_standing: (u32, u32),
}

/// Makes a page of each identity that passes the filters.
pub fn gather<'a>(pool: &'a Pool, options: &Options, ledger: &mut Ledger<'a>) -> Vec<Page<'a>> {
    let mut copies_by_page: Vec<Vec<_>> = pool.copy_counts().into_iter().map(Vec::with_capacity).collect();
    // Page numbers follow arrival, so the pages are taken in order of their first copy instead.
    let mut order_of_pages = Vec::with_capacity(copies_by_page.len());
    for (member, order) in pool.members_in_engine_order().into_iter().zip(0..) {
        let (engine, weight) = (&member.engine, options.engine_weight(&member.engine));
        for ((entry, page), rank) in member.list.entries().zip(&member.pages).zip(1..) {
            let (Some(link), Some(page)) = (entry.link(), page) else {
                ledger.remove(engine, entry, DropReason::Invalid, None);
                continue;
            };
            let copies = &mut copies_by_page[*page as usize];
            if copies.is_empty() {
                order_of_pages.push(*page as usize);
            }
            let vote = weight / (RANK_OFFSET + f64::from(rank));
            copies.push(Hit { engine, entry, link, rank, order, vote, joined_by: None });
        }
    }
    let mut pages = Vec::with_capacity(order_of_pages.len());
    for page in order_of_pages {
        let mut copies = std::mem::take(&mut copies_by_page[page]);
        // One page can be on two domains, as a paper is on doi.org and at its publisher.
        let refused: Vec<_> = copies.extract_if(.., |copy| !options.admits(copy.link)).collect();
        if copies.is_empty() {
            ledger.remove_page(&Page::new(refused, options), DropReason::Filtered);
        } else {
            let page = Page::new(copies, options);
            for copy in refused {
                ledger.remove(copy.engine, copy.entry, DropReason::Filtered, None);
            }
            pages.push(page);
        }
    }
    pages
}

/// Best first. No two pages share a best standing, so the order is total.
pub fn rank(pages: &mut [Page]) {
    pages.sort_by_cached_key(|page| {
        // The same votes summed in another order can differ in their last bits, and must tie.
        let rounded_score = (page.score.to_bits() + 0x800) >> 12;
        (Reverse(rounded_score), page.best_standing)
    });
}

impl<'a> Page<'a> {
    fn new(copies: Vec<Hit<'a>>, options: &Options) -> Self {
        let titled = best(&copies, |copy| copy.entry.row.title_faults).entry;
        let mut page = Self {
            lead: best(&copies, |copy| copy.link.drawbacks()),
            title: titled.title(),
            headline_keys: titled.row.headline_keys,
            snippet: best(&copies, |copy| Reverse(copy.entry.row.snippet_merit)).entry.snippet(),
            content: best(&copies, |copy| Reverse(copy.entry.content().len())).entry.content(),
            truncated: false,
            score: 0.0,
            best_standing: (0, 0),
            copies,
        };
        page.rescore(options);
        page
    }

    /// Takes in a page of another identity; `rescore` must follow. Its text only fills blanks,
    /// since what is shown should be what the link opens. Returns whether it filled any.
    pub fn absorb(&mut self, other: &mut Self, rule: &'static str) -> bool {
        let mut filled = false;
        if self.title.is_empty() {
            self.headline_keys = other.headline_keys;
        }
        for (ours, theirs) in
            [(&mut self.title, other.title), (&mut self.snippet, other.snippet), (&mut self.content, other.content)]
        {
            if ours.is_empty() && !theirs.is_empty() {
                *ours = theirs;
                filled = true;
            }
        }
        let led = other.lead.standing();
        self.copies.extend(other.copies.drain(..).map(|copy| {
            let joined = Joined { rule, led: copy.standing() == led };
            Hit { joined_by: copy.joined_by.or(Some(joined)), ..copy }
        }));
        filled
    }

    /// Gives each engine one vote, that of its best copy.
    pub fn rescore(&mut self, options: &Options) {
        self.copies.sort_unstable_by_key(|copy| (copy.order, copy.rank));
        let votes = self.copies.chunk_by(|a, b| a.order == b.order).map(|of_engine| of_engine[0].vote);
        // Adding zero turns the -0 that a weight may be into 0, whose bits sort.
        self.score = votes.sum::<f64>() * options.domain_weight(self.lead.link) + 0.0;
        self.best_standing = self.copies.iter().map(Hit::standing).min().unwrap_or_default();
    }
}

/// The copy with the least `faults`, and among those the best ranked.
fn best<'a, F: Ord>(copies: &[Hit<'a>], faults: impl Fn(&Hit<'a>) -> F) -> Hit<'a> {
    match copies {
        [only] => *only,
        _ => *copies.iter().min_by_key(|copy| (faults(copy), copy.standing())).unwrap_or(&copies[0]),
    }
}
