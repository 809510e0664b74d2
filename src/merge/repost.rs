//! Whether two pages on different sites are one article. Titles only find the candidates: a book
//! and its shop listing share a title too, so the text must agree as well.

use std::{cell::OnceCell, cmp::Ordering};

use super::{
    page::Page,
    words::{self, TITLE_BYTES, Word, weight, words},
};
use crate::{
    link::{self, Link, PageKind, Rules},
    types::text::first_bytes,
};

// In the weights of `Word`, where two is one English word.
const MIN_HEADLINE: usize = 10;
const KEY_WEIGHT: usize = 8;
const MIN_SHARED_TEXT: usize = 20;
/// This much shared text is enough, however long the rest is.
const AMPLE_SHARED_TEXT: usize = 70;

const TEXT_BYTES: usize = 900;
/// Text counts as shared in runs of at least this many words.
const RUN: usize = 5;
/// Pages that stand in front of any site's content, and read alike everywhere.
const WALLS: [&str; 14] = [
    "access denied",
    "access to this page",
    "not found",
    "just a moment",
    "are you a robot",
    "you are human",
    "enable javascript",
    "sign in to",
    "log in to",
    "privacy policy",
    "terms of",
    "for sale",
    "页面不存在",
    "安全验证",
];

/// The parts of a title between separators, without leading tags such as `[PDF]`.
fn segments(title: &str) -> impl Iterator<Item = &str> {
    let title = first_bytes(title, TITLE_BYTES).trim();
    let tagged = [('[', ']'), ('【', '】'), ('(', ')')]
        .iter()
        .find_map(|&(open, close)| title.strip_prefix(open)?.split_once(close));
    let mut rest = Some(tagged.filter(|(tag, _)| tag.len() <= 24).map_or(title, |(_, after)| after));
    std::iter::from_fn(move || {
        let text = rest?;
        let bytes = text.as_bytes();
        let separator = memchr::memchr3_iter(b'-', b'|', b'_', bytes).find(|&at| {
            let (before, after) =
                (at.checked_sub(1).map_or(b' ', |at| bytes[at]), bytes.get(at + 1).copied().unwrap_or(b' '));
            bytes[at] == b'|' || !before.is_ascii() || before == b' ' && after == b' '
        });
        let dash = || [" – ", " — "].iter().find_map(|dash| Some((text.find(dash)?, dash.len())));
        let (end, width) =
            separator.map(|at| (at, 1)).or_else(|| (!text.is_ascii()).then(dash)?).unwrap_or((text.len(), 1));
        rest = text.get(end + width..);
        Some(&text[..end])
    })
}

/// The first segment long enough to be a headline, rather than a topic or a site's name.
fn headline(title: &str) -> Option<(&str, Vec<Word>)> {
    segments(title).filter(|segment| segment.len() >= MIN_HEADLINE).find_map(|segment| {
        let mut found = Vec::with_capacity(24);
        found.extend(words(segment));
        (weight(&found) >= MIN_HEADLINE).then_some((segment, found))
    })
}

/// Hashes of a headline's start and end: engines cut the end, and sites put labels at the start.
pub fn keys(title: &str) -> Option<[u64; 2]> {
    fn key<'a>(seed: u64, words: impl Iterator<Item = &'a Word>) -> u64 {
        let taken =
            words.scan(0, |sum, word| (*sum < KEY_WEIGHT).then(|| *sum += usize::from(word.weight)).map(|()| word));
        link::hash(taken.fold(seed, |hash, word| hash.rotate_left(13) ^ word.hash))
    }
    let (_, words) = headline(title)?;
    Some([key(1, words.iter()), key(2, words.iter().rev())])
}

/// Reads pages as articles, each at most once, and only those that have a candidate.
pub struct Articles<'a> {
    pages: &'a [Page<'a>],
    rules: &'a Rules,
    read: Vec<OnceCell<Option<Box<Article>>>>,
}

struct Article {
    headline: Vec<Word>,
    is_cut: bool,
    title: Vec<Word>,
    /// The words of the title before its headline.
    lead_in: Vec<Word>,
    on_platform: bool,
    text: OnceCell<Text>,
}

struct Text {
    words: Vec<Word>,
    /// Each run that is not from the title, by hash, with where it starts.
    runs: Vec<(u64, usize)>,
}

