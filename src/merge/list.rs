//! One engine's list for one query, prepared once so that any number of merges can share it.
//!
//! All of its text is in one allocation. With one for each field, a full cache scattered the free
//! memory that every call allocates from, and that cost more than the merge.

use std::collections::BTreeMap;

use super::{headline, slug};
use crate::{
    link::{Link, Marks, Rules},
    types::{Limits, SearchResult},
};

/// A longer snippet is more useful only up to here.
const AMPLE_SNIPPET_BYTES: usize = 400;

#[derive(Debug)]
pub struct List {
    text: String,
    rows: Box<[Row]>,
    heap_bytes: usize,
}

#[derive(Debug)]
pub(super) struct Row {
    /// Where the URL, title, snippet and content start in the text, and where they end.
    bounds: [u32; 5],
    marks: Option<Marks>,
    pub published_at: Option<jiff::Timestamp>,
    pub metadata: BTreeMap<String, String>,
    pub slug_key: Option<u64>,
    pub headline_keys: Option<[u64; 2]>,
    /// Less is better.
    pub title_faults: [bool; 3],
    pub snippet_merit: u16,
}

/// One result of a list.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    text: &'a str,
    pub row: &'a Row,
}

impl List {
    pub fn prepare(results: Vec<SearchResult>, rules: &Rules, limits: &Limits) -> Self {
        /// A URL is kept as given, as a link, and as an identity, which may take a little more.
        const AROUND_A_LINK: usize = 24;
        let size = |given: &SearchResult| {
            3 * given.url.len() + AROUND_A_LINK + given.title.len() + given.snippet.len() + given.content.len()
        };
        let mut text = String::with_capacity(results.iter().map(size).sum());
        let metadata_bytes: usize = results.iter().map(SearchResult::metadata_bytes).sum();
        let mut rows = Vec::with_capacity(results.len());
        for SearchResult { url, title, snippet, content, published_at, metadata } in results {
            let marks = (url.len() <= limits.url_bytes).then(|| Marks::read(&url, rules, &mut text)).flatten();
            let link = marks.as_ref().map(|marks| Link::new(&text, marks));
            let (slug_key, title_faults) = (link.and_then(slug::key), title_faults(title.trim_ascii(), link));
            let bounds = ["", &url, &title, &snippet, &content].map(|field| {
                text.push_str(field);
                text.len() as u32
            });
            let snippet_merit = snippet.trim_ascii().len().min(AMPLE_SNIPPET_BYTES) as u16;
            rows.push(Row {
                bounds,
                marks,
                published_at,
                metadata,
                slug_key,
                headline_keys: headline::keys(&title),
                title_faults,
                snippet_merit,
            });
        }
        text.shrink_to(text.len() + text.len() / 4);
        let bytes = text.capacity() + size_of_val(&*rows);
        // An eighth more stands for the allocator's rounding.
        Self { heap_bytes: bytes + bytes / 8 + metadata_bytes, text, rows: rows.into() }
    }

    /// The number of results as given.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn entry(&self, at: usize) -> Entry<'_> {
        Entry { text: &self.text, row: &self.rows[at] }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.rows.iter().map(|row| Entry { text: &self.text, row })
    }

    pub fn given(&self) -> impl Iterator<Item = SearchResult> {
        self.entries().map(|entry| {
            let [url, title, snippet, content] = [0, 1, 2, 3].map(|field| entry.field(field).to_owned());
            SearchResult {
                url,
                title,
                snippet,
                content,
                published_at: entry.row.published_at,
                metadata: entry.row.metadata.clone(),
            }
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }
}

impl<'a> Entry<'a> {
    fn field(self, at: usize) -> &'a str {
        &self.text[self.row.bounds[at] as usize..self.row.bounds[at + 1] as usize]
    }

    /// As given.
    pub fn url(self) -> &'a str {
        self.field(0)
    }

    pub fn title(self) -> &'a str {
        self.field(1)
    }

    pub fn snippet(self) -> &'a str {
        self.field(2)
    }

    pub fn content(self) -> &'a str {
        self.field(3)
    }

    /// `None` for an unusable URL.
    pub fn link(self) -> Option<Link<'a>> {
        self.row.marks.as_ref().map(|marks| Link::new(self.text, marks))
    }
}

/// A longer title is often just one with the site's name on it, so length is no merit.
fn title_faults(title: &str, link: Option<Link>) -> [bool; 3] {
    let is_address =
        title.starts_with("http") && title.contains("://") || link.is_some_and(|link| title == link.host());
    [title.is_empty(), is_address, title.ends_with("...") || title.ends_with('…')]
}
