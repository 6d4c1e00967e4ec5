//! `jam serve`, `jam models` and `jam demo`.

mod access;
mod dashboard;
mod decisions;
mod demo;
mod detectors;
mod evaluating;
pub mod fixture;
mod grpc;
mod health;
mod http;
mod inference;
mod limits;
mod operations;
mod retraining;
mod swapping;
mod tutorial;
mod versions;
