//! Merges several search engines' results into one ranked list, over gRPC and MCP.
//!
//! The crate is mostly a program. To run the service inside another one, bind a [`Server`] to a
//! [`Config`]; to call it, generate a client from `proto/`.

mod cache;
mod cli;
mod files;
mod grpc;
mod json;
mod link;
mod mcp;
mod merge;
mod metrics;
mod query;
mod responses;
mod server;
mod service;
mod telemetry;
mod types;

pub use cli::run_cli;
pub use server::{Config, Server, StartError};
