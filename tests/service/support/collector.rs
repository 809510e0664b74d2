//! An OTLP receiver on loopback, for either protocol.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{self as metrics, metrics_service_server::*},
        trace::v1::{self as trace, trace_service_server::*},
    },
    trace::v1::Span,
};
use prost::Message;
use tokio::net::TcpListener;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

#[derive(Clone, Debug, Default)]
pub struct Collector {
    traces: Arc<Mutex<Vec<trace::ExportTraceServiceRequest>>>,
    metrics: Arc<Mutex<Vec<metrics::ExportMetricsServiceRequest>>>,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<trace::ExportTraceServiceRequest>,
    ) -> Result<Response<trace::ExportTraceServiceResponse>, Status> {
        self.traces.lock().unwrap().push(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<metrics::ExportMetricsServiceRequest>,
    ) -> Result<Response<metrics::ExportMetricsServiceResponse>, Status> {
        self.metrics.lock().unwrap().push(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

impl Collector {
    /// Gives the receiver and its endpoint.
    pub async fn start(protocol: &str) -> (Self, String) {
        let (collector, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        if protocol == "grpc" {
            let server = tonic::transport::Server::builder().add_service(TraceServiceServer::new(collector.clone()));
            tokio::spawn(
                server
                    .add_service(MetricsServiceServer::new(collector.clone()))
                    .serve_with_incoming(TcpIncoming::from(listener)),
            );
        } else {
            tokio::spawn(collector.clone().serve_http(listener));
        }
        (collector, endpoint)
    }

    async fn serve_http(self, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let collector = self.clone();
            tokio::spawn(
                http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service_fn(move |request| collector.clone().take(request))),
            );
        }
    }

    async fn take(self, request: http::Request<Incoming>) -> Result<http::Response<Full<Bytes>>, Infallible> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        match head.uri.path() {
            "/v1/traces" => self.traces.lock().unwrap().push(Message::decode(body).unwrap()),
            "/v1/metrics" => self.metrics.lock().unwrap().push(Message::decode(body).unwrap()),
            other => panic!("unexpected path {other}"),
        }
        Ok(http::Response::default())
    }

    pub fn spans(&self) -> Vec<Span> {
        let resources = self.traces.lock().unwrap().clone().into_iter().flat_map(|request| request.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    pub fn metric_names(&self) -> Vec<String> {
        let resources = self.metrics.lock().unwrap().clone().into_iter().flat_map(|request| request.resource_metrics);
        resources
            .flat_map(|resource| resource.scope_metrics)
            .flat_map(|scope| scope.metrics)
            .map(|metric| metric.name)
            .collect()
    }
}

pub fn attribute(span: &Span, key: &str) -> String {
    use opentelemetry_proto::tonic::common::v1::any_value::Value;
    match span.attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        other => format!("{other:?}"),
    }
}
