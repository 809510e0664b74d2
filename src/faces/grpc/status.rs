//! The one place where an error becomes a gRPC status.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::ground::Error;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, metadata) = match &error {
            Error::Invalid { field, .. } => (Code::InvalidArgument, vec![("field", field.clone())]),
            Error::OutOfOrder { field, .. } => (Code::InvalidArgument, vec![("field", field.to_string())]),
            Error::Exceeded(limit) | Error::Overloaded(limit) | Error::OverQuota { limit, .. } => {
                (Code::ResourceExhausted, vec![("limit", limit.name.into()), ("maximum", limit.maximum.to_string())])
            }
            Error::Unauthenticated(_) => (Code::Unauthenticated, Vec::new()),
        };
        let metadata: HashMap<_, _> = metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Self::with_error_details(
            code,
            error.to_string(),
            ErrorDetails::with_error_info(error.reason(), "search-aggregator", metadata),
        )
    }
}

/// The canonical names of the codes that a call can end with.
pub fn name(code: Code) -> &'static str {
    match code {
        Code::Cancelled => "CANCELLED",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Unauthenticated => "UNAUTHENTICATED",
        _ => "INTERNAL",
    }
}
