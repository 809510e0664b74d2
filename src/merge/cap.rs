//! Keeps one site from filling the answer.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::{DropReason, Ledger, Options, page::Page};

pub fn apply<'a>(pages: &mut Vec<Page<'a>>, options: &Options, ledger: &mut Ledger<'a>) {
    if options.max_per_domain >= pages.len() {
        return;
    }
    let mut counts = HashMap::with_capacity(pages.len());
    pages.retain(|page| {
        let count = counts.entry(group(page)).or_insert(0);
        let is_exempt = options.asks_for(page.lead.link);
        *count += usize::from(!is_exempt);
        let is_kept = is_exempt || *count <= options.max_per_domain;
        if !is_kept {
            ledger.remove_page(page, DropReason::Capped);
        }
        is_kept
    });
}

/// The domain, and on the two hosts that hold everyone's work, whose work it is.
fn group<'a>(page: &Page<'a>) -> (&'a str, Cow<'a, str>) {
    let link = page.lead.link;
    let by_owner = match link.domain() {
        "doi.org" => true,
        "github.com" => page.copies.iter().any(|copy| copy.engine.base() == "github"),
        _ => false,
    };
    let owner = by_owner.then(|| link.path().split(['/', '%']).nth(1)).flatten();
    (link.domain(), owner.map_or("".into(), |owner| owner.to_lowercase().into()))
}
