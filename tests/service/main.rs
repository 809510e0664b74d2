//! The service's behaviour, through the real server and real clients. One binary links once.

mod access;
mod aggregate;
mod bad_input;
mod cache;
mod cli;
mod exporters;
mod faces;
mod http;
mod limits;
mod mcp;
mod pages;
mod released;
mod replicas;
mod shutdown;
mod support;
mod telemetry;
mod waiting;
