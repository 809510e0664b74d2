//! Keeps one site from filling the answer.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::page::Page;
use crate::{
    api::DropReason,
    decisions::{criteria::Criteria, ledger::Ledger, lists::Lists},
};

pub fn apply<'a>(mut pages: Vec<Page<'a>>, lists: &Lists, criteria: &Criteria, ledger: &mut Ledger) -> Vec<Page<'a>> {
    let mut counts = HashMap::with_capacity(pages.len());
    let is_over_cap = |page: &mut Page<'a>| {
        if criteria.asks_for(page.lead.link) {
            return false;
        }
        let count = counts.entry(group(page, lists)).or_insert(0);
        *count += 1;
        *count > criteria.max_per_domain()
    };
    for page in pages.extract_if(.., is_over_cap) {
        ledger.remove_page(&page.into_ranked(), DropReason::Capped);
    }
    pages
}

/// The domain, and on the two hosts that hold everyone's work, whose work it is.
fn group<'a>(page: &Page<'a>, lists: &Lists) -> (&'a str, Cow<'a, str>) {
    let link = page.lead.link;
    let by_owner = match link.domain() {
        "doi.org" => true,
        "github.com" => page.copies.iter().any(|copy| lists.engine(copy.position).base() == "github"),
        _ => false,
    };
    let owner = by_owner.then(|| link.path().split(['/', '%']).nth(1)).flatten();
    (link.domain(), owner.map_or("".into(), |owner| owner.to_lowercase().into()))
}
