//! Turns engines' lists into one ranked answer. An answer is a pure function of the lists and the
//! options, whatever order the lists came in.

mod answer;
mod budget;
mod cap;
mod headline;
mod list;
mod options;
mod page;
mod pool;
mod repost;
mod similar;
mod slug;
#[cfg(test)]
mod tests;
mod words;

use answer::Ledger;
pub use answer::{Answer, DropReason, Dropped, MergedResult, Source, Stats};
pub use list::List;
pub use options::{GivenOptions, Options, SimilarityMode};
pub use pool::Pool;

use crate::link::Rules;

/// Identities and links were settled as the lists arrived; this is all that waits for the end.
/// The answer encodes to at most `room` bytes.
pub fn merge(pool: &Pool, options: &Options, rules: &Rules, room: usize) -> Answer {
    let mut ledger = Ledger::new(pool, options.explain);
    let mut pages = page::gather(pool, options, &mut ledger);
    page::rank(&mut pages);
    similar::fold(&mut pages, options, rules);
    cap::apply(&mut pages, options, &mut ledger);
    let room_left = budget::apply(&mut pages, options, room, &mut ledger);
    ledger.close(&pages, rules, room_left)
}
