//! The tools as a client lists them. Descriptions and input schemas are written for a model, in
//! `tools.json`; output schemas come from the reply types.

use std::sync::{Arc, LazyLock};

use rmcp::model::{JsonObject, Tool};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};

use crate::json::{AggregateReply, CacheReply, DetectReply, QuickReply};

#[derive(Clone, Copy)]
pub enum Operation {
    Detect,
    Aggregate,
    Quick,
    CacheInfo,
}

/// In the order of `tools.json`, each with its name in telemetry.
pub const OPERATIONS: [(Operation, &str); 4] = [
    (Operation::Detect, "tools/call hybrid_research"),
    (Operation::Aggregate, "tools/call aggregate_search"),
    (Operation::Quick, "tools/call quick_search"),
    (Operation::CacheInfo, "tools/call cache_info"),
];

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let tools: Vec<Tool> = serde_json::from_str(include_str!("tools.json")).expect("tools.json is a list of tools");
    let outputs = [schema::<DetectReply>(), schema::<AggregateReply>(), schema::<QuickReply>(), schema::<CacheReply>()];
    tools.into_iter().zip(outputs).map(|(tool, output)| tool.with_raw_output_schema(output)).collect()
});

/// Some clients follow no `$ref`, and warn of formats such as `uint32`.
fn schema<T: JsonSchema>() -> Arc<JsonObject> {
    let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let without_formats = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("format")));
    let mut schema = settings.with_transform(without_formats).into_generator().into_root_schema_for::<T>();
    Arc::new(std::mem::take(schema.ensure_object()))
}
