//! The ways in. Each converts requests and replies and maps errors, and makes no decision.

pub mod grpc;
pub mod mcp;
pub mod operations;
