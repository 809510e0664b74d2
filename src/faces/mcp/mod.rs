//! The MCP face: four tools, over standard input and output or over HTTP.

mod catalogue;
mod http;
mod refusal;
mod stdio;
mod tools;

pub use self::{
    http::{Endpoint, Settings},
    stdio::serve_stdio,
};
