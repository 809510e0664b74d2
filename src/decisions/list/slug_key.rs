//! Finds the candidates for the rule of alike slugs, so that no two other links are compared.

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
