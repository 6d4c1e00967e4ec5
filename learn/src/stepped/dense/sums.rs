//! One model's losses and gradient on one batch, as sums. Gradients travel two to a word.

use crate::fixed::{from_fixed, to_fixed};
use crate::guard::{Layout, MOST_LOSS, Word};

/// In a guarded job, the most that a row counts for, where the rows of its class average 1.
pub const MOST_WEIGHT: f32 = 4.0;
/// A mean gradient may reach ±128 before it overflows its half of a word.
const ONE: f32 = (1 << 24) as f32;

#[derive(Clone, Default)]
pub struct BatchSums {
    pub training_loss: f64,
    pub held_out_loss: f64,
    pub held_out_weight: f64,
    /// Of the training loss.
    pub gradient: Vec<f32>,
}

impl BatchSums {
    pub fn length(parameters: usize) -> usize {
        3 + parameters.div_ceil(2)
    }

    /// `most_gradient` is the length to which each row's gradient is shortened, if it is.
    pub fn layout(parameters: usize, batch_rows: f32, most_gradient: Option<f32>) -> Layout {
        let Some(most_gradient) = most_gradient else { return Layout::of([Word::Unbounded], Self::length(parameters)) };
        let losses = [MOST_LOSS, MOST_LOSS, MOST_WEIGHT].map(|most| Word::Real(most.into()));
        Layout::of(losses, 1).then([Word::Halves((most_gradient * ONE / batch_rows).into())], parameters.div_ceil(2))
    }

    pub fn write(&self, batch_rows: f32, sums: &mut Vec<i64>) {
        sums.extend([self.training_loss, self.held_out_loss, self.held_out_weight].map(to_fixed));
        let half = |value: Option<&f32>| i64::from(value.map_or(0, |value| (value * (ONE / batch_rows)) as i32));
        sums.extend(self.gradient.chunks(2).map(|pair| half(pair.first()).wrapping_add(half(pair.get(1)) << 32)));
    }

    /// The training loss and gradient come back divided by `batch_rows`.
    pub fn read(sums: &[i64], parameters: usize, batch_rows: f32) -> Self {
        let mut gradient = vec![0.0; 2 * (sums.len() - 3)];
        for (pair, &word) in gradient.as_chunks_mut().0.iter_mut().zip(&sums[3..]) {
            let low = word as i32;
            *pair = [low as f32 / ONE, (word.wrapping_sub(low.into()) >> 32) as i32 as f32 / ONE];
        }
        gradient.truncate(parameters);
        let training_loss = from_fixed(sums[0]) / f64::from(batch_rows);
        Self { training_loss, held_out_loss: from_fixed(sums[1]), held_out_weight: from_fixed(sums[2]), gradient }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixed::add_into;

    #[test]
    fn halves_of_either_sign_add_up_separately() {
        let words = |gradient: &[f32]| {
            let mut sums = Vec::new();
            BatchSums { gradient: gradient.to_vec(), ..BatchSums::default() }.write(2.0, &mut sums);
            sums
        };
        let mut total = words(&[-3.0, 1.0, 8.0]);
        add_into(&mut total, &words(&[1.0, -5.0, -0.5]));
        assert_eq!(BatchSums::read(&total, 3, 2.0).gradient, [-1.0, -2.0, 3.75]);
    }
}
