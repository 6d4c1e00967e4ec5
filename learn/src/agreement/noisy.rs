//! Reads counts that carry noise. What noise could have made is read as 0, which also hides the extremes.

use crate::fixed::to_count;

/// The standard deviation of the noise in a count. It is 0 in an exact job, where every count is read as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise(pub f64);

impl Noise {
    /// In deviations. Noise makes a count this large once in 4,000 times.
    const LIKELY: f64 = 3.5;
    /// And this large once in 3 million times.
    const CERTAIN: f64 = 5.0;
    const MANY_CELLS: usize = 100;

    pub fn is_some(self) -> bool {
        self.0 > 0.0
    }

    /// That of a sum or difference of so many counts.
    pub fn of_many(self, counts: usize) -> Self {
        Self(self.0 * (counts as f64).sqrt())
    }

    /// The least count that [`Noise::read`] believes.
    pub fn floor(self) -> u64 {
        (Self::LIKELY * self.0).ceil() as u64
    }

    pub fn read(self, count: i64) -> u64 {
        Some(to_count(count)).filter(|&count| count >= self.floor()).unwrap_or(0)
    }

    /// For one of very many cells, of which a false one could be anywhere.
    pub fn read_warily(self, count: i64) -> u64 {
        Some(to_count(count)).filter(|&count| count as f64 > Self::CERTAIN * self.0).unwrap_or(0)
    }

    /// The counts of consecutive cells that together hold about `total` rows. Rows that are too thinly spread to show
    /// in any one cell are shared out where neighbouring cells together suggest them.
    pub fn read_parts(self, counts: &[i64], total: u64) -> Vec<u64> {
        let mut rows: Vec<u64> = counts.iter().map(|&count| self.read(count)).collect();
        if !self.is_some() {
            return rows;
        }
        // Among hundreds of empty cells, noise often fills one. Its neighbours give it away.
        for cell in (0..rows.len()).filter(|_| counts.len() > Self::MANY_CELLS) {
            let near = &rows[cell.saturating_sub(1)..counts.len().min(cell + 2)];
            if near.iter().sum::<u64>() == rows[cell] {
                rows[cell] = self.read_warily(counts[cell]);
            }
        }
        let faint: Vec<f64> =
            counts.iter().zip(&rows).map(|(&count, &rows)| if rows > 0 { 0.0 } else { count as f64 }).collect();
        let clear = rows.iter().filter(|&&rows| rows > 0).count();
        // The total may include a site that has since been lost, so the faint cells must bear it out.
        let borne_out = faint.iter().sum::<f64>() + 2.0 * self.of_many(rows.len() - clear).0;
        let rest = (total.saturating_sub(rows.iter().sum()) as f64).min(borne_out);
        if rest < 3.0 * self.of_many(clear + 1).0 || clear == rows.len() {
            return rows;
        }
        let evidence = |cell: usize| {
            let near = &faint[cell.saturating_sub(2)..faint.len().min(cell + 3)];
            let mean = near.iter().sum::<f64>() / near.len() as f64;
            if rows[cell] > 0 { 0.0 } else { (mean - 0.4 * self.0).max(1e-9) }
        };
        let evidence: Vec<f64> = (0..rows.len()).map(evidence).collect();
        rows.iter_mut().zip(share_out(rest as u64, &evidence)).for_each(|(rows, share)| *rows += share);
        rows
    }
}

/// Whole numbers that add up to `total`, in proportion to `weights`. They are all 0 if those are.
pub fn share_out(total: u64, weights: &[f64]) -> Vec<u64> {
    let (all, mut passed, mut given) = (weights.iter().sum::<f64>().max(f64::MIN_POSITIVE), 0.0, 0);
    let share = |weight: &f64| {
        passed += weight;
        let due = (total as f64 * (passed / all)).round() as u64;
        due - std::mem::replace(&mut given, due)
    };
    weights.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_counts_are_read_as_they_are() {
        assert_eq!(Noise(0.0).read_parts(&[1, 0, 2, -1], 90), [1, 0, 2, 0]);
        assert_eq!(Noise(0.0).read_warily(1), 1);
    }

    #[test]
    fn noise_beside_a_full_cell_is_no_row_and_thin_rows_are_not_lost() {
        assert_eq!(Noise(1.0).read_parts(&[2, -1, 300, 1, 0, 3, -1, 1], 302), [0, 0, 300, 0, 0, 0, 0, 0]);
        let thin = Noise(1.0).read_parts(&[2, 3, 1, 2, 3, 2, 0, -1, 0, 1, -1, 0, 0, 1], 14);
        assert_eq!((thin.iter().sum::<u64>(), thin[8..].iter().sum::<u64>()), (14, 0), "{thin:?}");
    }
}
