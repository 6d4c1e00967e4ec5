//! A cell that is unlike any in training.

use jam_model::Oddity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub row: u32,
    pub input: u32,
    pub oddity: Oddity,
}
