//! The OTLP exporters, as the standard `OTEL_*` variables ask for them.

use anyhow::{Context, Result, bail};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use tonic::transport::ClientTlsConfig;

enum Transport {
    Http,
    Grpc,
    /// The exporter loads no root certificates by itself.
    GrpcWithTls,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// `None` if the signal is not to be exported.
fn transport(signal: &str) -> Result<Option<Transport>> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is = |name: &str, value| variable(name).as_deref() == Some(value);
    let is_off = is("OTEL_SDK_DISABLED", "true") || is(&format!("OTEL_{signal}_EXPORTER"), "none");
    let Some(endpoint) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
    let is_plain =
        endpoint.starts_with("http://") || !endpoint.contains("://") && setting("INSECURE").as_deref() == Some("true");
    Ok(Some(match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Transport::Http,
        Some("grpc") if is_plain => Transport::Grpc,
        Some("grpc") => Transport::GrpcWithTls,
        Some(_) => bail!("OTEL_EXPORTER_OTLP_PROTOCOL: expected grpc or http/protobuf"),
    }))
}

macro_rules! exporter {
    ($name:ident, $exporter:ty, $signal:literal) => {
        pub fn $name() -> Result<Option<$exporter>> {
            let builder = <$exporter>::builder();
            let built = transport($signal)?.map(|transport| match transport {
                Transport::Http => builder.with_http().build(),
                Transport::Grpc => builder.with_tonic().build(),
                Transport::GrpcWithTls => {
                    builder.with_tonic().with_tls_config(ClientTlsConfig::new().with_enabled_roots()).build()
                }
            });
            built.transpose().context("cannot set up OTLP export")
        }
    };
}

exporter!(span_exporter, SpanExporter, "TRACES");
exporter!(metric_exporter, MetricExporter, "METRICS");

pub fn resource() -> Resource {
    let resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|pairs| pairs.contains("service.name="));
    if is_named { resource } else { resource.with_service_name(env!("CARGO_PKG_NAME")) }.build()
}
