//! Writes replies and complaints.

use std::io::{self, Write};

use serde::Serialize;

use crate::ground::text;

/// The worst of several is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    /// No engine delivered, or the server is not serving.
    NoAnswer = 1,
    BadInput = 2,
}

pub fn complain(message: &str) -> Exit {
    let lines: Vec<_> = message.trim_end().lines().map(text::printable).collect();
    let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
    Exit::BadInput
}

/// Prints one line of JSON that is safe on a terminal too: JSON itself escapes only ASCII controls.
pub fn print_json(reply: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(reply)?;
    let mut line = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if text::is_active(c) {
            line.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            line.push(c);
        }
    }
    line.push('\n');
    print(&line)
}

pub fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}
