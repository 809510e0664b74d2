//! The ways in. Each converts requests and replies and maps errors, and makes no decision.

mod body;
pub mod grpc;
pub mod mcp;
pub mod operations;
