//! Merges several search engines' results into one ranked list, over gRPC, HTTP and MCP.
//!
//! The crate is mostly a program. To run the service inside another one, bind a [`Server`] to a
//! [`Config`]; to call it, generate a client from `proto/`.

// Each module is one floor of the design, and `docs/architecture.md` says which may import which.
mod api;
mod decisions;
mod faces;
mod ground;
mod service;
mod startup;
mod state;

pub use startup::{
    cli::run_cli,
    server::{Config, Server, StartError},
};
