//! Why a call is refused. Each face maps this to its own kind of error.

use std::{fmt, time::Duration};

use super::text;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    Invalid {
        field: String,
        problem: String,
    },
    OutOfOrder {
        field: &'static str,
        problem: String,
    },
    /// The call itself is too large or too slow.
    Exceeded(Limit),
    /// The server is full; the same call may succeed later.
    Overloaded(Limit),
    /// The caller's tenant has used what it may; the same call may succeed after `retry_after`.
    OverQuota {
        limit: Limit,
        retry_after: Duration,
    },
    Unauthenticated(&'static str),
}

/// A limit under its name in the configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub name: &'static str,
    pub maximum: f64,
}

impl Error {
    pub fn invalid(field: &str, problem: impl Into<String>) -> Self {
        // A field's name can be the caller's own text.
        Self::Invalid { field: text::excerpt(field), problem: problem.into() }
    }

    /// An error for a value outside a fixed set.
    pub fn expected_one_of<'a>(field: &str, accepted: impl IntoIterator<Item = &'a str>) -> Self {
        Self::invalid(field, format!("expected one of {}", accepted.into_iter().collect::<Vec<_>>().join(", ")))
    }

    /// Its status in telemetry, as gRPC spells it.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Invalid { .. } | Self::OutOfOrder { .. } => "INVALID_ARGUMENT",
            Self::Exceeded(_) | Self::Overloaded(_) | Self::OverQuota { .. } => "RESOURCE_EXHAUSTED",
            Self::Unauthenticated(_) => "UNAUTHENTICATED",
        }
    }

    /// The stable word that a program branches on.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid { .. } => "INVALID_FIELD",
            Self::OutOfOrder { .. } => "OUT_OF_ORDER",
            Self::Exceeded(_) => "LIMIT_EXCEEDED",
            Self::Overloaded(_) => "OVERLOADED",
            Self::OverQuota { .. } => "QUOTA_EXCEEDED",
            Self::Unauthenticated(_) => "UNAUTHENTICATED",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { field, problem } => write!(f, "{field}: {problem}"),
            Self::OutOfOrder { field, problem } => write!(f, "{field}: {problem}"),
            Self::Exceeded(Limit { name, maximum }) => write!(f, "over the limit {name}, which is {maximum}"),
            Self::Overloaded(Limit { name, maximum }) => {
                write!(f, "the server is at its limit {name}, which is {maximum}; try again shortly")
            }
            Self::OverQuota { limit: Limit { name, maximum }, retry_after } => {
                let seconds = retry_after.as_secs_f64().ceil();
                write!(f, "the tenant is at its quota {name}, which is {maximum}; try again in {seconds} s")
            }
            Self::Unauthenticated(problem) => f.write_str(problem),
        }
    }
}

impl std::error::Error for Error {}

impl Limit {
    pub fn new(name: &'static str, maximum: usize) -> Self {
        Self { name, maximum: maximum as f64 }
    }

    pub fn of_time(name: &'static str, maximum: Duration) -> Self {
        Self { name, maximum: maximum.as_secs_f64() }
    }

    pub fn check(self, amount: usize) -> Result<()> {
        self.check_real(amount as f64)
    }

    pub fn check_time(self, time: Duration) -> Result<()> {
        self.check_real(time.as_secs_f64())
    }

    fn check_real(self, amount: f64) -> Result<()> {
        if amount > self.maximum { Err(Error::Exceeded(self)) } else { Ok(()) }
    }
}
