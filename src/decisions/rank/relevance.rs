//! What words can tell about each page: how much of the query it covers, and how well the other
//! good pages bear it out.

use foldhash::{HashMap, HashMapExt};

use crate::{
    decisions::{criteria::Criteria, list::ResultTerms, lists::Lists, ranked::RankedPage},
    ground::terms::{QueryTerms, Term},
};

/// An engine is judged by its first ten pages, and only those pages lend support.
pub const TOP_RANKS: u32 = 10;

/// Both are from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Judgement {
    /// Of the query's terms that any page has, the share that this page has.
    pub coverage: f64,
    /// How much its other terms resemble those of the pages that cover the query well.
    pub support: f64,
}

/// A page that words can judge.
struct Readable<'a> {
    /// One bit for each of the query's terms that the page has.
    matched: u64,
    /// The terms of the copy that covers the query best.
    terms: &'a [Term],
    is_near_top: bool,
}

/// `None` for a page that words cannot judge: it has no text, or no Chinese for a Chinese query.
pub fn judge(pages: &[RankedPage], lists: &Lists, criteria: &Criteria) -> Vec<Option<Judgement>> {
    let query = &criteria.terms;
    let readable: Vec<_> = pages.iter().map(|page| read(page, lists, query)).collect();
    let findable = readable.iter().flatten().fold(0, |all, page| all | page.matched).count_ones();
    if findable == 0 {
        return vec![None; pages.len()];
    }
    let coverage = |page: &Readable| f64::from(page.matched.count_ones()) / f64::from(findable);
    // A page is the unit vector of its terms that are not the query's.
    let unit = |page: &Readable| 1.0 / (other_terms(page, query).count().max(1) as f64).sqrt();
    let lent = |page: &Readable| if page.is_near_top { coverage(page).powi(2) } else { 0.0 };

    // One summed vector gives each page its cosine with all the others in a single pass.
    let lenders = || readable.iter().flatten().filter(|page| lent(page) > 0.0);
    let mut sum: HashMap<Term, f32> = HashMap::with_capacity(lenders().map(|page| page.terms.len()).sum());
    for page in lenders() {
        let share = (lent(page) * unit(page)) as f32;
        for term in other_terms(page, query) {
            *sum.entry(term).or_default() += share;
        }
    }
    let judge_page = |page: &Readable| {
        let unit = unit(page);
        let own_share = (lent(page) * unit) as f32;
        let from_others: f32 = page.terms.iter().filter_map(|term| sum.get(term)).map(|all| all - own_share).sum();
        Judgement { coverage: coverage(page), support: f64::from(from_others) * unit }
    };
    let mut judgements: Vec<_> = readable.iter().map(|page| page.as_ref().map(judge_page)).collect();

    let greatest = judgements.iter().flatten().map(|page| page.support).fold(0.0, f64::max);
    for page in judgements.iter_mut().flatten() {
        page.support = if greatest > 0.0 { page.support.max(0.0) / greatest } else { 0.0 };
    }
    judgements
}

fn read<'a>(page: &RankedPage, lists: &'a Lists, query: &QueryTerms) -> Option<Readable<'a>> {
    let mut matched = 0;
    let mut best: Option<((u32, usize), &[Term])> = None;
    for copy in &page.copies {
        let ResultTerms { text, link, has_cjk } = lists.terms(copy.position);
        if text.is_empty() || query.has_cjk && !has_cjk {
            continue;
        }
        let in_copy = query.matched(text) | query.matched(link);
        matched |= in_copy;
        let merit = (in_copy.count_ones(), text.len());
        if best.is_none_or(|(best_merit, _)| merit > best_merit) {
            best = Some((merit, text));
        }
    }
    let is_near_top = page.best_position().rank <= TOP_RANKS;
    best.map(|(_, terms)| Readable { matched, terms, is_near_top })
}

fn other_terms(page: &Readable, query: &QueryTerms) -> impl Iterator<Item = Term> {
    page.terms.iter().copied().filter(|&term| query.index_of(term).is_none())
}
