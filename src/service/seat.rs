//! What one call knows of one engine.

use tokio::time::Instant;

use super::{EngineState, EngineStatus};
use crate::{
    cache::Pinned,
    types::{Engine, SearchResult, count32},
};

#[derive(Debug)]
pub struct Seat {
    pub engine: Engine,
    /// The results so far of a list that `more` has left open.
    pub open: Vec<SearchResult>,
    /// A part of the open list failed while more were to follow, so it can never be whole.
    pub has_gap: bool,
    pub list: Option<Held>,
    /// A failure that this call sent. It shows even beside a cached list.
    pub own_error: Option<String>,
    /// A failure that another caller sent.
    pub heard_error: Option<String>,
}

#[derive(Debug)]
pub enum Held {
    Own { count: usize },
    Cached(Pinned),
}

impl Seat {
    pub fn new(engine: Engine) -> Self {
        Self { engine, open: Vec::new(), has_gap: false, list: None, own_error: None, heard_error: None }
    }

    /// Takes a batch that failed, or that follows a gap. Returns whether the cause is a new one.
    pub fn fail(&mut self, cause: Option<String>, more: bool) -> bool {
        if self.has_gap || more {
            self.open = Vec::new();
        }
        self.has_gap = more;
        let is_new = cause.is_some() && cause != self.own_error;
        self.own_error = cause.or(self.own_error.take());
        is_new
    }

    /// Whether there is no more to wait for.
    pub fn is_settled(&self) -> bool {
        self.list.is_some() || self.own_error.is_some() || self.heard_error.is_some()
    }

    pub fn status(&self, now: Instant) -> EngineStatus {
        let (state, count, error, age) = match &self.list {
            Some(Held::Own { count }) => (EngineState::Received, *count, None, None),
            Some(Held::Cached(Pinned { record, .. })) => {
                let count = record.body.list().map_or(0, |list| list.len());
                (EngineState::Cached, count, self.own_error.clone(), Some(record.age(now)))
            }
            None if self.is_settled() => {
                (EngineState::Failed, 0, self.own_error.clone().or_else(|| self.heard_error.clone()), None)
            }
            None => (EngineState::Missing, 0, None, None),
        };
        EngineStatus { engine: self.engine.clone(), state, count: count32(count), error, age }
    }
}
