//! Reply formats that the operator describes.

/// One `[[replies]]` section of the configuration.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format {}
