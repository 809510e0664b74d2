//! One engine's list for one query, prepared once so that any number of merges can share it.

use super::{repost, slug};
use crate::{
    link::{Link, Rules},
    types::{Limits, SearchResult},
};

#[derive(Debug)]
pub struct List {
    pub(super) entries: Box<[Entry]>,
    heap_bytes: usize,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub given: SearchResult,
    /// `None` for an unusable URL.
    pub link: Option<Link>,
    pub slug_key: Option<u64>,
    pub headline_keys: Option<[u64; 2]>,
}

impl List {
    pub fn prepare(results: Vec<SearchResult>, rules: &Rules, limits: &Limits) -> Self {
        let prepare = |given: SearchResult| {
            let link = (given.url.len() <= limits.url_bytes).then(|| Link::new(&given.url, rules)).flatten();
            Entry {
                slug_key: link.as_ref().and_then(slug::key),
                headline_keys: repost::keys(&given.title),
                link,
                given,
            }
        };
        let entries: Box<[Entry]> = results.into_iter().map(prepare).collect();
        let owned =
            entries.iter().map(|entry| entry.given.heap_bytes() + entry.link.as_ref().map_or(0, Link::heap_bytes));
        Self { heap_bytes: size_of_val(&*entries) + owned.sum::<usize>(), entries }
    }

    /// The number of results as given.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn given(&self) -> impl Iterator<Item = &SearchResult> {
        self.entries.iter().map(|entry| &entry.given)
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }
}
