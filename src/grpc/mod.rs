//! The gRPC face. Calls are routed here by hand, rather than by tonic's generated server, so that
//! each message is sized up before it is decoded and every ending of a call is recorded.

mod convert;
mod decode;
mod exchange;
mod standard;
mod status;

#[allow(dead_code, reason = "the generated client and server are for tests, examples and benchmarks")]
mod pb {
    tonic::include_proto!("search_aggregator.v1");
}

use std::sync::Arc;

use exchange::Exchange;
use futures_util::{FutureExt, StreamExt, stream};
use http::{Request, Response};
use hyper::body::Incoming;
use standard::Standard;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, body::Body};

use crate::{
    query::Interface,
    service::Service,
    types::{Result, Tenant},
};

const SERVICE: &str = "search_aggregator.v1.SearchAggregatorService";

#[derive(Clone, Copy)]
enum Method {
    DetectMode,
    Aggregate,
    AggregateLive,
    QuickSearch,
    CacheInfo,
}

const METHODS: [(&str, Method); 5] = [
    ("search_aggregator.v1.SearchAggregatorService/DetectMode", Method::DetectMode),
    ("search_aggregator.v1.SearchAggregatorService/Aggregate", Method::Aggregate),
    ("search_aggregator.v1.SearchAggregatorService/AggregateLive", Method::AggregateLive),
    ("search_aggregator.v1.SearchAggregatorService/QuickSearch", Method::QuickSearch),
    ("search_aggregator.v1.SearchAggregatorService/CacheInfo", Method::CacheInfo),
];

pub struct Grpc {
    service: Arc<Service>,
    standard: Standard,
}

impl Grpc {
    pub async fn new(service: Arc<Service>) -> anyhow::Result<Self> {
        Ok(Self { service, standard: Standard::new().await? })
    }

    pub async fn report_not_serving(&self) {
        self.standard.report(tonic_health::ServingStatus::NotServing).await;
    }

    pub async fn handle(&self, request: Request<Incoming>, tenant: Result<Tenant>) -> Response<Body> {
        let path = request.uri().path().strip_prefix('/');
        let Some(&(name, method)) = METHODS.iter().find(|(name, _)| Some(*name) == path) else {
            return self.standard.handle(request, tenant).await;
        };
        let reply = match Exchange::open(&self.service, name, request.headers(), tenant) {
            Ok(exchange) => self.call(method, exchange, request.into_body()).await,
            Err(status) => Err(status),
        };
        reply.unwrap_or_else(Status::into_http)
    }

    async fn call(
        &self,
        method: Method,
        exchange: Exchange,
        body: Incoming,
    ) -> std::result::Result<Response<Body>, Status> {
        let (service, caller) = (&self.service, &exchange.caller.clone());
        match method {
            Method::DetectMode => {
                let request = exchange.only_message(body);
                exchange
                    .answer(async {
                        Ok(convert::detection(
                            service.detect(caller, convert::detect(request.await?)?, Interface::Grpc).await?,
                        ))
                    })
                    .await
            }
            Method::Aggregate => {
                let parts = exchange.messages(body).map(|request| Ok::<_, Status>(convert::part(request?)?));
                exchange.answer(async { Ok(convert::outcome(service.aggregate(caller, parts, None).await?)) }).await
            }
            Method::AggregateLive => Ok(live(Arc::clone(service), exchange, body)),
            Method::QuickSearch => {
                let request = exchange.only_message(body);
                exchange
                    .answer(async {
                        Ok(convert::quick_outcome(service.quick(caller, convert::quick(request.await?)?).await?))
                    })
                    .await
            }
            Method::CacheInfo => {
                let request = exchange.only_message(body);
                exchange
                    .answer(async {
                        Ok(convert::cache_report(
                            service.cache_info(caller, convert::cache_query(request.await?)?).await?,
                        ))
                    })
                    .await
            }
        }
    }
}

/// The call runs on a task of its own, since a reply that is not being read is not polled.
fn live(service: Arc<Service>, exchange: Exchange, body: Incoming) -> Response<Body> {
    let (progress, answers) = mpsc::channel(1);
    let parts = exchange.messages(body).map(|request| Ok::<_, Status>(convert::live_part(request?)?));
    let Exchange { caller, ending, replies } = exchange;
    let call = tokio::spawn(async move { ending.record(service.aggregate(&caller, parts, Some(progress))).await });
    let last = AbortOnDropHandle::new(call).map(|joined| match joined {
        Ok(outcome) => Ok(convert::live_outcome(outcome?, true)),
        Err(_) => Err(Status::internal("the call ended unexpectedly")),
    });
    replies.send(
        ReceiverStream::new(answers).map(|outcome| Ok(convert::live_outcome(outcome, false))).chain(stream::once(last)),
    )
}
