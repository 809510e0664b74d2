//! MCP over streamable HTTP. It keeps no sessions, so any replica can take any request.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use rmcp::{
    model::RequestId,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use url::Url;

use super::{
    refusal::{id_of, refusal},
    tools::Tools,
};
use crate::{
    ground::{Charge, Error, Result, Tenant, json_text},
    service::Service,
    state::metrics::{CallRecord, remote_parent},
};

/// A body is held as it came, and again as each of the forms that it is parsed through.
const COPIES_OF_A_BODY: usize = 4;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `Host` values to accept beside the loopback names, or `*` for any.
    pub allowed_hosts: Vec<String>,
    /// `Origin` values to accept. A request with no `Origin` is not from a web page, and passes.
    pub allowed_origins: Vec<String>,
}

/// rmcp takes an origin with no port to mean any port, where a browser means its scheme's.
fn with_port(origin: &str) -> String {
    let spelt_out = |url: Url| Some(format!("{}://{}:{}", url.scheme(), url.host_str()?, url.port_or_known_default()?));
    Url::parse(origin).ok().and_then(spelt_out).unwrap_or_else(|| origin.into())
}

pub struct Endpoint {
    service: Arc<Service>,
    transport: StreamableHttpService<Tools, NeverSessionManager>,
}

impl Endpoint {
    pub fn new(service: Arc<Service>, settings: &Settings) -> Self {
        let mut config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(service.limits.largest_message())
            .with_allowed_origins(settings.allowed_origins.iter().map(|origin| with_port(origin)))
            .enforce_origin_validation();
        config.allowed_hosts.extend(settings.allowed_hosts.iter().cloned());
        if settings.allowed_hosts.iter().any(|host| host == "*") {
            config = config.disable_allowed_hosts();
        }
        let tools = Tools(Arc::clone(&service));
        Self { service, transport: StreamableHttpService::new(move || Ok(tools.clone()), Arc::default(), config) }
    }

    pub async fn handle(&self, request: Request<Incoming>, tenant: Result<Tenant>) -> Response<Full<Bytes>> {
        let (mut head, body) = request.into_parts();
        let mut charge = self.service.memory.account();
        let admitted = async { Ok((tenant?, self.service.open_stream()?, self.read(body, &mut charge).await?)) };
        let (tenant, _place, body) = match admitted.await {
            Ok(admitted) => admitted,
            Err(error) => return self.refuse(&head, &error, None),
        };
        let text = String::from_utf8_lossy(&body);
        let body = match json_text::checked(&text, &self.service.limits) {
            Ok(Cow::Owned(mended)) => mended.into(),
            Ok(Cow::Borrowed(_)) => body.clone(),
            Err(error) => return self.refuse(&head, &error, id_of(&body[..])),
        };
        head.extensions.insert(tenant);
        let (head, reply) = self.transport.handle(Request::from_parts(head, Full::new(body))).await.into_parts();
        let Ok(reply) = reply.collect().await;
        Response::from_parts(head, reply.to_bytes().into())
    }

    async fn read(&self, mut body: Incoming, charge: &mut Charge) -> Result<Bytes> {
        let limit = self.service.limits.message_bytes();
        limit.check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let mut bytes = Vec::new();
        let read = async {
            while let Some(frame) = body.frame().await {
                let data = frame
                    .map_err(|_| Error::invalid("message", "the body is cut off"))?
                    .into_data()
                    .unwrap_or_default();
                limit.check(bytes.len() + data.len())?;
                charge.grow(COPIES_OF_A_BODY * data.len())?;
                bytes.extend_from_slice(&data);
            }
            Ok(bytes.into())
        };
        self.service.unless_silent(read).await?
    }

    fn refuse(&self, head: &http::request::Parts, error: &Error, id: Option<RequestId>) -> Response<Full<Bytes>> {
        let parent = remote_parent(|name| head.headers.get(name)?.to_str().ok());
        CallRecord::begin(&self.service.metrics, "jsonrpc", "_OTHER", parent, None).end(error.status());
        let mut response = Response::new(serde_json::to_vec(&refusal(error, id)).unwrap_or_default().into());
        let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(header::CONTENT_TYPE, "application/json");
        *response.status_mut() = match error {
            Error::Unauthenticated(_) => {
                set(header::WWW_AUTHENTICATE, "Bearer");
                StatusCode::UNAUTHORIZED
            }
            Error::Overloaded(_) | Error::OverQuota { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::Exceeded(limit) if *limit == self.service.limits.silent_stream_seconds() => {
                StatusCode::REQUEST_TIMEOUT
            }
            Error::Exceeded(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Invalid { .. } | Error::OutOfOrder { .. } => StatusCode::BAD_REQUEST,
        };
        response
    }
}
