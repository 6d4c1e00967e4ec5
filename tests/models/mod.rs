//! `jam inspect` and `jam export`.

mod export;
mod inspect;
pub mod report;

use crate::support::{Sandbox, payments};

/// A sandbox with `model.jam`, trained with `flags` at the sites `north` and `south`.
fn trained(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", payments(1500, 1));
    sandbox.write("south.csv", payments(1500, 2));
    sandbox.run(&format!("train north.csv south.csv --label fraud --out model.jam {flags}"));
    sandbox
}