impl<'a> Articles<'a> {
    pub fn new(pages: &'a [Page<'a>], rules: &'a Rules) -> Self {
        Self { pages, rules, read: pages.iter().map(|_| OnceCell::new()).collect() }
    }

    fn article(&self, at: usize) -> Option<&Article> {
        let read = || {
            let Page { title, lead, .. } = self.pages[at];
            let (text, headline) = headline(title)?;
            let lower = text.to_lowercase();
            let is_article = !lead.link.path().is_empty()
                && !WALLS.iter().any(|wall| lower.contains(wall))
                && !self.rules.is_kind(lead.link, PageKind::NotArticle);
            is_article.then(|| {
                Box::new(Article {
                    headline,
                    is_cut: text.trim_end().ends_with("...") || text.trim_end().ends_with('…'),
                    title: segments(title).flat_map(words).collect(),
                    lead_in: segments(title).take_while(|&segment| segment != text).flat_map(words).collect(),
                    on_platform: self.rules.is_kind(lead.link, PageKind::Platform),
                    text: OnceCell::new(),
                })
            })
        };
        self.read[at].get_or_init(read).as_deref()
    }

    pub fn are_one(&self, a: usize, b: usize) -> bool {
        let (Some(article_a), Some(article_b)) = (self.article(a), self.article(b)) else {
            return false;
        };
        let (page_a, page_b) = (&self.pages[a], &self.pages[b]);
        let (link_a, link_b) = (page_a.lead.link, page_b.lead.link);
        // Within one site, one title and text is a template, a translation or another version.
        let two_publishers = link_a.domain() != link_b.domain()
            || article_a.on_platform && article_b.on_platform && link_a.path() != link_b.path();
        two_publishers
            && article_a.has_headline_of(article_b)
            && (link_a.domain() != link_b.domain() && share_story_id(link_a, link_b)
                || article_a.text(page_a).agrees_with(article_b.text(page_b)))
    }
}

/// Sites of one publisher serve a story under one slug or id, which stands in for its text.
fn share_story_id(a: &Link, b: &Link) -> bool {
    let slug = a.parent_and_slug().1;
    let has_id = || slug.bytes().filter(u8::is_ascii_digit).count() >= 7 && slug.len() >= 24;
    a.path() == b.path() && a.query() == b.query() && a.path().matches('/').count() >= 3 && has_id()
}

impl Article {
    fn has_headline_of(&self, other: &Self) -> bool {
        let within = |short: &Self, long: &Self| {
            let (ours, theirs) = (&short.headline[..], &long.headline[..]);
            if short.is_cut {
                // The last word may be cut too.
                return theirs.starts_with(&ours[..ours.len() - 1]);
            }
            let extra = theirs.strip_prefix(ours).or_else(|| theirs.strip_suffix(ours));
            extra.is_some_and(|extra| 3 * weight(extra) <= weight(ours) && !extra.iter().any(|word| word.is_number))
        };
        // After two different lead-ins, the supposed headline is a site's long name.
        let leads_agree = self.lead_in.is_empty() || other.lead_in.is_empty() || self.lead_in == other.lead_in;
        leads_agree
            && (within(self, other) || within(other, self))
            && !words::numbers_conflict(&self.title, &other.title)
    }

    fn text(&self, page: &Page) -> &Text {
        self.text.get_or_init(|| {
            let run_hash = |run: &[Word]| run.iter().fold(0, |hash: u64, word| hash.rotate_left(11) ^ word.hash);
            let texts = [page.snippet, page.content].map(|text| first_bytes(text, TEXT_BYTES));
            let words: Vec<_> = words(if texts[0].len() >= texts[1].len() { texts[0] } else { texts[1] }).collect();
            let mut of_title: Vec<_> = self.title.windows(RUN).map(run_hash).collect();
            of_title.sort_unstable();
            let mut runs: Vec<_> = words
                .windows(RUN)
                .map(run_hash)
                .zip(0..)
                .filter(|(hash, _)| of_title.binary_search(hash).is_err())
                .collect();
            runs.sort_unstable();
            runs.dedup_by_key(|(hash, _)| *hash);
            Text { words, runs }
        })
    }
}

impl Text {
    fn agrees_with(&self, other: &Self) -> bool {
        let mut shared_starts = Vec::new();
        let (mut ours, mut theirs) = (self.runs.iter().peekable(), other.runs.iter().peekable());
        while let (Some(&&(our_hash, our_start)), Some(&&(their_hash, their_start))) = (ours.peek(), theirs.peek()) {
            match our_hash.cmp(&their_hash) {
                Ordering::Less => drop(ours.next()),
                Ordering::Greater => drop(theirs.next()),
                Ordering::Equal => {
                    // One wording with other figures is a template: another day's prices or scores.
                    if let (Some(a), Some(b)) = (self.words.get(our_start + RUN), other.words.get(their_start + RUN))
                        && a.is_number
                        && b.is_number
                        && a != b
                    {
                        return false;
                    }
                    shared_starts.push([our_start, their_start]);
                    ours.next();
                    theirs.next();
                }
            }
        }
        if shared_starts.is_empty() {
            return false;
        }
        let covered = |side: usize, words: &[Word]| {
            let mut is_shared = vec![false; words.len()];
            shared_starts.iter().for_each(|starts| is_shared[starts[side]..starts[side] + RUN].fill(true));
            words
                .iter()
                .zip(is_shared)
                .filter(|(_, is_shared)| *is_shared)
                .map(|(word, _)| usize::from(word.weight))
                .sum::<usize>()
        };
        let shared = covered(0, &self.words).min(covered(1, &other.words));
        shared >= AMPLE_SHARED_TEXT
            || shared >= MIN_SHARED_TEXT && 2 * shared >= weight(&self.words).min(weight(&other.words))
    }
}
