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

use super::catalogue::TOOLS;
use crate::{
    api::EngineState,
    faces::operations::Reply,
    ground::{Error, Tenant, text},
    service::{Caller, Service},
    state::metrics::{CallRecord, remote_parent},
};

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
        TOOLS.iter().map(|listed| &listed.tool).find(|tool| tool.name == name).cloned()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(|listed| listed.tool.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(listed) = TOOLS.iter().find(|listed| listed.tool.name == request.name) else {
            return Err(ErrorData::invalid_params(
                Error::expected_one_of("name", TOOLS.iter().map(|listed| &*listed.tool.name)).to_string(),
                None,
            ));
        };
        let over_http = context.extensions.get::<http::request::Parts>();
        let parent = remote_parent(|name| context.meta.get(name)?.as_str())
            .or_else(|| remote_parent(|name| over_http?.headers.get(name)?.to_str().ok()));
        let mut record = CallRecord::begin(&self.0.metrics, "jsonrpc", &listed.method, parent, None);
        let tenant = over_http.and_then(|parts| parts.extensions.get::<Tenant>()).cloned().unwrap_or_default();
        let caller = Caller { tenant, span: record.span.clone(), deadline: None };
        let run = async {
            // Over HTTP the request has had its place since before its body was read.
            let _place = over_http.is_none().then(|| self.0.open_stream()).transpose()?;
            let mut arguments = request.arguments.unwrap_or_default();
            listed.add_defaults(&mut arguments);
            let engine = arguments.get("engine").and_then(|name| name.as_str()).unwrap_or_default().to_owned();
            Ok(tool_result(listed.operation.call_any(&self.0, &caller, arguments).await?, &engine))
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

/// `engine` is the one that `quick_search` was asked about.
fn tool_result(reply: Reply, engine: &str) -> CallToolResult {
    match &reply {
        Reply::Answer(answer) if !answer.any_delivered() => {
            let causes = answer.engines.iter().map(|status| cause(status.engine.name(), status.error.as_deref()));
            undelivered(causes.collect(), "engine_results")
        }
        Reply::Quick(quick) if matches!(quick.state, EngineState::Failed | EngineState::Missing) => {
            undelivered(vec![cause(engine, quick.error.as_deref())], "results")
        }
        _ => serde_json::to_value(reply).map_or_else(|error| tool_error(error.to_string()), CallToolResult::structured),
    }
}

fn cause(engine: &str, error: Option<&str>) -> String {
    match error {
        // As a JSON string, so that an engine's words cannot pass for ours.
        Some(error) => format!("{} failed with {}", text::excerpt(engine), serde_json::Value::from(error)),
        None => format!("{} is not cached", text::excerpt(engine)),
    }
}

fn undelivered(causes: Vec<String>, field: &str) -> CallToolResult {
    let causes = if causes.is_empty() { "nothing is cached for this query".into() } else { causes.join("; ") };
    tool_error(format!(
        "No engine delivered: {causes}. This tool does not search. Search with an engine's own tool, then call again with its whole \
         reply, or a list of {{\"url\", \"title\", \"snippet\"}}, in `{field}`."
    ))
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
