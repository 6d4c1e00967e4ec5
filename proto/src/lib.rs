//! The gRPC protocols and their checked conversions.
