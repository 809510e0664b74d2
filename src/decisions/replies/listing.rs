//! The general reader for text: a numbered or bulleted list in which each entry has a title and a link.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    context::Context,
    dates,
    fields::{self, Field, is_absolute},
    item::tidied,
    json::folded,
    markup::Markup,
    outcome::{Reading, failure},
    records::CUT_OFF,
    wording::{is_heading, sounds_like_failure},
};
use crate::ground::SearchResult;

/// The number at the start of a line, as in `1.`, `[1]`, `### 1)` or `Result 1:`, and the rest of it.
fn numbered(line: &str) -> Option<(usize, &str)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^[#* ]{0,7}(?:\[([0-9]{1,4})\]|(?:Result|Source|结果) ?([0-9]{1,4})[.:：]?|([0-9]{1,4})(?:[.:)] |、))",
        )
        .expect("a valid pattern")
    });
    let found = NUMBER.captures(line)?;
    let number = found.iter().skip(1).flatten().next()?.as_str().parse().ok()?;
    Some((number, line[found.get(0)?.end()..].trim()))
}

/// The title, the URL and the rest of a line that starts with `[title](url)`.
fn markdown_link(line: &str) -> Option<(&str, &str, &str)> {
    let (title, rest) = line.trim_start_matches(['-', '*', '#', ' ']).strip_prefix('[')?.split_once("](")?;
    // A URL may hold brackets of its own, so it ends at the first that closes none.
    let mut depth = 0;
    let end = rest.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth < 0
    })?;
    is_absolute(rest).then(|| (title, &rest[..end], rest[end + 1..].trim_start_matches(['*', ':', '-', '—', ' '])))
}

/// The field and the value of a line such as `- **URL**: …`.
fn labelled(line: &str) -> Option<(Field, &str)> {
    let (label, value) = line.split_once([':', '：']).filter(|(label, _)| label.len() <= 32)?;
    let (field, _) = fields::named(&folded(label.trim_matches(|c: char| !c.is_alphanumeric())))?;
    Some((field, value.trim_start_matches('*').trim()))
}

impl Context<'_> {
    /// `None` if the text is no such list. An error's advice can be one too, so the list must stand
    /// alone or under a line that announces results.
    pub fn listing(self, text: &str) -> Option<Reading> {
        let mut heading = String::new();
        let mut entries: Vec<Vec<&str>> = Vec::new();
        let mut is_bulleted = false;
        for line in text.lines().map(str::trim).filter(|line| !line.trim_matches('-').is_empty()) {
            let (number, rest) = numbered(line).filter(|_| !is_bulleted).unwrap_or((0, line));
            is_bulleted |= entries.is_empty() && number == 0 && markdown_link(line).is_some();
            if number == entries.len() + 1 || is_bulleted && markdown_link(line).is_some() {
                entries.push(vec![rest]);
            } else if let Some((count, entry)) = Some(entries.len()).zip(entries.last_mut()) {
                // Jina repeats the entry's number on each of its lines.
                entry.push(if number == count { rest } else { line });
            } else {
                heading.push_str(line);
            }
        }
        if !heading.is_empty() && !is_heading(&heading) {
            return None;
        }
        let first = self.listed_result(entries.first()?)?;
        if heading.is_empty() && entries.len() == 1 && sounds_like_failure(&first.title) {
            return None;
        }
        Some(self.joined(entries.iter().map(|lines| match self.listed_result(lines) {
            Some(result) => Ok(vec![result]),
            None => failure(CUT_OFF),
        })))
    }

    fn listed_result(self, lines: &[&str]) -> Option<SearchResult> {
        let mut result = SearchResult::<String>::default();
        let mut body = Vec::new();
        for &line in lines {
            let needs_url = result.url.is_empty();
            if let Some((title, url, rest)) = markdown_link(line).filter(|_| needs_url && result.title.is_empty()) {
                (result.title, result.url) = (title.into(), url.into());
                body.push(rest);
                continue;
            }
            match labelled(line) {
                _ if needs_url && is_absolute(line) => result.url = line.into(),
                Some((Field::Link | Field::OtherUrl, url)) if needs_url && is_absolute(url) => result.url = url.into(),
                Some((Field::Title, title)) if result.title.is_empty() => result.title = title.into(),
                Some((Field::Published, date)) if result.published_at.is_none() => {
                    result.published_at = dates::parse(date, self.now)
                }
                Some((Field::Snippet | Field::Body | Field::Content, text)) => body.push(text),
                _ if result.title.is_empty() => result.title = line.trim_matches(['*', '#', ' ']).into(),
                _ => body.push(line),
            }
        }
        result.title = Markup::Auto.remove(result.title);
        result.snippet = Markup::Auto.remove(body.join("\n"));
        (!result.url.is_empty() && !result.title.is_empty()).then(|| tidied(result))
    }
}
