//! MCP over streamable HTTP. It keeps no sessions, so any replica can take any request.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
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
    tools::{Admitted, Tools},
};
use crate::{
    faces::body,
    ground::{Error, Result, Tenant, json_text},
    service::Service,
    state::metrics::{CallRecord, remote_parent},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `Host` values to accept beside the loopback names, or `*` for any.
    pub allowed_hosts: Vec<String>,
    /// `Origin` values to accept. A request with no `Origin` is not from a web page, and passes.
    pub allowed_origins: Vec<String>,
    /// The tools to list. With none, all are.
    pub tools: Vec<String>,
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
    pub fn new(service: Arc<Service>, settings: &Settings) -> std::result::Result<Self, String> {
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
        let tools = Tools::new(Arc::clone(&service), &settings.tools)?;
        Ok(Self { service, transport: StreamableHttpService::new(move || Ok(tools.clone()), Arc::default(), config) })
    }

    pub async fn handle(&self, request: Request<Incoming>, tenant: Result<Tenant>) -> Response<Full<Bytes>> {
        let (mut head, mut incoming) = request.into_parts();
        let accept = async {
            let account = self.service.account(&tenant?);
            Ok((account.admit()?, body::read(&self.service, &account, &mut incoming).await?, account))
        };
        let (_place, (body, _charge), account) = match accept.await {
            Ok(accepted) => accepted,
            Err(error) => {
                body::discard(&head.headers, &mut incoming).await;
                return self.refuse(&head, &error, None);
            }
        };
        let text = String::from_utf8_lossy(&body);
        let body = match json_text::checked(&text, &self.service.limits) {
            Ok(Cow::Owned(mended)) => mended.into(),
            Ok(Cow::Borrowed(_)) => body.clone(),
            Err(error) => return self.refuse(&head, &error, id_of(&body[..])),
        };
        let admitted = Arc::new(Admitted { account, reply_charge: OnceLock::new() });
        head.extensions.insert(Arc::clone(&admitted));
        let (mut head, reply) = self.transport.handle(Request::from_parts(head, Full::new(body))).await.into_parts();
        let Ok(reply) = reply.collect().await;
        // The connection charges a reply that waits to be read to this tenant.
        head.extensions.insert(Arc::clone(&admitted.account.memory));
        Response::from_parts(head, reply.to_bytes().into())
    }

    fn refuse(&self, head: &http::request::Parts, error: &Error, id: Option<RequestId>) -> Response<Full<Bytes>> {
        let parent = remote_parent(|name| head.headers.get(name)?.to_str().ok());
        CallRecord::begin(&self.service.metrics, "jsonrpc", "_OTHER", parent, None).end(error.status());
        let mut response = Response::new(serde_json::to_vec(&refusal(error, id)).unwrap_or_default().into());
        *response.status_mut() = body::status_of(error);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if matches!(error, Error::Unauthenticated(_)) {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(wait) = error.retry_after() {
            headers.insert(header::RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
        }
        response
    }
}
