//! Cuts an answer to the size asked for, and to what a client will accept.
//!
//! Text is shortened before a result is dropped, and the longest texts are shortened first.

use super::{DropReason, Ledger, Options, page::Page};
use crate::types::text::{first_bytes, first_chars};

/// A snippet shorter than this says too little, so the last results go instead.
const MIN_SNIPPET_CHARS: usize = 80;
/// A longer title is some page's whole text, and should not push results out.
const AMPLE_TITLE_CHARS: usize = 200;

// What the encodings add to the text, at most.
const REPLY_BYTES: usize = 256;
const RESULT_BYTES: usize = 72;
const SOURCE_BYTES: usize = 48;
const PAIR_BYTES: usize = 16;

/// A way to measure text, and to cut it to a measure.
struct Unit {
    size: fn(&str) -> usize,
    cut: fn(&str, usize) -> &str,
}

const CHARS: Unit = Unit { size: |text| text.chars().count(), cut: first_chars };
const BYTES: Unit = Unit { size: str::len, cut: first_bytes };

/// Returns the bytes that the reply still has room for.
pub fn apply<'a>(pages: &mut Vec<Page<'a>>, options: &Options, room: usize, ledger: &mut Ledger<'a>) -> usize {
    let mut keep_first = |pages: &mut Vec<Page<'a>>, count: usize| {
        pages.drain(count.min(pages.len())..).for_each(|page| ledger.remove_page(&page, DropReason::OverBudget));
    };
    keep_first(pages, options.max_results);
    for page in pages.iter_mut() {
        shorten(page, Field::Snippet, options.max_snippet_chars, &CHARS);
    }
    if options.max_total_chars < usize::MAX && text_size(pages, &CHARS) > options.max_total_chars {
        pages.iter_mut().for_each(|page| shorten(page, Field::Title, AMPLE_TITLE_CHARS, &CHARS));
        let least = |page: &Page| (CHARS.size)(page.title) + (CHARS.size)(first_chars(page.snippet, MIN_SNIPPET_CHARS));
        let totals = pages.iter().scan(0, |total, page| {
            *total += least(page);
            Some(*total)
        });
        let fitting = totals.take_while(|&total| total <= options.max_total_chars).count();
        keep_first(pages, fitting.max(1));
        fit_text(pages, options.max_total_chars, &CHARS);
    }

    let mut room = room.saturating_sub(REPLY_BYTES);
    pages.retain(|page| match room.checked_sub(fixed_bytes(page)) {
        Some(left) => {
            room = left;
            true
        }
        None => {
            ledger.remove_page(page, DropReason::OverBudget);
            false
        }
    });
    room - fit_text(pages, room, &BYTES)
}

/// The size of all in a result that cannot be shortened.
fn fixed_bytes(page: &Page) -> usize {
    let link = page.lead.link;
    let copies = page.copies.iter().map(|copy| {
        let metadata = copy.entry.row.metadata.iter().map(|(key, value)| PAIR_BYTES + key.len() + value.len());
        SOURCE_BYTES + copy.engine.name().len() + copy.entry.url().len() + metadata.sum::<usize>()
    });
    RESULT_BYTES + 2 * link.url().len() + link.domain().len() + copies.sum::<usize>()
}

#[derive(Clone, Copy)]
enum Field {
    Content,
    Snippet,
    Title,
}

impl Field {
    fn of<'p, 'a>(self, page: &'p mut Page<'a>) -> &'p mut &'a str {
        match self {
            Self::Content => &mut page.content,
            Self::Snippet => &mut page.snippet,
            Self::Title => &mut page.title,
        }
    }
}

fn shorten(page: &mut Page, field: Field, size: usize, unit: &Unit) {
    let whole = *field.of(page);
    let cut = (unit.cut)(whole, size);
    *field.of(page) = cut;
    page.truncated |= cut.len() < whole.len();
}

fn text_size(pages: &[Page], unit: &Unit) -> usize {
    pages.iter().flat_map(|page| [page.title, page.snippet, page.content]).map(unit.size).sum()
}

/// Shortens content, then snippets, then titles, until all fit in `room`. Returns their size.
fn fit_text(pages: &mut [Page], room: usize, unit: &Unit) -> usize {
    let mut total = text_size(pages, unit);
    for field in [Field::Content, Field::Snippet, Field::Title] {
        if total <= room {
            break;
        }
        let mut sizes: Vec<_> = pages.iter_mut().map(|page| (unit.size)(field.of(page))).collect();
        let others = total - sizes.iter().sum::<usize>();
        let level = level(&mut sizes, room.saturating_sub(others));
        pages.iter_mut().for_each(|page| shorten(page, field, level, unit));
        total = others + pages.iter_mut().map(|page| (unit.size)(field.of(page))).sum::<usize>();
    }
    total
}

/// The greatest size to which all longer texts can be cut so that the sum fits in `room`.
fn level(sizes: &mut [usize], mut room: usize) -> usize {
    sizes.sort_unstable();
    for (done, &size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}
