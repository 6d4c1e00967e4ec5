//! The scoring APIs.
