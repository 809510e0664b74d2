//! What an aggregation takes and gives, as every face hands it over.

use std::time::Duration;

use crate::{
    merge::{Answer, GivenOptions},
    query::Freshness,
    types::{Charge, Engine, SearchResult},
};

#[derive(Debug)]
pub enum Part {
    Start(Box<Start>),
    Batch(Batch),
}

#[derive(Debug, Default)]
pub struct Start {
    pub query: String,
    pub engines: Vec<String>,
    pub wait: Option<Duration>,
    pub cache_scope: String,
    pub no_cache: bool,
    pub freshness: Option<Freshness>,
    pub ttl: Option<Duration>,
    pub max_age: Option<Duration>,
    pub options: GivenOptions,
}

#[derive(Debug)]
pub struct Batch {
    pub engine: String,
    pub payload: Payload,
    pub more: bool,
}

#[derive(Debug)]
pub enum Payload {
    Results(Vec<SearchResult>),
    Raw(String),
    /// A list of results or an untouched reply, parsed already.
    Json(serde_json::Value),
    Error(String),
}

#[derive(Debug)]
pub struct Quick {
    pub query: String,
    pub engine: String,
    /// `None` asks for the cached list.
    pub payload: Option<Payload>,
    pub cache_scope: String,
    pub max_total_chars: Option<u32>,
}

#[derive(Debug)]
pub struct Outcome {
    pub answer: Answer,
    /// In engine order.
    pub engines: Vec<EngineStatus>,
    /// Stands for the memory of the reply until that is encoded.
    pub(super) _charge: Charge,
}

impl Outcome {
    /// Whether any engine has a list in the answer, even an empty one.
    pub fn any_delivered(&self) -> bool {
        !self.answer.stats.engine_counts.is_empty()
    }
}

#[derive(Debug)]
pub struct EngineStatus {
    pub engine: Engine,
    pub state: EngineState,
    pub count: u32,
    pub error: Option<String>,
    pub age: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EngineState {
    Received,
    Cached,
    Failed,
    Missing,
}

impl EngineState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Received => "received",
            Self::Cached => "cached",
            Self::Failed => "failed",
            Self::Missing => "missing",
        }
    }
}
