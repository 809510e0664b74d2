//! Python's way of printing lists and dicts, which tools send when they call `str` on their results.

/// The literal as JSON text. Whatever is not Python either is left for the JSON parser to refuse.
pub fn to_json(literal: &str) -> String {
    const CONSTANTS: [(&str, &str); 3] = [("None", "null"), ("True", "true"), ("False", "false")];
    let mut json = String::with_capacity(literal.len());
    let mut rest = literal;
    while let Some(c) = rest.chars().next() {
        if c == '\'' || c == '"' {
            rest = copy_string(&rest[1..], c, &mut json);
        } else if let Some((python, constant)) = CONSTANTS.iter().find(|(python, _)| rest.starts_with(python)) {
            json.push_str(constant);
            rest = &rest[python.len()..];
        } else {
            json.push(c);
            rest = &rest[c.len_utf8()..];
        }
    }
    json
}

/// Copies a string up to its closing `quote`, and gives the text after it.
fn copy_string<'a>(text: &'a str, quote: char, json: &mut String) -> &'a str {
    json.push('"');
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if c == quote => {
                json.push('"');
                break;
            }
            '"' => json.push_str("\\\""),
            '\\' => match chars.next() {
                Some('\'') => json.push('\''),
                Some('x') => json.push_str("\\u00"),
                escaped => json.extend(['\\'].into_iter().chain(escaped)),
            },
            _ => json.push(c),
        }
    }
    chars.as_str()
}
