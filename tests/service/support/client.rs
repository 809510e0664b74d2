//! The generated client, with streams that a test can feed by hand.

use std::net::SocketAddr;

use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Request, Status, Streaming,
    transport::{Channel, Endpoint},
};

use super::{
    eventually,
    pb::{
        self, aggregate_live_request, aggregate_request::Part,
        search_aggregator_service_client::SearchAggregatorServiceClient,
    },
    start,
};

#[derive(Clone)]
pub struct Client {
    pub channel: Channel,
    headers: Vec<(&'static str, String)>,
}

pub struct Open {
    parts: Option<mpsc::UnboundedSender<Part>>,
    reply: AbortOnDropHandle<Result<pb::AggregateResponse, Status>>,
}

impl Client {
    pub fn new(addr: SocketAddr) -> Self {
        Self::on(Endpoint::from_shared(format!("http://{addr}")).unwrap())
    }

    pub fn on(endpoint: Endpoint) -> Self {
        Self { channel: endpoint.connect_lazy(), headers: Vec::new() }
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.into()));
        self
    }

    pub fn with_token(self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn stub(&self) -> SearchAggregatorServiceClient<Channel> {
        SearchAggregatorServiceClient::new(self.channel.clone())
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        for (name, value) in &self.headers {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        request
    }

    pub fn stream(&self) -> Open {
        let (parts, sent) = mpsc::unbounded_channel();
        let request =
            self.request(UnboundedReceiverStream::new(sent).map(|part| pb::AggregateRequest { part: Some(part) }));
        let mut stub = self.stub();
        Open {
            parts: Some(parts),
            reply: AbortOnDropHandle::new(tokio::spawn(async move { Ok(stub.aggregate(request).await?.into_inner()) })),
        }
    }

    /// Returns once the server has looked for the engines that `start` names.
    pub async fn open(&self, start: pb::Start) -> Open {
        let lookups =
            async || self.cache(pb::CacheAction::Stats).await.map(|report| report.hits + report.misses).unwrap();
        let (before, stream) = (lookups().await, self.stream());
        stream.send(start);
        eventually("the call opens", async || lookups().await > before).await;
        stream
    }

    pub async fn aggregate(
        &self,
        start: pb::Start,
        batches: impl IntoIterator<Item = pb::Batch>,
    ) -> Result<pb::AggregateResponse, Status> {
        let stream = self.stream();
        stream.send(start);
        batches.into_iter().for_each(|batch| stream.send(batch));
        stream.finish().await
    }

    /// Sends one engine's answer, as a fetcher does.
    pub async fn deliver(&self, query: &str, batch: pb::Batch) {
        self.aggregate(start(query, &[]), [batch]).await.unwrap();
    }

    pub async fn look_up(&self, query: &str) -> pb::AggregateResponse {
        self.aggregate(start(query, &[]), []).await.unwrap()
    }

    pub async fn live(
        &self,
        start: pb::Start,
    ) -> (mpsc::UnboundedSender<aggregate_live_request::Part>, Streaming<pb::AggregateLiveResponse>) {
        let (parts, sent) = mpsc::unbounded_channel();
        parts.send(aggregate_live_request::Part::Start(start)).unwrap();
        let request =
            self.request(UnboundedReceiverStream::new(sent).map(|part| pb::AggregateLiveRequest { part: Some(part) }));
        (parts, self.stub().aggregate_live(request).await.unwrap().into_inner())
    }

    pub async fn detect_with(&self, request: pb::DetectModeRequest) -> Result<pb::DetectModeResponse, Status> {
        Ok(self.stub().detect_mode(self.request(request)).await?.into_inner())
    }

    pub async fn detect(&self, query: &str) -> Result<pb::DetectModeResponse, Status> {
        self.detect_with(pb::DetectModeRequest { query: query.into(), ..Default::default() }).await
    }

    pub async fn quick(
        &self,
        query: &str,
        pb::Batch { engine, results, raw, .. }: pb::Batch,
    ) -> Result<pb::QuickSearchResponse, Status> {
        let request = pb::QuickSearchRequest { query: query.into(), engine, results, raw, ..Default::default() };
        Ok(self.stub().quick_search(self.request(request)).await?.into_inner())
    }

    pub async fn search_with(&self, request: pb::SearchRequest) -> Result<pb::SearchResponse, Status> {
        Ok(self.stub().search(self.request(request)).await?.into_inner())
    }

    pub async fn search(&self, query: &str) -> Result<pb::SearchResponse, Status> {
        self.search_with(pb::SearchRequest { query: query.into(), ..Default::default() }).await
    }

    pub async fn task_with(&self, request: pb::TaskInfoRequest) -> Result<pb::TaskInfoResponse, Status> {
        Ok(self.stub().task_info(self.request(request)).await?.into_inner())
    }

    pub async fn task(&self, task: &str) -> pb::TaskInfoResponse {
        self.task_with(pb::TaskInfoRequest { task: task.into(), ..Default::default() }).await.unwrap()
    }

    pub async fn engine(&self, name: &str) -> pb::EngineReport {
        let reply = self.stub().engine_info(self.request(pb::EngineInfoRequest {})).await.unwrap().into_inner();
        reply.engines.into_iter().find(|report| report.engine == name).unwrap()
    }

    pub async fn cache_with(&self, request: pb::CacheInfoRequest) -> Result<pb::CacheInfoResponse, Status> {
        Ok(self.stub().cache_info(self.request(request)).await?.into_inner())
    }

    pub async fn cache(&self, action: pb::CacheAction) -> Result<pb::CacheInfoResponse, Status> {
        self.cache_with(pb::CacheInfoRequest { action: action.into(), ..Default::default() }).await
    }

    pub async fn keys(&self) -> Vec<String> {
        self.cache(pb::CacheAction::Stats).await.unwrap().keys
    }

    pub async fn until_cached(&self, key: &str) {
        eventually(key, async || self.keys().await.iter().any(|known| known == key)).await;
    }
}

impl Open {
    pub fn send(&self, part: impl Into<Part>) {
        // The server may have answered already.
        let _ = self.parts.as_ref().unwrap().send(part.into());
    }

    pub fn close(&mut self) {
        self.parts = None;
    }

    pub fn is_answered(&self) -> bool {
        self.reply.is_finished()
    }

    /// Waits for the reply without closing this side.
    pub async fn reply(self) -> Result<pb::AggregateResponse, Status> {
        let Self { parts: _open, reply } = self;
        reply.await.unwrap()
    }

    pub async fn finish(mut self) -> Result<pb::AggregateResponse, Status> {
        self.close();
        self.reply().await
    }
}
