//! A model's report and the coordinator's dashboard, as HTML with SVG charts. This crate has no files, clocks or network.
//!
//! Pages are written with maud, which escapes all text, so names of sites, columns and classes stay text.

mod chart;
pub mod dashboard;
mod drift;
mod model;
mod page;
mod parts;
mod words;

pub use model::{ClassResult, Labelled, Report, Rows};
pub use page::SERVED_POLICY;
