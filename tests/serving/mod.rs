//! `jam serve`, `jam models` and `jam demo`.

mod access;
mod dashboard;
mod decisions;
mod demo;
mod detectors;
mod evaluating;
mod fixture;
mod grpc;
mod http;
mod inference;
mod limits;
mod operations;
mod retraining;
mod swapping;
mod tutorial;
mod versions;
