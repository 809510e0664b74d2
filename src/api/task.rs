//! Listing and clearing the pages of a task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Time;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["task"]))]
pub struct TaskRequest {
    /// The label that you gave as `task` in this conversation's searches.
    pub task: String,
    /// list, the default, gives the task's sources; clear forgets the task, so that numbering starts again.
    pub action: TaskAction,
    /// Pages in one reply: 100 by default, and at most 1000.
    pub page_size: u32,
    /// The nextPageToken of the reply before.
    pub page_token: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskAction {
    #[default]
    List,
    Clear,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskReply {
    /// In the order of their numbers.
    pub pages: Vec<TaskPage>,
    /// Empty on the last page.
    pub next_page_token: String,
    /// The pages that the task holds in all.
    pub size: u32,
    /// The pages that `clear` removed.
    pub removed: u32,
    /// When the task began; null if there is no such task.
    pub task_started: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskPage {
    pub citation: u32,
    pub url: String,
    pub title: String,
    pub published_at: Option<Time>,
}
