//! The part of a title that a repost would keep.

use super::{
    fingerprint,
    text::{first_bytes, is_han},
    words::{HIGHLIGHTS, TITLE_BYTES},
};

/// Five words, or ten Chinese characters, in the weights of `Word`.
pub const MIN_WEIGHT: usize = 10;
/// Letters at each end of a headline that make its keys. A Chinese character counts as two.
const KEY_LETTERS: usize = 16;

/// The parts of a title between separators, without leading tags such as `[PDF]`.
pub fn segments(title: &str) -> impl Iterator<Item = &str> {
    let title = first_bytes(title, TITLE_BYTES).trim_ascii();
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

/// The first segment that looks long enough to be a headline, rather than a topic or a site's name.
pub fn of(title: &str) -> Option<&str> {
    segments(title).find(|segment| {
        let count =
            |is_kind: fn(u8) -> bool| segment.bytes().fold(0, |count: u16, byte| count + u16::from(is_kind(byte)));
        usize::from(2 * count(|byte| matches!(byte, b' ' | b'-')) + 2 + count(|byte| byte >= 0xC0)) >= MIN_WEIGHT
    })
}

/// Hashes of a headline's start and end: engines cut the end, and sites put labels at the start.
pub fn keys(title: &str) -> Option<[u64; 2]> {
    let headline = of(title)?;
    if memchr::memchr(b'<', headline.as_bytes()).is_none() {
        return Some(keys_of_plain(headline));
    }
    Some(keys_of_plain(&HIGHLIGHTS.iter().fold(headline.to_owned(), |plain, tag| plain.replace(tag, ""))))
}

fn keys_of_plain(headline: &str) -> [u64; 2] {
    // This gives what the lines below would, without decoding characters.
    if headline.is_ascii() {
        let letters = || headline.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| (byte.into(), 1));
        return [key(letters()), key(letters().rev())];
    }
    let letters = || {
        headline.chars().filter(|&c| is_han(c) || c.is_alphanumeric()).map(|c| (c.into(), 1 + usize::from(is_han(c))))
    };
    [key(letters()), key(letters().rev())]
}

fn key(letters: impl Iterator<Item = (u32, usize)>) -> u64 {
    let (mut folded, mut count) = (0_u64, 0);
    for (letter, weight) in letters {
        folded = folded.rotate_left(7) ^ u64::from(letter | 0x20);
        count += weight;
        if count >= KEY_LETTERS {
            break;
        }
    }
    fingerprint(folded.to_le_bytes())
}
