//! How sites come to share classes, columns and bins without showing a row.

pub mod categories;
pub mod edges;
pub mod grid;
pub mod noisy;
pub mod octaves;
pub mod schema;
pub mod timeline;
