//! The gRPC protocols, and checked conversions between their messages and the types of the crates below.

pub mod federation;
pub mod scoring;

/// Every `.proto` file, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
