//! A URL's clean link, page identity and site.
//!
//! The link is for opening, so it keeps its bytes and loses only wrappers and trackers. The
//! identity is for comparing, so it loses every difference of spelling.

mod parts;
mod rules;
mod spelling;
mod table;
mod template;
#[cfg(test)]
mod tests;

use std::{hash::BuildHasher, sync::LazyLock};

pub use parts::domain_name;
use parts::{Parts, with_scheme};
use rules::RuleId;
pub use rules::Rules;
use spelling::Spelling;
pub use table::{PageKind, Settings};

/// A URL that is usable, with all that was worked out from it.
#[derive(Clone, Debug)]
pub struct Link {
    /// The link, the host, the address and a site rule's identity, end to end in one allocation.
    text: String,
    host_at: usize,
    domain_at: usize,
    address_at: usize,
    path_at: usize,
    query_at: usize,
    address_end: usize,
    identity_hash: u64,
    applied: Applied,
}

/// The rules that took part in reading a link.
#[derive(Clone, Copy, Debug, Default)]
struct Applied {
    wrapper: Option<RuleId>,
    alias: Option<RuleId>,
    site: Option<RuleId>,
    tracker: Option<RuleId>,
    spelling: Spelling,
}

/// Hashes alike throughout one process, with a seed that callers cannot know.
pub fn hash(value: impl std::hash::Hash) -> u64 {
    static STATE: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    STATE.hash_one(value)
}

impl Link {
    /// `None` if `given` is empty, relative or not http(s).
    pub fn new(given: &str, rules: &Rules) -> Option<Self> {
        let text = with_scheme(given)?;
        let parts = Parts::new(&text)?;
        match rules.unwrap(&parts) {
            Some((wrapper, target)) => Some(Self::build(&Parts::new(&target)?, Some(wrapper), rules)),
            None => Some(Self::build(&parts, None, rules)),
        }
    }

    fn build(parts: &Parts, wrapper: Option<RuleId>, rules: &Rules) -> Self {
        let mut applied = Applied { wrapper, spelling: parts.spelling, ..Applied::default() };
        let plain_host = spelling::host(parts, &mut applied.spelling);
        let path = spelling::path(&parts.path, &mut applied.spelling);
        let alias = rules.alias(&plain_host);
        applied.alias = alias.map(|(id, _)| id);
        let site = alias.map_or(&*plain_host, |(_, host)| host);

        let mut params = parts.params();
        applied.tracker = rules.drop_trackers(site, &path, &mut params);

        let mut text = String::with_capacity(2 * parts.text.len() + parts.host.len());
        parts.write_link(applied.tracker.map(|_| &params[..]), &mut text);
        let host_at = text.len();
        text.push_str(&parts.host);
        let address_at = text.len();
        text.push_str(site);
        if let Some(port) = parts.port {
            text.push_str(&format!(":{port}"));
        }
        let path_at = text.len();
        let page = parts.port.is_none().then(|| rules.page(site, &path, &params)).flatten();
        match page {
            // On such sites a name like `index.html` or `amp` can be the page's own.
            Some(_) => text.push_str(&path),
            None => text.push_str(spelling::plain_path(&path, &mut applied.spelling)),
        }
        let query_at = text.len();
        let route = spelling::route(parts.fragment, &mut applied.spelling);
        spelling::write_query(params.iter(), &mut applied.spelling, &mut text);
        text.push_str(&route);
        let address_end = text.len();
        if let Some((id, rule, identity)) = page {
            applied.site = Some(id);
            text.push_str(&identity);
            let kept = params.iter().filter(|param| rule.keeps(param));
            spelling::write_query(kept, &mut applied.spelling, &mut text);
            text.push_str(&route);
        }

        let domain_at = address_at - parts.domain_len;
        let mut link =
            Self { text, host_at, domain_at, address_at, path_at, query_at, address_end, identity_hash: 0, applied };
        link.identity_hash = hash(link.identity());
        link
    }

    /// The URL unwrapped and without trackers, and otherwise as given.
    pub fn url(&self) -> &str {
        &self.text[..self.host_at]
    }

    /// The link with https and no trailing slash.
    pub fn canonical_url(&self) -> String {
        parts::canonical(self.url())
    }

    /// Equal for two links exactly when they are one page.
    pub fn identity(&self) -> &str {
        if self.has_site_id() { &self.text[self.address_end..] } else { self.address() }
    }

    pub fn identity_hash(&self) -> u64 {
        self.identity_hash
    }

    /// The link's host in lower-case ASCII.
    pub fn host(&self) -> &str {
        &self.text[self.host_at..self.address_at]
    }

    /// The registrable domain, or the whole host if it has none.
    pub fn domain(&self) -> &str {
        &self.text[self.domain_at..self.address_at]
    }

    /// The host and port without `www` and the like.
    pub fn site(&self) -> &str {
        &self.text[self.address_at..self.path_at]
    }

    /// The decoded path, with no trailing slash.
    pub fn path(&self) -> &str {
        &self.text[self.path_at..self.query_at]
    }

    /// The sorted query and the hash route.
    pub fn query(&self) -> &str {
        &self.text[self.query_at..self.address_end]
    }

    /// The path up to its last segment, and that segment.
    pub fn parent_and_slug(&self) -> (&str, &str) {
        self.path().rsplit_once('/').unwrap_or_default()
    }

    /// Whether a site rule gave the identity.
    pub fn has_site_id(&self) -> bool {
        self.applied.site.is_some()
    }

    /// Orders the links of one page; the least is the one to show.
    pub fn drawbacks(&self) -> [bool; 3] {
        [Spelling::SCHEME, Spelling::AMP.and(Spelling::MOBILE_HOST), Spelling::FRAGMENT]
            .map(|kind| self.applied.spelling.has(kind))
    }

    pub fn heap_bytes(&self) -> usize {
        self.text.capacity() + self.text.capacity() / 8
    }

    /// The name of the rule that best explains why `other`, spelt otherwise, is this page.
    pub fn rule_joining<'r>(&self, other: &Self, rules: &'r Rules) -> &'r str {
        let (ours, theirs) = (self.applied, other.applied);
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

    /// The site, path and query together: the identity, where no site rule applies.
    fn address(&self) -> &str {
        &self.text[self.address_at..self.address_end]
    }
}
