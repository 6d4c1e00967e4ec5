//! Between a scoring service and the applications that call it.

tonic::include_proto!("jam.v1");
