//! A call's running set of pages. Each list is folded in by identity as it arrives.

use std::sync::Arc;

use hashbrown::{HashTable, hash_table::Entry};

use super::List;
use crate::types::Engine;

#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// In order of arrival, which nothing in an answer may depend on.
    members: Vec<Member>,
    index: HashTable<FirstCopy>,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub engine: Engine,
    pub list: Arc<List>,
    /// Each entry's page number, if its URL is usable.
    pub pages: Vec<Option<u32>>,
}

#[derive(Clone, Copy, Debug)]
struct FirstCopy {
    hash: u64,
    member: u32,
    entry: u32,
    page: u32,
}

impl Pool {
    /// Adds an engine's list, in place of any that it had.
    pub fn insert(&mut self, engine: Engine, list: Arc<List>) {
        if self.members.iter().any(|member| member.engine == engine) {
            let others = std::mem::take(self).members.into_iter().filter(|member| member.engine != engine);
            others.for_each(|member| self.fold(member.engine, member.list));
        }
        self.fold(engine, list);
    }

    fn fold(&mut self, engine: Engine, list: Arc<List>) {
        let Self { members, index } = self;
        let member = members.len();
        members.push(Member { engine, list, pages: Vec::new() });
        let list = &members[member].list;
        index.reserve(list.len(), |first| first.hash);
        let pages = list.entries().enumerate().map(|(at, entry)| {
            let link = entry.link()?;
            let (hash, page) = (link.identity_hash(), index.len() as u32);
            let is_same = |first: &FirstCopy| {
                let known = || members[first.member as usize].list.entry(first.entry as usize).link();
                first.hash == hash && known().is_some_and(|known| known.identity() == link.identity())
            };
            Some(match index.entry(hash, is_same, |first| first.hash) {
                Entry::Occupied(first) => first.get().page,
                Entry::Vacant(slot) => {
                    slot.insert(FirstCopy { hash, member: member as u32, entry: at as u32, page }).get().page
                }
            })
        });
        members[member].pages = pages.collect();
    }

    pub(super) fn members_in_engine_order(&self) -> Vec<&Member> {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| &member.engine);
        members
    }

    /// The number of copies of each page.
    pub(super) fn copy_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.index.len()];
        self.members.iter().flat_map(|member| &member.pages).flatten().for_each(|&page| counts[page as usize] += 1);
        counts
    }

    /// The size of all its lists, which the work of a merge follows.
    pub fn list_bytes(&self) -> usize {
        self.members.iter().map(|member| member.list.heap_bytes()).sum()
    }

    /// The most that a pool itself holds for a list, with a copy for a merge in progress.
    pub fn bytes_for(list: &List) -> usize {
        list.len() * 4 * (size_of::<FirstCopy>() + size_of::<Option<u32>>())
    }
}
