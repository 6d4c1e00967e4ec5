//! How sites come to share bins, counts and times without showing a row.

pub mod categories;
pub mod edges;
pub mod grid;
pub mod noisy;
pub mod octaves;
pub mod timeline;
