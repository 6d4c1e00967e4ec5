//! What each word of a sum holds, and the most that one row can add to it.

use crate::fixed::{to_fixed, to_wide};

/// A noisy count has this many bits of fraction, since one site's share of the noise can be far less than a row.
const COUNT_FRACTION_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    /// A number of rows.
    Count,
    /// A real number in [fixed point](crate::fixed::to_fixed), of which one row adds at most this much.
    Real(f64),
    /// The same in [two words](crate::fixed::to_wide).
    Wide(f64),
    /// Two whole numbers, one in each half of the word, to each of which one row adds at most this much.
    Halves(f64),
    /// One row could add any amount, so no noise would hide it.
    Unbounded,
}

impl Word {
    /// A [`Word::Real`] if the question limits what a row adds.
    pub fn real_if(most: Option<f64>) -> Self {
        most.map_or(Self::Unbounded, Self::Real)
    }

    fn length(self) -> usize {
        if matches!(self, Self::Wide(_)) { 2 } else { 1 }
    }
}

/// The words of a sum, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// Patterns of words, each with how often it repeats.
    runs: Vec<(Vec<Word>, usize)>,
}

impl Layout {
    pub fn of(pattern: impl Into<Vec<Word>>, repeats: usize) -> Self {
        Self::default().then(pattern, repeats)
    }

    pub fn counts(length: usize) -> Self {
        Self::of([Word::Count], length)
    }

    pub fn then(mut self, pattern: impl Into<Vec<Word>>, repeats: usize) -> Self {
        self.runs.push((pattern.into(), repeats));
        self
    }

    pub fn length(&self) -> usize {
        let of_run = |(pattern, repeats): &(Vec<Word>, usize)| {
            pattern.iter().map(|word| word.length()).sum::<usize>().saturating_mul(*repeats)
        };
        self.runs.iter().map(of_run).fold(0, usize::saturating_add)
    }

    pub fn is_bounded(&self) -> bool {
        let is_bounded = |word: &Word| match *word {
            Word::Count => true,
            // Noise outside this range would be rounded away, or would overflow.
            Word::Real(most) => (1e-6..=1e10).contains(&most),
            Word::Wide(most) => (1e-12..=1e17).contains(&most),
            Word::Halves(most) => (16.0..=1e9).contains(&most),
            Word::Unbounded => false,
        };
        self.runs.iter().flat_map(|(pattern, _)| pattern).all(is_bounded)
    }

    /// Visits each word of `sums`, which must have this layout.
    fn for_each(&self, mut sums: &mut [i64], mut visit: impl FnMut(Word, &mut [i64])) {
        for (pattern, repeats) in &self.runs {
            for &word in std::iter::repeat_n(pattern, *repeats).flatten() {
                visit(word, sums.split_off_mut(..word.length()).expect("the sums have this layout"));
            }
        }
    }

    /// Adds normal noise to each word, with a deviation of `share` times the most that one row adds to it.
    pub fn add_noise(&self, sums: &mut [i64], share: f64, mut noise: impl FnMut() -> f64) {
        let mut draw = |most: f64| share * most * noise();
        self.for_each(sums, |word, sums| {
            let added = match word {
                Word::Count => {
                    sums[0] <<= COUNT_FRACTION_BITS;
                    [draw(f64::from(1 << COUNT_FRACTION_BITS)).round() as i64, 0]
                }
                Word::Real(most) => [to_fixed(draw(most)), 0],
                Word::Wide(most) => to_wide(draw(most)),
                Word::Halves(most) => [(draw(most).round() as i64).wrapping_add((draw(most).round() as i64) << 32), 0],
                Word::Unbounded => unreachable!("the gate admits no such sum to a guarded job"),
            };
            crate::fixed::add_into(sums, &added);
        });
    }

    /// Makes the noisy counts of a guarded total whole again. They may be negative.
    pub fn round_counts(&self, total: &mut [i64]) {
        self.for_each(total, |word, sums| {
            if word == Word::Count {
                sums[0] = sums[0].wrapping_add(1 << (COUNT_FRACTION_BITS - 1)) >> COUNT_FRACTION_BITS;
            }
        });
    }
}

impl FromIterator<Self> for Layout {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self { runs: parts.into_iter().flat_map(|part| part.runs).collect() }
    }
}

impl Layout {
    /// The largest difference between two noisy sums, in multiples of the most that one row adds to that word. Tests
    /// of the bounds use it.
    pub fn times_the_most(&self, first: &[i64], second: &[i64]) -> f64 {
        use crate::fixed::{from_fixed, from_wide};
        let mut difference =
            Vec::from_iter(first.iter().zip(second).map(|(first, second)| first.wrapping_sub(*second)));
        let mut largest = 0.0f64;
        self.for_each(&mut difference, |word, sums| {
            let (low, high) = (sums[0] as i32, (sums[0].wrapping_sub((sums[0] as i32).into()) >> 32) as i32);
            let times = match word {
                Word::Count => sums[0] as f64 / f64::from(1 << COUNT_FRACTION_BITS),
                Word::Real(most) => from_fixed(sums[0]) / most,
                Word::Wide(most) => from_wide([sums[0], sums[1]]) / most,
                Word::Halves(most) => f64::from(low.abs().max(high.abs())) / most,
                Word::Unbounded => f64::INFINITY,
            };
            largest = largest.max(times.abs());
        });
        largest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixed::{add_into, from_fixed, from_wide};
    use crate::guard::Secret;

    #[test]
    fn the_shares_of_many_sites_add_up_to_one_rows_worth_of_noise() {
        let (repeats, sites) = (4000, 30);
        let layout = Layout::of([Word::Count, Word::Real(3.0), Word::Wide(0.5), Word::Halves(900.0)], repeats);
        let mut total = vec![0; layout.length()];
        for site in 0..sites {
            let mut sums = [2, 0, 0, 0, 0].repeat(repeats);
            layout.add_noise(&mut sums, 1.0 / (sites as f64).sqrt(), Secret::of_seed(site, "north").noise());
            add_into(&mut total, &sums);
        }
        layout.round_counts(&mut total);
        let deviation = |of: &dyn Fn(&[i64]) -> f64| {
            (total.chunks(5).map(|words| of(words).powi(2)).sum::<f64>() / repeats as f64).sqrt()
        };
        let found = [
            // Rounding adds a variance of a twelfth.
            deviation(&|words| (words[0] - 60) as f64) / (13.0f64 / 12.0).sqrt(),
            deviation(&|words| from_fixed(words[1])) / 3.0,
            deviation(&|words| from_wide([words[2], words[3]])) / 0.5,
            deviation(&|words| f64::from(words[4] as i32)) / 900.0,
            deviation(&|words| (words[4] >> 32) as f64) / 900.0,
        ];
        // The deviation of 4,000 draws is itself uncertain by about 1.1%.
        assert!(found.iter().all(|ratio| (ratio - 1.0).abs() < 0.04), "{found:?}");
    }
}
