//! Runs a tool call.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde::Serialize;

use super::catalogue::{OPERATIONS, Operation, TOOLS};
use crate::{
    json::{self, AggregateReply, CacheReply, DetectReply, Object, QuickReply},
    metrics::{CallRecord, remote_parent},
    query::Interface,
    service::{Caller, Outcome, Service},
    types::{Error, Result, Tenant, text},
};

// Replies land in a model's context, so they are bounded unless it asks otherwise.
const DEFAULT_MAX_RESULTS: u32 = 12;
const DEFAULT_MAX_TOTAL_CHARS: u32 = 20_000;

const INSTRUCTIONS: &str = "Merges and caches web search results; it never searches. Call hybrid_research to learn which \
    engines to use, search with their own tools, then give their replies to aggregate_search.";

#[derive(Clone)]
pub struct Tools(pub Arc<Service>);

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        TOOLS.iter().find(|tool| tool.name == name).cloned()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let Some((_, (operation, method))) = TOOLS.iter().zip(OPERATIONS).find(|(tool, _)| tool.name == request.name)
        else {
            return Err(ErrorData::invalid_params(
                Error::expected_one_of("name", TOOLS.iter().map(|tool| &*tool.name)).to_string(),
                None,
            ));
        };
        let over_http = context.extensions.get::<http::request::Parts>();
        let parent = remote_parent(|name| context.meta.get(name)?.as_str())
            .or_else(|| remote_parent(|name| over_http?.headers.get(name)?.to_str().ok()));
        let mut record = CallRecord::begin(&self.0.metrics, "jsonrpc", method, parent, None);
        let tenant = over_http.and_then(|parts| parts.extensions.get::<Tenant>()).cloned().unwrap_or_default();
        let caller = Caller { tenant, span: record.span.clone(), deadline: None };
        let run = async {
            // Over HTTP the request has had its place since before its body was read.
            let _place = over_http.is_none().then(|| self.0.admit()).transpose()?;
            self.run(operation, &caller, request.arguments.unwrap_or_default()).await
        };
        let outcome = context
            .ct
            .run_until_cancelled(run)
            .await
            .ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        record.end(outcome.as_ref().map_or_else(Error::status, |_| "OK"));
        Ok(outcome.unwrap_or_else(|error| tool_error(format!("{error}. {}.", advice(&error)))).into())
    }
}

impl Tools {
    async fn run(&self, operation: Operation, caller: &Caller, arguments: Object) -> Result<CallToolResult> {
        let (service, limits) = (&self.0, &self.0.limits);
        Ok(match operation {
            Operation::Detect => structured(DetectReply::from(
                service.detect(caller, json::detect(arguments, limits)?, Interface::Json).await?,
            )),
            Operation::Aggregate => {
                let (mut start, batches) = json::aggregate(arguments, limits)?;
                start.options.max_results.get_or_insert(DEFAULT_MAX_RESULTS);
                start.options.max_total_chars.get_or_insert(DEFAULT_MAX_TOTAL_CHARS);
                delivered::<AggregateReply>(service.aggregate_whole(caller, start, batches).await?, "engine_results")
            }
            Operation::Quick => {
                let mut quick = json::quick(arguments, limits)?;
                quick.max_total_chars.get_or_insert(DEFAULT_MAX_TOTAL_CHARS);
                delivered::<QuickReply>(service.quick(caller, quick).await?, "results")
            }
            Operation::CacheInfo => {
                structured(CacheReply::from(service.cache_info(caller, json::cache_query(arguments, limits)?).await?))
            }
        })
    }
}

fn delivered<Reply: From<Outcome> + Serialize>(outcome: Outcome, field: &str) -> CallToolResult {
    if outcome.any_delivered() {
        return structured(Reply::from(outcome));
    }
    let causes = outcome.engines.iter().map(|status| match &status.error {
        // As a JSON string, so that an engine's words cannot pass for ours.
        Some(cause) => {
            format!("{} failed with {}", text::excerpt(status.engine.name()), serde_json::Value::from(&**cause))
        }
        None => format!("{} is not cached", text::excerpt(status.engine.name())),
    });
    let causes = if outcome.engines.is_empty() {
        "nothing is cached for this query".into()
    } else {
        causes.collect::<Vec<_>>().join("; ")
    };
    tool_error(format!(
        "No engine delivered: {causes}. This tool does not search. Search with an engine's own tool, then call again with its whole \
         reply, or a list of {{\"url\", \"title\", \"snippet\"}}, in `{field}`."
    ))
}

fn structured(reply: impl Serialize) -> CallToolResult {
    serde_json::to_value(reply).map_or_else(|error| tool_error(error.to_string()), CallToolResult::structured)
}

fn tool_error(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

fn advice(error: &Error) -> &'static str {
    match error {
        Error::Exceeded(_) => "Call again with less",
        Error::Overloaded(_) => "The same call may succeed later",
        _ => "Correct that argument and call again",
    }
}
