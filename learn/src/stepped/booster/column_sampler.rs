//! Draws the columns of each round.

use jam_model::math;
use jam_table::bins::Feature;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use super::layout::Column;

/// A column that has gained nothing keeps this much of an average one's chance.
const LEAST_TICKETS: f32 = 0.2;
/// How much of its merit a column keeps from one of its rounds to the next.
const MEMORY: f32 = 0.85;

pub struct ColumnSampler {
    /// Each feature that varies, and its recent share of the gains, where 1 is average.
    merits: Vec<(u32, f32)>,
}

impl ColumnSampler {
    pub fn new(features: &[Feature]) -> Self {
        Self {
            merits: (0..)
                .zip(features)
                .filter(|(_, feature)| feature.varies())
                .map(|(index, _)| (index, 1.0))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.merits.is_empty()
    }

    /// Without replacement, as the first of exponential clocks to ring (Efraimidis and Spirakis, 2006).
    pub fn draw(&self, count: usize, random: &mut Xoshiro256PlusPlus) -> Vec<u32> {
        let clock = |&(feature, merit): &(u32, f32)| {
            (-math::ln(1.0 - random.random::<f32>()) / (LEAST_TICKETS + merit), feature)
        };
        let mut clocks: Vec<(f32, u32)> = self.merits.iter().map(clock).collect();
        clocks.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut features: Vec<u32> = clocks.into_iter().take(count).map(|(_, feature)| feature).collect();
        features.sort_unstable();
        features
    }

    /// Takes the gain of each of a round's splits, by its position among `columns`.
    pub fn reward(&mut self, columns: &[Column], gains: impl Iterator<Item = (usize, f32)>) {
        let mut totals = vec![0.0; columns.len()];
        gains.for_each(|(column, gain)| totals[column] += gain);
        let average = totals.iter().sum::<f32>() / columns.len() as f32;
        for (column, total) in columns.iter().zip(totals).filter(|_| average.is_normal()) {
            let position = self.merits.partition_point(|&(feature, _)| feature < column.feature);
            self.merits[position].1 = MEMORY * self.merits[position].1 + (1.0 - MEMORY) * total / average;
        }
    }
}
