//! The record of one call.

use std::{collections::HashMap, time::Duration};

use opentelemetry::{
    Context, KeyValue,
    metrics::Histogram,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tokio::time::Instant;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::Metrics;

/// The statuses that are the server's fault, by the RPC conventions.
const SERVER_FAULTS: [&str; 6] =
    ["UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"];

/// The caller's W3C trace context, from wherever its transport keeps such fields.
pub fn remote_parent<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Option<Context> {
    field("traceparent")?;
    let fields =
        ["traceparent", "tracestate"].into_iter().filter_map(|name| Some((name.to_owned(), field(name)?.to_owned())));
    Some(TraceContextPropagator::new().extract(&fields.collect::<HashMap<_, _>>()))
}

/// A call's server span, duration and log line. All are written on drop, since a call that is
/// cancelled never reaches its end.
pub struct CallRecord {
    pub span: Span,
    system: &'static str,
    method: &'static str,
    parent: Context,
    started: Instant,
    deadline: Option<Instant>,
    status: Option<&'static str>,
    duration: Histogram<f64>,
}

impl CallRecord {
    pub fn begin(
        metrics: &Metrics,
        system: &'static str,
        method: &'static str,
        parent: Option<Context>,
        deadline: Option<Instant>,
    ) -> Self {
        let span = tracing::info_span!(parent: None, "call", otel.name = method, otel.kind = "server", rpc.system.name = system, rpc.method = method);
        let parent = parent.unwrap_or_default();
        // This fails only when nothing exports spans.
        let _ = span.set_parent(parent.clone());
        Self {
            span,
            system,
            method,
            parent,
            started: Instant::now(),
            deadline,
            status: None,
            duration: metrics.call_duration.clone(),
        }
    }

    /// Sets the status, as gRPC spells it.
    pub fn end(&mut self, status: &'static str) {
        self.status = Some(status);
    }

    fn trace_id(&self) -> Option<String> {
        let contexts = [self.span.context(), self.parent.clone()];
        contexts
            .iter()
            .find(|context| context.span().span_context().is_valid())
            .map(|context| context.span().span_context().trace_id().to_string())
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        // A client's own timer runs out a little before ours, and it then cancels.
        const CLIENT_LEAD: Duration = Duration::from_millis(50);
        let now = Instant::now();
        let status = match self.status.unwrap_or("CANCELLED") {
            "CANCELLED" if self.deadline.is_some_and(|deadline| now + CLIENT_LEAD >= deadline) => "DEADLINE_EXCEEDED",
            status => status,
        };
        let is_fault = SERVER_FAULTS.contains(&status);
        let labels = [
            ("rpc.system.name", self.system),
            ("rpc.method", self.method),
            ("rpc.status_code", status),
            ("error.type", status),
        ];
        let labels = labels.map(|(key, value)| KeyValue::new(key, value));
        let seconds = (now - self.started).as_secs_f64();
        self.duration.record(seconds, &labels[..3 + usize::from(is_fault)]);
        self.span.set_attribute("rpc.status_code", status);
        if is_fault {
            self.span.set_attribute("error.type", status);
            self.span.set_status(Status::error(status));
        }
        if status == "OK" {
            tracing::debug!(parent: None, method = self.method, status, seconds, trace_id = self.trace_id(), "call ended");
        } else {
            tracing::info!(parent: None, method = self.method, status, seconds, trace_id = self.trace_id(), "call ended");
        }
    }
}
