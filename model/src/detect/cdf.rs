//! A distribution of numbers, kept as some of its values and their ranks.

use serde::{Deserialize, Serialize};

use crate::{Unsound, require};

/// Between two rungs, ranks follow a straight line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmpiricalCdf {
    /// By rising value. The last has every number at or below it.
    pub rungs: Vec<Rung>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rung {
    pub value: f32,
    /// How many numbers are less.
    pub below: f32,
    /// How many are less or equal.
    pub through: f32,
}

impl EmpiricalCdf {
    pub fn count(&self) -> f32 {
        self.rungs[self.rungs.len() - 1].through
    }

    /// How many numbers are less than `value`, and how many are less or equal.
    #[inline]
    pub fn ranks(&self, value: f32) -> (f32, f32) {
        let next = self.rungs.partition_point(|rung| rung.value < value);
        let rank = match (self.rungs[..next].last(), self.rungs.get(next)) {
            (_, Some(rung)) if rung.value == value => return (rung.below, rung.through),
            (Some(low), Some(high)) => {
                low.through + (high.below - low.through) * (value - low.value) / (high.value - low.value)
            }
            (Some(last), None) => last.through,
            (None, _) => 0.0,
        };
        (rank, rank)
    }

    /// Values from the first to the second have at least `tail` numbers at or below them, and as many at or above.
    #[inline]
    pub(super) fn between_tails(&self, tail: f32) -> [f32; 2] {
        let (rungs, count) = (&self.rungs, self.count());
        let low = rungs.get(rungs.partition_point(|rung| rung.through < tail));
        let high = rungs[..rungs.partition_point(|rung| count - rung.below >= tail)].last();
        [low.map_or(f32::MAX, |rung| rung.value), high.map_or(f32::MIN, |rung| rung.value)]
    }

    /// The share of the numbers that are less, ties counting half. Past them all it still creeps towards 1.
    pub fn share_below(&self, value: f32) -> f32 {
        let (below, through) = self.ranks(value);
        let (least, most) = (self.rungs[0].value, self.rungs[self.rungs.len() - 1].value);
        let beyond = if value > most { (value - most) / (value - least) } else { 0.0 };
        ((below.midpoint(through) + beyond) / (self.count() + 1.0)).min(1.0)
    }

    pub fn check(&self) -> Result<(), Unsound> {
        let is_sound =
            |rung: &Rung| rung.value.abs() < 1e37 && (0.0..=rung.through).contains(&rung.below) && rung.through < 1e15;
        let rises = self.rungs.is_sorted_by(|low, high| low.value < high.value && low.through <= high.below);
        let has_numbers = self.rungs.last().is_some_and(|last| last.through >= 1.0);
        require(has_numbers && rises && self.rungs.iter().all(is_sound), "its detector's ranks do not rise")
    }
}
