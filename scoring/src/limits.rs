//! What one caller may ask.

use std::time::Duration;

pub const MAX_REQUEST_BYTES: usize = 64 << 20;
pub const MAX_ROWS: usize = 1_000_000;
pub const MAX_REPLY_BYTES: usize = 512 << 20;
pub const MAX_NESTING: usize = 32;
pub const UPLOAD_TIME: Duration = Duration::from_secs(120);
