//! Commands, configuration, listeners, authentication and exporters.

pub mod cli;
mod files;
pub mod server;
mod telemetry;
