//! Bins as numbers, for the forms that measure distances or multiply.

use jam_table::bins::Block;
use serde::{Deserialize, Serialize};

use crate::{Shape, Unsound, require, require_finite};

/// A number for each bin of a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub feature: u32,
    pub values: Vec<f32>,
}

/// `value` for rows in one bin, and 0 for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OneHot {
    pub feature: u32,
    pub bin: u8,
    pub value: f32,
}

/// Its dimensions are the scales, then the one-hots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub scales: Vec<Scale>,
    pub one_hots: Vec<OneHot>,
}

impl View {
    pub fn width(&self) -> usize {
        self.scales.len() + self.one_hots.len()
    }

    /// The feature of each dimension.
    pub fn features(&self) -> impl Iterator<Item = u32> {
        self.scales.iter().map(|scale| scale.feature).chain(self.one_hots.iter().map(|one_hot| one_hot.feature))
    }

    pub fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        for scale in &self.scales {
            require(scale.values.len() == shape.bin_count(scale.feature)?, "a scale lacks bins")?;
            require_finite(&scale.values)?;
        }
        self.one_hots.iter().try_for_each(|one_hot| {
            require(usize::from(one_hot.bin) < shape.bin_count(one_hot.feature)?, "a one-hot has an unknown bin")?;
            require_finite([&one_hot.value])
        })
    }

    /// The block's rows as `width` runs of `block.rows` numbers.
    pub fn project(&self, block: Block<'_>) -> Vec<f32> {
        let bins = |feature: u32| block.lanes[feature as usize][..block.rows].iter();
        let mut numbers = Vec::with_capacity(self.width() * block.rows);
        for Scale { feature, values } in &self.scales {
            numbers.extend(bins(*feature).map(|&bin| values[usize::from(bin)]));
        }
        for &OneHot { feature, bin: hot, value } in &self.one_hots {
            numbers.extend(bins(feature).map(|&bin| if bin == hot { value } else { 0.0 }));
        }
        numbers
    }
}
