//! The second stage: from lists to pages, best first. It finds the copies of each page, filters,
//! scores, folds similar pages together and caps each site.

mod cap;
mod gather;
mod page;
mod similar;

use super::{criteria::Criteria, ledger::Ledger, lists::Lists, ranked::RankedPage};
use crate::ground::link::Rules;

#[derive(Clone, Debug)]
pub struct Ranked {
    pub(super) lists: Lists,
    pub(super) pages: Vec<RankedPage>,
    pub(super) ledger: Ledger,
}

pub fn rank(lists: Lists, criteria: &Criteria, rules: &Rules) -> Ranked {
    let mut ledger = Ledger::new(&lists, criteria.options.explain);
    let mut pages = gather::pages(&lists, criteria, &mut ledger);
    page::sort(&mut pages);
    similar::fold(&mut pages, criteria, rules);
    let pages = cap::apply(pages, &lists, criteria, &mut ledger);
    let pages = pages.into_iter().map(page::Page::into_ranked).collect();
    Ranked { lists, pages, ledger }
}
