//! Small questions about a JSON value.

use serde_json::Value;

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ' | '.' | '@')).map(|c| c.to_ascii_lowercase())
}

/// A key in lower case and without separators, so that `PageUrl` and `page_url` are one name.
pub fn folded(key: &str) -> String {
    letters(key).collect()
}

/// The value under any spelling of `name`, which is given folded. Null if there is none.
pub fn field<'v>(object: &'v Value, name: &str) -> &'v Value {
    entries(object).find(|(key, _)| letters(key).eq(name.chars())).map_or(&Value::Null, |(_, value)| value)
}

/// An object's keys and values. Any other value has none.
pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// An array's items. Any other value has none.
pub fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A text, a list of passages as one text, or the text of an object such as `{"text": "…"}`.
pub fn text(value: &Value) -> Option<String> {
    fn inner(value: &Value) -> Option<&str> {
        value
            .as_str()
            .or_else(|| ["text", "snippet", "main", "rendered", "value"].iter().find_map(|key| value[key].as_str()))
    }
    let text = match value {
        Value::Array(parts) => parts.iter().filter_map(inner).map(str::trim).collect::<Vec<_>>().join("\n"),
        Value::Object(_) => inner(value)?.to_owned(),
        _ => scalar(value)?,
    };
    (!text.is_empty()).then_some(text)
}

/// Whether a value is anything but null, false, zero or empty.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Number(number) => number.as_u64() != Some(0),
    }
}
