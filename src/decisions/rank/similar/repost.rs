//! Whether two pages on different sites are one article. Titles only find the candidates: a book
//! and its shop listing share a title too, so the text must agree as well.

use std::{cell::OnceCell, sync::LazyLock};

use foldhash::{HashMap, HashMapExt};
use regex::Regex;

use crate::{
    decisions::rank::page::Page,
    ground::{
        headline::{self, segments},
        link::{Link, PageKind, Rules},
        text::first_bytes,
        words::{self, Word, weight, words},
    },
};

// In the weights of `Word`, where two is one English word.
const MIN_SHARED_TEXT: usize = 20;
/// This much shared text is enough, however long the rest is.
const AMPLE_SHARED_TEXT: usize = 70;
const MIN_OWN_ENDING: usize = 8;

const TEXT_BYTES: usize = 900;
/// Text counts as shared in runs of at least this many words.
const RUN: usize = 5;
/// Titles of pages that read alike everywhere: walls in front of any site's content, notices that
/// every organisation issues, and answers that all begin by quoting one exercise.
const BOILERPLATE: &str = r"(?i-u)access denied|access to this page|not found|just a moment|are you a robot|you are human|enable javascript|sign in to|log in to|(privacy|cookie|refund) (policy|notice)|terms (of|and)|for sale|statement( 20\d\d)?\s*$|leetcode|页面不存在|安全验证|放假|的通知|隐私政策|力扣";

static IS_BOILERPLATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(BOILERPLATE).expect("a valid pattern"));

/// Reads pages as articles, each at most once, and only those that have a candidate.
pub struct Articles<'a> {
    pages: &'a [Page<'a>],
    rules: &'a Rules,
    read: Vec<OnceCell<Option<Box<Article<'a>>>>>,
}

/// Each part is worked out when it is first needed, the cheapest first.
struct Article<'a> {
    page: &'a Page<'a>,
    headline_text: &'a str,
    headline: Vec<Word>,
    title: OnceCell<Vec<Word>>,
    /// `None` for a page that is no article.
    text: OnceCell<Option<Text>>,
}

struct Text {
    words: Vec<Word>,
    /// Each run that is not from the title, by hash, with where it first starts.
    runs: HashMap<u64, usize>,
}

impl<'a> Articles<'a> {
    pub fn new(pages: &'a [Page<'a>], rules: &'a Rules) -> Self {
        Self { pages, rules, read: pages.iter().map(|_| OnceCell::new()).collect() }
    }

    fn article(&self, at: usize) -> Option<&Article<'a>> {
        let read = || {
            let page = &self.pages[at];
            let headline_text = headline::of(page.title())?;
            let headline = words::collected(headline_text);
            (weight(&headline) >= headline::MIN_WEIGHT).then(|| {
                Box::new(Article { page, headline_text, headline, title: OnceCell::new(), text: OnceCell::new() })
            })
        };
        self.read[at].get_or_init(read).as_deref()
    }

    pub fn are_one(&self, a: usize, b: usize) -> bool {
        let links @ [link_a, link_b] = [a, b].map(|page| self.pages[page].lead.link);
        let is_one_site = link_a.domain() == link_b.domain();
        // Within one site, one title and text is a template, a translation or another version.
        if is_one_site
            && (link_a.path() == link_b.path()
                || !links.iter().all(|link| link.is_kind(PageKind::Platform, self.rules)))
        {
            return false;
        }
        let texts = || {
            let (a, b) = self.article(a).zip(self.article(b)).filter(|(a, b)| a.has_title_of(b))?;
            Some((a.text(self.rules)?, b.text(self.rules)?))
        };
        texts().is_some_and(|(a, b)| !is_one_site && share_story_id(link_a, link_b) || a.agrees_with(b))
    }
}

