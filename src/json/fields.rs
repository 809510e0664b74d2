//! Takes typed values out of a request, naming the field when one does not fit.
//!
//! Models often send a list, an object or a number as a string of JSON, so each is accepted so.
//! A null is the same as no field.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Object;
use crate::types::{Error, Limits, Result, json_text};

pub struct Fields<'a> {
    unread: Object,
    known: Vec<&'static str>,
    limits: &'a Limits,
}

impl<'a> Fields<'a> {
    pub fn new(request: Object, limits: &'a Limits) -> Self {
        Self { unread: request, known: Vec::new(), limits }
    }

    pub fn take(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.unread.remove(name).filter(|value| !value.is_null())
    }

    /// A value that is not text. A string stands for the JSON in it, if it has any.
    fn take_unquoted(&mut self, name: &'static str) -> Result<Option<Value>> {
        Ok(match self.take(name) {
            Some(Value::String(text)) => {
                let inner = serde_json::from_str(&json_text::admit(&text, self.limits)?).ok();
                Some(inner.unwrap_or(Value::String(text))).filter(|value| !value.is_null() && value != "")
            }
            other => other,
        })
    }

    fn typed<T: DeserializeOwned>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>> {
        self.take_unquoted(name)?
            .map(|value| serde_json::from_value(value).map_err(|_| mismatch(name, expected)))
            .transpose()
    }

    pub fn text(&mut self, name: &'static str) -> Result<String> {
        match self.take(name) {
            None => Ok(String::new()),
            Some(Value::String(text)) => Ok(text),
            Some(_) => Err(mismatch(name, "a string")),
        }
    }

    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.typed(name, "true or false")?.unwrap_or_default())
    }

    pub fn number(&mut self, name: &'static str) -> Result<Option<f64>> {
        self.typed(name, "a number")
    }

    pub fn count(&mut self, name: &'static str) -> Result<Option<u32>> {
        const EXPECTED: &str = "a whole number from 0 to 4294967295";
        // Some clients write every number as a fraction, such as 2.0.
        let whole = |number: f64| {
            (f64::from(number as u32) == number).then_some(number as u32).ok_or_else(|| mismatch(name, EXPECTED))
        };
        self.typed(name, EXPECTED)?.map(whole).transpose()
    }

    pub fn seconds(&mut self, name: &'static str) -> Result<Option<Duration>> {
        const EXPECTED: &str = "a number of seconds, zero or more";
        let time = |seconds: f64| match Duration::try_from_secs_f64(seconds) {
            Err(_) if seconds < 0.0 => Err(mismatch(name, EXPECTED)),
            time => Ok(time.unwrap_or(Duration::MAX)),
        };
        self.typed(name, EXPECTED)?.map(time).transpose()
    }

    /// A lone string is a list of one.
    pub fn texts(&mut self, name: &'static str) -> Result<Vec<String>> {
        match self.take_unquoted(name)? {
            None => Ok(Vec::new()),
            Some(Value::String(text)) if !text.trim_start().starts_with('[') => Ok(vec![text]),
            Some(list) => serde_json::from_value(list).map_err(|_| mismatch(name, "a list of strings")),
        }
    }

    pub fn object(&mut self, name: &'static str, expected: &str) -> Result<Object> {
        match self.take_unquoted(name)? {
            None => Ok(Object::new()),
            Some(Value::Object(object)) => Ok(object),
            Some(_) => Err(mismatch(name, expected)),
        }
    }

    pub fn weights(&mut self, name: &'static str) -> Result<Vec<(String, f64)>> {
        const EXPECTED: &str = "an object of names and numbers";
        let weights = self.object(name, EXPECTED)?.into_iter();
        weights.map(|(key, weight)| Ok((key, weight.as_f64().ok_or_else(|| mismatch(name, EXPECTED))?))).collect()
    }

    pub fn choice<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let given = self.take(name).filter(|value| value != "");
        let chosen = |given: Value| {
            let found = choices
                .iter()
                .find(|(word, _)| given.as_str().is_some_and(|given| word.eq_ignore_ascii_case(given.trim())));
            found
                .map(|&(_, choice)| choice)
                .ok_or_else(|| Error::expected_one_of(name, choices.iter().map(|&(word, _)| word)))
        };
        given.map(chosen).transpose()
    }

    /// Fails if the request has a field that nothing took.
    pub fn finish(self) -> Result<()> {
        match self.unread.keys().next() {
            Some(unknown) => {
                Err(Error::invalid(unknown, format!("no such field; there are {}", self.known.join(", "))))
            }
            None => Ok(()),
        }
    }
}

fn mismatch(name: &str, expected: &str) -> Error {
    Error::invalid(name, format!("expected {expected}"))
}
