//! A URL's clean link, page identity and site.
//!
//! The link is for opening, so it keeps its bytes and loses only wrappers and trackers. The
//! identity is for comparing, so it loses every difference of spelling.

mod marks;
mod parts;
mod pattern;
mod rules;
mod spelling;
mod table;
mod template;
#[cfg(test)]
mod tests;

pub use marks::Marks;
pub use parts::domain_name;
use rules::RuleId;
pub use rules::Rules;
use spelling::Spelling;
pub use table::{PageKind, Settings};

/// A URL that is usable, with all that was worked out from it.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    text: &'a str,
    marks: &'a Marks,
}

impl<'a> Link<'a> {
    /// `text` is the one that the marks were read into.
    pub fn new(text: &'a str, marks: &'a Marks) -> Self {
        Self { text, marks }
    }

    fn part(self, start: u32, end: u32) -> &'a str {
        &self.text[start as usize..end as usize]
    }

    /// The URL unwrapped and without trackers, and otherwise as given.
    pub fn url(self) -> &'a str {
        self.part(self.marks.start, self.marks.host)
    }

    /// The link with https and no trailing slash.
    pub fn canonical_url(self) -> String {
        parts::canonical(self.url())
    }

    /// Equal for two links exactly when they are one page.
    pub fn identity(self) -> &'a str {
        if self.has_site_id() { self.part(self.marks.site_id, self.marks.end) } else { self.address() }
    }

    pub fn identity_hash(self) -> u64 {
        self.marks.identity_hash
    }

    /// The link's host in lower-case ASCII.
    pub fn host(self) -> &'a str {
        self.part(self.marks.host, self.marks.site)
    }

    /// The registrable domain, or the whole host if it has none.
    pub fn domain(self) -> &'a str {
        self.part(self.marks.domain, self.marks.site)
    }

    /// The host and port without `www` and the like.
    pub fn site(self) -> &'a str {
        self.part(self.marks.site, self.marks.path)
    }

    /// The decoded path, with no trailing slash.
    pub fn path(self) -> &'a str {
        self.part(self.marks.path, self.marks.query)
    }

    /// The sorted query and the hash route.
    pub fn query(self) -> &'a str {
        self.part(self.marks.query, self.marks.site_id)
    }

    /// The path up to its last segment, and that segment.
    pub fn parent_and_slug(self) -> (&'a str, &'a str) {
        parts::split_last_segment(self.path())
    }

    /// Whether a site rule gave the identity.
    pub fn has_site_id(self) -> bool {
        self.marks.applied.site.is_some()
    }

    /// Orders the links of one page; the least is the one to show.
    pub fn drawbacks(self) -> [bool; 3] {
        [Spelling::SCHEME, Spelling::AMP.and(Spelling::MOBILE_HOST), Spelling::FRAGMENT]
            .map(|kind| self.marks.applied.spelling.has(kind))
    }

    /// The name of the rule that best explains why `other`, spelt otherwise, is this page.
    pub fn rule_joining<'r>(self, other: Link, rules: &'r Rules) -> &'r str {
        let (ours, theirs) = (self.marks.applied, other.marks.applied);
        let differing = |a: Option<RuleId>, b: Option<RuleId>| a.or(b).filter(|_| a != b);
        let tracker = theirs.tracker.or(ours.tracker);
        let named = if self.address() != other.address() {
            theirs.site.or(ours.site)
        } else if self.url() == other.url() {
            theirs.wrapper.or(ours.wrapper).filter(|_| ours.wrapper != theirs.wrapper || tracker.is_none()).or(tracker)
        } else {
            differing(theirs.wrapper, ours.wrapper).or(differing(theirs.alias, ours.alias)).or(tracker)
        };
        named.map_or_else(|| ours.spelling.name_of_difference(theirs.spelling), |id| rules.name(id))
    }

    pub fn is_kind(self, kind: PageKind, rules: &Rules) -> bool {
        rules.is_kind(self.site(), self.path(), kind)
    }

    /// The site, path and query together: the identity, where no site rule applies.
    fn address(self) -> &'a str {
        self.part(self.marks.site, self.marks.site_id)
    }
}
