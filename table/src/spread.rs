//! The range and the sum of a column.

use crate::vectorised;

/// Enough to fill the vector registers. It is fixed, so that the sum is the same on every processor.
const LANES: usize = 16;

/// Of the finite values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub count: usize,
    pub least: f64,
    pub sum: f64,
    pub most: f64,
}

impl Spread {
    pub fn of_numbers(numbers: &[f32]) -> Self {
        spread(numbers)
    }

    pub fn of_times(times: &[f64]) -> Self {
        spread(times)
    }
}

vectorised! {
    fn spread<T: Copy + From<f32> + Into<f64>>(values: &[T]) -> Spread {
        let (turns, rest) = values.as_chunks::<LANES>();
        let mut last = [T::from(f32::NAN); LANES];
        last[..rest.len()].copy_from_slice(rest);
        let (mut counts, mut sums) = ([0u64; LANES], [0.0; LANES]);
        let (mut least, mut most) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
        for turns in [turns, &[last]] {
            for turn in turns {
                for lane in 0..LANES {
                    let value: f64 = turn[lane].into();
                    let is_finite = value.abs() < f64::INFINITY;
                    counts[lane] += u64::from(is_finite);
                    sums[lane] += if is_finite { value } else { 0.0 };
                    let value = if is_finite { value } else { f64::NAN };
                    least[lane] = if value < least[lane] { value } else { least[lane] };
                    most[lane] = if value > most[lane] { value } else { most[lane] };
                }
            }
        }
        Spread {
            count: counts.iter().sum::<u64>() as usize,
            least: least.into_iter().fold(f64::INFINITY, f64::min),
            sum: sums.iter().sum(),
            most: most.into_iter().fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_values_count_wherever_they_stand() {
        for last in 1..40u8 {
            let numbers = (1..=last).flat_map(|number| [f32::NAN, number.into(), f32::NEG_INFINITY]);
            let (count, most) = (usize::from(last), f64::from(last));
            let expected = Spread { count, least: 1.0, sum: most * (most + 1.0) / 2.0, most };
            assert_eq!(Spread::of_numbers(&Vec::from_iter(numbers)), expected);
        }
    }
}
