//! The operations as MCP tools.

use std::sync::{Arc, LazyLock};

use rmcp::model::{Tool, ToolAnnotations};

use crate::{
    api::{Object, schema},
    faces::operations::{self, AnyOperation, Effect},
};

/// Replies land in a model's context, so a tool that has one of these arguments bounds its reply
/// unless the model asks otherwise.
const DEFAULTS: [(&str, u32); 2] = [("max_results", 12), ("max_total_chars", 20_000)];

pub struct Listed {
    pub tool: Tool,
    pub operation: &'static dyn AnyOperation,
    /// Its name in telemetry.
    pub method: String,
}

pub static TOOLS: LazyLock<Vec<Listed>> = LazyLock::new(|| operations::all().map(Listed::new).into());

impl Listed {
    fn new(operation: &'static dyn AnyOperation) -> Self {
        let about = operation.tool();
        let mut input = schema::without_formats(operation.request_schema());
        input.remove("title");
        input.insert("additionalProperties".into(), false.into());
        for (name, default) in DEFAULTS {
            if let Some(argument) = input["properties"].get_mut(name) {
                argument["default"] = default.into();
            }
        }
        let annotations = ToolAnnotations::new().read_only(about.effect == Effect::Reads).open_world(false);
        let annotations = match about.effect {
            Effect::Reads => annotations,
            effect => annotations.destructive(effect == Effect::Removes).idempotent(true),
        };
        let tool = Tool::new(about.name, about.description, input)
            .with_title(about.title)
            .with_annotations(annotations)
            .with_raw_output_schema(Arc::new(schema::without_formats(operation.reply_schema())));
        Self { tool, operation, method: format!("tools/call {}", about.name) }
    }

    pub fn add_defaults(&self, arguments: &mut Object) {
        for (name, default) in DEFAULTS {
            if self.tool.input_schema["properties"].get(name).is_some() && !is_given(arguments, name) {
                arguments.insert(name.into(), default.into());
            }
        }
    }
}

/// Models write an argument that they do not mean to give in several ways.
fn is_given(arguments: &Object, name: &str) -> bool {
    arguments.get(name).is_some_and(|value| !value.is_null() && value != "" && value != "null")
}
