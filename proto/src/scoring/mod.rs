//! Between a scoring service and the applications that call it.

tonic::include_proto!("jam.v1");

/// The Open Inference Protocol, version 2.
pub mod inference {
    tonic::include_proto!("inference");
}
