//! HTML and SVG, for reports and the dashboard. This crate has no files, clocks or network.
