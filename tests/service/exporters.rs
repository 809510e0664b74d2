//! The exporters, as the standard variables set them up.
