//! The columns that make a row odd, for any detector.
//!
//! A column's part is the mean of two changes: how far the score falls when the row takes that column from the nearest
//! landmark, and how far it rises when the landmark takes that column from the row.
//!
//! A row that is a reference point is not its own neighbour, but it is that of any altered copy. So falls are measured
//! from a copy that is barely altered.

use super::Detector;
use crate::Reasons;
use crate::points::{Groups, LANES, Lanes, Points, nearest};

/// A part that is less than this share of the largest is noise.
const LEAST_SHARE: f32 = 0.1;

impl Detector {
    /// The columns farthest from the landmark are tried: as many as fit in one group beside the row and the landmark.
    pub const MOST_REASONS: usize = (LANES - 4) / 2;

    /// The baseline is the score of the nearest landmark. No contribution is negative, and they add up to how much
    /// higher the row scores. Runs on the calling thread.
    pub fn reasons(&self, row: &[f32]) -> Reasons {
        let (landmark, _) = nearest(&self.landmarks, &Points { width: row.len(), values: row.to_vec() })[0];
        let landmark = self.landmarks.row(landmark as usize);
        let codings = &self.scaling.codings;
        let gap = |input: usize| codings[input].dimensions().map(|at| (row[at] - landmark[at]).abs()).sum::<f32>();
        let mut candidates: Vec<(usize, f32)> = (0..codings.len()).map(|input| (input, gap(input))).collect();
        candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
        candidates.truncate(Self::MOST_REASONS);

        // Even lanes hold the row and odd ones the landmark. Lane 2 is the barely altered row, and each pair from lane 4
        // on swaps one column.
        let mut group: Vec<Lanes> =
            row.iter().zip(landmark).map(|(&own, &usual)| std::array::from_fn(|lane| [own, usual][lane % 2])).collect();
        group.iter_mut().for_each(|lanes| lanes[2] += 0.001 * (lanes[1] - lanes[0]));
        for (&(input, _), pair) in candidates.iter().zip(2..) {
            group[codings[input].dimensions()].iter_mut().for_each(|lanes| lanes.swap(2 * pair, 2 * pair + 1));
        }
        let scores = self.ensemble.batch_scores(&Groups::single(group));
        let [own, usual, altered] = [0, 1, 2].map(|lane| scores[lane]);
        let mut contributions = vec![0.0; codings.len()];
        for (&(input, _), swapped) in candidates.iter().zip(scores[4..].chunks(2)) {
            contributions[input] = (altered - swapped[0]).max(0.0).midpoint(swapped[1] - usual);
        }

        let least = LEAST_SHARE * contributions.iter().copied().fold(0.0, f32::max);
        contributions.iter_mut().filter(|part| **part < least).for_each(|part| *part = 0.0);
        let (baseline, total) = (self.reported(usual), contributions.iter().sum::<f32>());
        let excess = (self.reported(own) - baseline).max(0.0);
        contributions.iter_mut().filter(|part| **part > 0.0).for_each(|part| *part = *part / total * excess);
        Reasons { class: 0, against: 0, baseline, contributions }
    }
}
