//! Reads an engine's untouched reply, recognising it by its shape.
//!
//! A reply is results, an empty list or a failure. Whatever is in doubt is a failure: that costs
//! one more search, where a false empty list would be cached.

mod context;
mod dates;
mod envelope;
mod format;
mod item;
mod json;
mod labelled;
mod layouts;
mod outcome;
mod reader;
mod records;
mod shapes;
#[cfg(test)]
mod tests;

pub use format::Format;
pub use outcome::{ReadError, short_cause};
pub use reader::Reader;
