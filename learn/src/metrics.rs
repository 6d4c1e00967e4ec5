//! How good a model's probabilities are.

/// Rows that share one score: how many are positive, and how many negative.
pub type Group = (u64, u64);

/// The groups of rows given as (score, is positive), from the highest score to the lowest.
pub fn groups_by_score(rows: impl IntoIterator<Item = (f32, bool)>) -> Vec<Group> {
    let mut rows: Vec<(f32, bool)> = rows.into_iter().collect();
    rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let count = |tied: &[(f32, bool)]| {
        let positives = tied.iter().filter(|(_, is_positive)| *is_positive).count();
        (positives as u64, (tied.len() - positives) as u64)
    };
    rows.chunk_by(|a, b| a.0 == b.0).map(count).collect()
}

/// The precision at each threshold, weighted by the recall that it adds, with no interpolation.
/// `groups` go from the highest score to the lowest. `None` without positives.
pub fn average_precision(groups: impl IntoIterator<Item = Group>) -> Option<f64> {
    let (mut caught, mut flagged, mut sum) = (0.0, 0.0, 0.0);
    for (positives, negatives) in groups {
        caught += positives as f64;
        flagged += positives as f64 + negatives as f64;
        if positives > 0 {
            sum += positives as f64 * caught / flagged;
        }
    }
    (caught > 0.0).then(|| sum / caught)
}

/// The chance that a positive row outscores a negative one, with a tie counting half.
/// `groups` go from the highest score to the lowest. `None` unless there are rows of both kinds.
pub fn roc_auc(groups: impl IntoIterator<Item = Group>) -> Option<f64> {
    let (mut all_positives, mut all_negatives, mut wins) = (0.0, 0.0, 0.0);
    for (positives, negatives) in groups {
        wins += negatives as f64 * (all_positives + positives as f64 / 2.0);
        all_positives += positives as f64;
        all_negatives += negatives as f64;
    }
    (all_positives > 0.0 && all_negatives > 0.0).then(|| wins / (all_positives * all_negatives))
}

/// The least probability that a log loss takes at face value, so that one certain mistake is not infinite.
const LEAST_PROBABILITY: f64 = 1e-15;

/// The likeliest class, and the first of them in a tie.
pub fn likeliest(probabilities: &[f32]) -> usize {
    (1..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best })
}

/// Scored rows whose classes are known.
#[derive(Clone, Debug)]
pub struct Outcomes {
    classes: usize,
    labels: Vec<u8>,
    /// Row by row, the probability of each class.
    probabilities: Vec<f32>,
}

impl Outcomes {
    pub fn new(classes: usize) -> Self {
        Self { classes, labels: Vec::new(), probabilities: Vec::new() }
    }

    pub fn push(&mut self, label: u8, probabilities: &[f32]) {
        self.labels.push(label);
        self.probabilities.extend_from_slice(probabilities);
    }

    fn rows(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.labels.iter().map(|&label| label.into()).zip(self.probabilities.chunks(self.classes))
    }

    fn mean(&self, of_row: impl Fn(usize, &[f32]) -> f64) -> f64 {
        self.rows().map(|(label, probabilities)| of_row(label, probabilities)).sum::<f64>() / self.labels.len() as f64
    }

    pub fn log_loss(&self) -> f64 {
        self.mean(|label, probabilities| -f64::from(probabilities[label]).max(LEAST_PROBABILITY).ln())
    }

    /// The mean squared error of the probabilities. It is halved for two classes, as is usual, to lie within 0 and 1.
    pub fn brier_score(&self) -> f64 {
        let squared_error = |label: usize, probabilities: &[f32]| {
            let errors = probabilities.iter().enumerate().map(|(class, &p)| f64::from(p) - f64::from(class == label));
            errors.map(|error| error * error).sum()
        };
        self.mean(squared_error) / if self.classes == 2 { 2.0 } else { 1.0 }
    }

    /// For each true class, how many rows were given each class.
    pub fn confusion(&self) -> Vec<Vec<u64>> {
        let mut counts = vec![vec![0; self.classes]; self.classes];
        self.rows().for_each(|(label, probabilities)| counts[label][likeliest(probabilities)] += 1);
        counts
    }

    /// The rows ranked by the probability of `class`, which is the positive one.
    pub fn groups(&self, class: usize) -> Vec<Group> {
        groups_by_score(self.rows().map(|(label, probabilities)| (probabilities[class], label == class)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_counted_as_worked_by_hand() {
        let groups = groups_by_score([(0.1, false), (0.9, true), (0.5, true), (0.5, false), (0.3, true), (0.5, false)]);
        assert_eq!(groups, [(1, 0), (1, 2), (1, 0), (0, 1)]);
        // Precisions 1/1, 2/4 and 3/5. Of nine pairs, the positives win 3, 1 + 2 halves, and 1.
        assert!((average_precision(groups.clone()).unwrap() - 0.7).abs() < 1e-12);
        assert!((roc_auc(groups).unwrap() - 6.0 / 9.0).abs() < 1e-12);
    }

    #[test]
    fn losses_are_as_worked_by_hand() {
        let mut outcomes = Outcomes::new(2);
        outcomes.push(0, &[0.5, 0.5]);
        outcomes.push(1, &[0.75, 0.25]);
        assert!((outcomes.log_loss() - 1.5 * 2f64.ln()).abs() < 1e-12);
        assert_eq!((outcomes.brier_score(), outcomes.confusion()), ((0.25 + 0.5625) / 2.0, vec![vec![1, 0]; 2]));
    }

    #[test]
    fn one_kind_of_row_has_no_ranking() {
        assert_eq!((average_precision([(0, 0), (0, 4)]), roc_auc([(4, 0)])), (None, None));
    }
}
