//! The text layouts of MCP servers: labelled lines, markdown and a numbered list.
//!
//! Bodies are not escaped, so a record starts only where a whole header does. Text that starts in
//! no known way is an error message, and the URLs in it are never results.

use std::borrow::Cow;

use super::{
    ReadError, Reader, Reading, dates, failure,
    item::{tidied, without_highlighting},
};
use crate::ground::{SearchResult, text::first_bytes};

/// A header's URL line comes within this many lines of its title.
const HEADER_LINES: usize = 10;
const BODY_LABELS: [&str; 6] = ["Content:", "Description:", "Text:", "Summary:", "Highlights:", "Code/Highlights:"];
const CUT_OFF: &str = "the reply is cut off in its last result";

pub fn says_empty(text: &str) -> bool {
    const PHRASES: [&str; 7] = [
        "No search results found",
        "No code snippets or documentation found",
        "No web results found",
        "No news results found",
        "No video results found",
        "No results found",
        "Found 0 search results",
    ];
    PHRASES.iter().any(|phrase| text.trim_start().starts_with(phrase))
}

impl Reader<'_> {
    pub(super) fn layout(self, text: &str) -> Reading {
        let text: Cow<str> = if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() };
        let (first_line, rest) = text.split_once('\n').unwrap_or((&text, ""));
        if says_empty(&text) {
            Ok(Vec::new())
        } else if first_line.starts_with("Summarizer key:") {
            // Blocks may have been joined with no line break.
            self.deeper()?.text(first_line.find(r#"{"url""#).map_or(rest, |at| &text[at..]))
        } else if first_line.starts_with("Search Time:") && !rest.is_empty() {
            self.deeper()?.text(rest)
        } else if first_line.starts_with("Title:") {
            self.labelled(&text)
        } else if first_line.starts_with("Answer:") || first_line == "Detailed Results:" {
            match text.split_once("Detailed Results:").map(|(_, records)| records.trim()) {
                Some(records) if records.is_empty() || records.starts_with("Images:") => Ok(Vec::new()),
                Some(records) => self.labelled(records),
                None => failure("the reply is cut off before its results"),
            }
        } else if first_line.starts_with("## ") && markdown_header(&text).is_some() {
            self.markdown(&text)
        } else if let Some(count) =
            first_line.strip_prefix("Found ").and_then(|line| line.split_once(" search result")?.0.parse().ok())
        {
            self.numbered(rest.trim_start(), count)
        } else if text.starts_with('<') {
            let title = first_bytes(&text, 4096).split_once("<title>").and_then(|(_, rest)| rest.split_once('<'));
            failure(&format!(
                "the reply is an HTML page, not results: {}",
                title.map_or("no title", |(title, _)| title)
            ))
        } else {
            failure(&text)
        }
    }

    pub(super) fn labelled_after_cards(self, text: &str) -> Option<Reading> {
        let (cards, _) = text.split_once("\n\nTitle:")?;
        text.contains("\nSite name:").then(|| self.layout(&text[cards.len() + 2..]))
    }

    /// Splits at each paragraph that begins with `opening` and passes `starts(before, from_there)`.
    fn records(
        self,
        text: &str,
        opening: &str,
        starts: impl Fn(&str, &str) -> bool,
        read: impl Fn(&str) -> Result<SearchResult, &'static str>,
    ) -> Reading {
        let paragraphs =
            memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).filter(|&at| text[..at].ends_with("\n\n"));
        let ends = paragraphs
            .filter(|&at| text[at..].starts_with(opening) && starts(&text[..at], &text[at..]))
            .chain([text.len()]);
        let mut start = 0;
        self.joined(ends.map(|end| {
            let result = read(text[std::mem::replace(&mut start, end)..end].trim_end());
            Ok(vec![tidied(result.map_err(|cause| ReadError::Failure(cause.into()))?)])
        }))
    }

    fn labelled(self, text: &str) -> Reading {
        // A body can hold anything, so the layout is told from the first header up to its body.
        let lines = || text.lines().take(HEADER_LINES).take_while(|line| !line.is_empty());
        let body_at = lines().position(|line| BODY_LABELS.iter().any(|label| line.starts_with(label)));
        let has_label =
            |label: &str| lines().take(body_at.map_or(HEADER_LINES, |at| at + 1)).any(|line| line.starts_with(label));
        let is_ruled = ["Published:", "Highlights:", "Code/Highlights:"].into_iter().any(has_label);
        let is_bocha = has_label("Description:") && text.contains("\nSite name:");
        // The line that every record of this layout has after its URL.
        let closings = [
            (is_bocha, "\nSite name:"),
            (is_ruled && has_label("Author:"), "\nAuthor:"),
            (has_label("Content:"), "\nContent:"),
        ];
        let closing = closings.into_iter().find_map(|(applies, label)| applies.then_some(label));
        let starts = |before: &str, record: &str| {
            let last_line = || before.trim_end().rsplit('\n').next().unwrap_or_default();
            has_header(record)
                && (!is_ruled || last_line() == "---")
                && (!is_bocha || ["Site name:", "{", "[", "}", "]"].iter().any(|start| last_line().starts_with(start)))
        };
        let (before, last_paragraph) = text.rsplit_once("\n\n").unwrap_or(("---", text));
        let is_header_only = || last_paragraph.lines().skip(1).all(|line| line.contains(": ") || !line.contains(' '));
        let could_start_record = last_paragraph.starts_with("Title:") && (!is_ruled || before.ends_with("---"));
        if could_start_record && !has_header(last_paragraph) && is_header_only() {
            return failure(CUT_OFF);
        }
        self.records(text, "Title:", starts, |record| {
            let is_whole = has_header(record) && closing.is_none_or(|label| record.contains(label));
            is_whole.then(|| self.labelled_record(record)).ok_or(CUT_OFF)
        })
    }

    fn labelled_record(self, record: &str) -> SearchResult {
        let mut result: SearchResult = SearchResult::default();
        let mut rest = record.strip_suffix("\n---").unwrap_or(record);
        while !rest.is_empty() {
            let (line, after_line) = rest.split_once('\n').unwrap_or((rest, ""));
            let (label, value) = line.split_once(':').unwrap_or_default();
            let body = rest.get(label.len() + 1..).unwrap_or_default();
            let value = Some(value.trim()).filter(|value| !["N/A", "None", ""].contains(value));
            let until = |end: Option<usize>| body.split_at(end.unwrap_or(body.len()));
            rest = after_line;
            match (label, value) {
                ("Title", Some(title)) if result.title.is_empty() => result.title = title.into(),
                ("URL", Some(url)) if result.url.is_empty() => result.url = url.into(),
                ("Published" | "Published Date" | "Published date", Some(date)) => {
                    result.published_at = dates::parse(date, self.now)
                }
                ("Author", Some(author)) => drop(result.metadata.insert("author".into(), author.into())),
                ("Site name", site) => {
                    result.metadata.extend(site.map(|site| ("site".into(), site.into())));
                    break;
                }
                // The archived Brave server puts the URL last, and leaves the markup in.
                ("Description", _) if result.url.is_empty() && result.snippet.is_empty() => {
                    let (snippet, after) = until(body.find("\nURL:"));
                    (result.snippet, rest) = (without_highlighting(snippet), after);
                }
                ("Description", _) if result.snippet.is_empty() => {
                    let (snippet, after) = until(body.rfind("\nPublished date:"));
                    (result.snippet, rest) = (if snippet.trim() == "None" { "" } else { snippet }.into(), after);
                }
                ("Content", _) => {
                    let (body, _) = until(body.rfind("\nFavicon:").or_else(|| body.rfind("\n\nImages:")));
                    let (snippet, content) = body.split_once("\nRaw Content:").unwrap_or((body, ""));
                    (result.snippet, result.content, rest) = (snippet.into(), content.into(), "");
                }
                ("Highlights" | "Code/Highlights" | "Summary", _) => (result.snippet, rest) = (body.into(), ""),
                ("Text", _) => (result.content, rest) = (body.into(), ""),
                _ => {}
            }
        }
        result
    }

    fn markdown(self, text: &str) -> Reading {
        let read = |record: &str| {
            let (title, url, body) = markdown_header(record).ok_or(CUT_OFF)?;
            Ok(SearchResult {
                url: url.trim().into(),
                title: title.into(),
                content: body.into(),
                ..SearchResult::default()
            })
        };
        let results = self.records(text, "## ", |_, record| markdown_header(record).is_some(), read)?;
        // A text that ends with a URL may have been cut inside it.
        if results.last().is_some_and(|last| last.snippet.is_empty()) { failure(CUT_OFF) } else { Ok(results) }
    }

    fn numbered(self, text: &str, count: usize) -> Reading {
        let read = |record: &str| {
            let (title, url, body) = numbered_header(record).ok_or(CUT_OFF)?;
            let (snippet, date) =
                body.rsplit_once("   Date: ").filter(|(_, date)| !date.contains('\n')).unwrap_or((body, ""));
            let published_at = dates::parse(date, self.now);
            Ok(SearchResult {
                url: url.into(),
                title: title.into(),
                snippet: snippet.into(),
                published_at,
                ..SearchResult::default()
            })
        };
        let results = self.records(text, "", |_, record| numbered_header(record).is_some(), read)?;
        if results.len() < count {
            failure(&format!("the reply is cut off: it has {} of {count} results", results.len()))
        } else {
            Ok(results)
        }
    }
}

