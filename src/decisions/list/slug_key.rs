//! Finds the candidates for the rules about slugs, so that no two other links are compared.

use crate::ground::{fingerprint, link::Link};

/// Equal for any two links that the rule could merge: those on one site, with one query, whose
/// paths differ only in case, separators, plurals and articles.
pub fn of(link: Link) -> Option<u64> {
    if link.path().is_empty() {
        return None;
    }
    // Skipping these letters wherever they stand is cheaper than finding the words. It lets in a
    // few more candidates, which the rule itself then refuses.
    let may_differ = |byte: u8| matches!(byte, b'-' | b'_' | b' ' | b's' | b'a' | b'n' | b't' | b'h' | b'e');
    let letters = link.path().bytes().map(|byte| byte.to_ascii_lowercase()).filter(|&byte| !may_differ(byte));
    Some(fingerprint(link.site().bytes().chain(letters).chain(link.query().bytes())))
}

/// Equal for links on one domain that end in one slug of several words. It finds the two addresses
/// of a page whose title is too short to have a headline.
pub fn on_domain(link: Link) -> Option<u64> {
    let slug = link.parent_and_slug().1;
    let is_phrase = memchr::memchr_iter(b'-', slug.as_bytes()).nth(1).is_some();
    is_phrase.then(|| fingerprint(link.domain().bytes().chain(slug.bytes())))
}
