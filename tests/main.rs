//! Black-box tests of the `jam` binary, in one test binary so that it links once.

mod cluster;
mod data;
mod learners;
mod library;
mod misreads;
mod models;
mod outliers;
mod serving;
mod streams;
mod support;
mod training;