/// Sites of one publisher serve a story under one slug or id, which stands in for its text.
fn share_story_id(a: Link, b: Link) -> bool {
    let slug = a.parent_and_slug().1;
    let has_id = || slug.bytes().filter(u8::is_ascii_digit).count() >= 7 && slug.len() >= 24;
    a.path() == b.path() && a.query() == b.query() && a.path().matches('/').count() >= 3 && has_id()
}

impl Article<'_> {
    fn title(&self) -> &[Word] {
        self.title.get_or_init(|| segments(self.page.title()).flat_map(words).collect())
    }

    /// The words of the title before its headline.
    fn lead_in(&self) -> Vec<Word> {
        segments(self.page.title()).take_while(|&segment| segment != self.headline_text).flat_map(words).collect()
    }

    fn has_title_of(&self, other: &Self) -> bool {
        let within = |short: &Self, long: &Self| {
            let (ours, theirs) = (&short.headline[..], &long.headline[..]);
            if ["...", "…"].iter().any(|cut| short.headline_text.trim_end().ends_with(cut)) {
                // The last word may be cut too.
                return theirs.starts_with(&ours[..ours.len() - 1]);
            }
            let extra = theirs.strip_prefix(ours).or_else(|| theirs.strip_suffix(ours));
            extra.is_some_and(|extra| 3 * weight(extra) <= weight(ours) && !extra.iter().any(|word| word.is_number))
        };
        // After two different lead-ins, the supposed headline is a site's long name.
        let leads_agree = |ours: Vec<Word>, theirs: Vec<Word>| ours.is_empty() || theirs.is_empty() || ours == theirs;
        (within(self, other) || within(other, self))
            && (self.page.title() == other.page.title()
                || leads_agree(self.lead_in(), other.lead_in())
                    && !words::numbers_conflict(self.title(), other.title()))
    }

    fn text(&self, rules: &Rules) -> Option<&Text> {
        let read = || {
            let (lead, snippet, content) = (self.page.lead, self.page.snippet(), self.page.content());
            if lead.link.path().is_empty()
                || lead.link.is_kind(PageKind::NotArticle, rules)
                || IS_BOILERPLATE.is_match(self.headline_text)
            {
                return None;
            }
            let run_hash = |run: &[Word]| run.iter().fold(0, |hash: u64, word| hash.rotate_left(11) ^ word.hash);
            let [snippet, content] = [snippet, content].map(|text| first_bytes(text, TEXT_BYTES));
            let words = words::collected(if snippet.len() >= content.len() { snippet } else { content });
            let mut runs = HashMap::with_capacity(words.len());
            for (start, run) in words.windows(RUN).enumerate() {
                runs.entry(run_hash(run)).or_insert(start);
            }
            for run in self.title().windows(RUN) {
                runs.remove(&run_hash(run));
            }
            Some(Text { words, runs })
        };
        self.text.get_or_init(read).as_ref()
    }
}

impl Text {
    fn agrees_with(&self, other: &Self) -> bool {
        let shared_starts: Vec<_> =
            self.runs.iter().filter_map(|(run, &ours)| Some([ours, *other.runs.get(run)?])).collect();
        // One wording with other figures is a template: another day's prices or scores.
        let leads_to_other_figures = |&[ours, theirs]: &[usize; 2]| {
            self.words
                .get(ours + RUN)
                .zip(other.words.get(theirs + RUN))
                .is_some_and(|(a, b)| a.is_number && b.is_number && a != b)
        };
        if shared_starts.is_empty() || shared_starts.iter().any(leads_to_other_figures) {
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
        // Texts that both go on, each in its own way, quote one passage or share one formula.
        let own_ending = |side: usize, words: &[Word]| {
            weight(&words[shared_starts.iter().map(|starts| starts[side] + RUN).max().unwrap_or(0)..])
        };
        let have_own_endings = own_ending(0, &self.words).min(own_ending(1, &other.words)) >= MIN_OWN_ENDING;
        shared >= AMPLE_SHARED_TEXT
            || !have_own_endings
                && shared >= MIN_SHARED_TEXT
                && 2 * shared >= weight(&self.words).min(weight(&other.words))
    }
}
