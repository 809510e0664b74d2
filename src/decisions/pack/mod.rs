//! The third stage: from ranked pages to an answer of the size asked for.

mod budget;
mod result;

use super::{criteria::Criteria, rank::Ranked};
use crate::{
    api::{Answer, EngineStatus},
    ground::{Limits, link::Rules},
};

/// The answer encodes to at most `limits.reply_bytes`.
pub fn pack(ranked: Ranked, engines: Vec<EngineStatus>, criteria: &Criteria, rules: &Rules, limits: &Limits) -> Answer {
    let Ranked { lists, mut pages, mut ledger } = ranked;
    budget::keep_first(&mut pages, criteria.max_results(), &mut ledger);
    budget::fit_chars(&mut pages, criteria, &mut ledger);
    let room = limits.reply_bytes.saturating_sub(engines.iter().map(budget::status_bytes).sum());
    let room_left = budget::fit_reply(&mut pages, &lists, room, &mut ledger);
    let (stats, dropped) = ledger.close(&pages, &lists, room_left);
    let results = pages.into_iter().map(|page| result::of(page, &lists, rules)).collect();
    Answer { results, stats, engines, dropped }
}