/// Whether a title line is followed by its URL line.
fn has_header(record: &str) -> bool {
    let mut in_description = false;
    for line in record.lines().skip(1).take(HEADER_LINES) {
        in_description |= line.starts_with("Description:");
        if line.starts_with("URL:") {
            return true;
        }
        if line.starts_with("Title:") || line.is_empty() && !in_description {
            break;
        }
    }
    false
}

/// The title, the URL and the rest of `## title`, a URL line, and a body.
fn markdown_header(record: &str) -> Option<(&str, &str, &str)> {
    let (title, rest) = record.strip_prefix("## ")?.split_once('\n')?;
    let rest = rest.strip_prefix('\n').unwrap_or(rest);
    let (url, body) = rest.split_once('\n').unwrap_or((rest, ""));
    (url.starts_with("https://") || url.starts_with("http://")).then_some((title, url, body))
}

/// The title, the URL and the rest of `1. **title**`, an indented URL line, and a body.
fn numbered_header(record: &str) -> Option<(&str, &str, &str)> {
    let (line, rest) = record.split_once('\n')?;
    let (number, title) = line.strip_suffix("**")?.split_once(". **")?;
    number.parse::<u32>().ok()?;
    let rest = rest.trim_start_matches(' ').strip_prefix("URL: ")?;
    let (url, body) = rest.split_once('\n').unwrap_or((rest, ""));
    Some((title, url.trim(), body))
}
