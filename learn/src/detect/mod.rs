//! Fitting outlier detectors to raw values: the methods, and what turns their scores into a [`Detector`].

mod auto;
mod care;
pub mod cdfs;
pub mod cohorts;
mod columns;
mod ensembles;
mod fences;
mod forest;
mod gaussian;
mod local;
mod methods;
mod neighbours;
pub mod scaling;
mod spec;
#[cfg(test)]
mod tests;
mod ulara;

use jam_model::detect::{Detector, DetectorSummary, EmpiricalCdf, Ensemble, Form, Lens, Member, Part, Scaling};
use jam_model::points::Points;
pub use local::leave_out_identifiers;
pub use local::{Detected, detect_in};
pub use methods::Method;
pub use spec::{DetectorSpec, Purpose};

use crate::hash::derive_seed;
use crate::points::{by_batch, k_means, sample, sample_of};

/// No method looks at more rows than this, unless a setting asks it to.
pub(crate) const MOST_ROWS: usize = 50_000;
/// With fewer, no row could be odder than another.
pub const LEAST_ROWS: usize = 3;

/// What a method is fitted to.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    /// At least [`LEAST_ROWS`].
    pub points: &'a Points,
    /// What made them.
    pub scaling: &'a Scaling,
    /// How many rows they stand for. The detector is to score about as many, so defaults follow from it.
    pub rows: usize,
    pub spec: &'a DetectorSpec,
    pub seed: u64,
}

pub struct Fitted {
    pub ensemble: Ensemble,
    /// Those of the points that it was fitted to, if fitting gave them for nothing.
    pub scores: Option<Vec<f32>>,
}

impl From<Ensemble> for Fitted {
    fn from(ensemble: Ensemble) -> Self {
        Self { ensemble, scores: None }
    }
}

impl Fitting<'_> {
    /// The error says why the method cannot be used on these rows.
    pub fn fit(&self) -> Result<Fitted, String> {
        let (method, base) = self.spec.parsed().map_err(|error| error.to_string())?;
        method.fit(self, base)
    }

    /// A setting of the method itself.
    fn setting(&self, key: &str) -> Option<f64> {
        self.spec.settings.get(self.spec.outer_method(), key)
    }

    fn count(&self, key: &str) -> Option<usize> {
        self.setting(key).map(|count| count as usize)
    }

    /// Each member draws from its own stream, so the threads change nothing.
    fn seed_for(&self, purpose: &str, index: usize) -> u64 {
        derive_seed(self.seed, &format!("{purpose} {index}"))
    }

    fn sample(&self, count: usize, purpose: &str, index: usize) -> Points {
        sample_of(self.points, count, self.seed_for(purpose, index))
    }

    /// With its members' raw scores of a [sample](Self::sample), which may have been all of the points.
    fn fitted(&self, ensemble: Ensemble, raw_scores: &[Vec<f32>]) -> Fitted {
        let scores = (raw_scores[0].len() == self.points.rows()).then(|| ensemble.scores_from(raw_scores));
        Fitted { ensemble, scores }
    }

    /// Completes a detector, given how its ensemble scores the rows that set its threshold.
    pub fn finish(&self, fitted: Fitted, scores: &EmpiricalCdf) -> Detector {
        let (landmarks, ensemble) = (self.landmarks(&fitted), fitted.ensemble);
        let mut threshold = self.threshold(&ensemble, scores);
        let held_out = (self.spec.purpose == Purpose::Novelty).then(|| cdfs::without_its_count(scores));
        held_out.iter().for_each(|held_out| threshold = held_out.share_below(threshold));
        Detector { landmarks, scaling: self.scaling.clone(), ensemble, held_out, threshold }
    }

    fn threshold(&self, ensemble: &Ensemble, scores: &EmpiricalCdf) -> f32 {
        let seen = cdfs::threshold(scores, self.spec.rows_to_flag(scores.count()));
        match cdfs::extrapolated(scores, self.spec.rate as f32) {
            Some(beyond) if self.spec.purpose != Purpose::Outliers => {
                // Some methods' scores have a ceiling, and a threshold above it would flag nothing.
                let width = self.points.width;
                let ceiling = ensemble.scores(&Points { width, values: vec![1e4; width] })[0];
                beyond.min(seen.midpoint(ceiling)).max(seen)
            }
            _ => seen,
        }
    }

    /// The centres of clusters of the rows that are not among the oddest tenth.
    fn landmarks(&self, Fitted { ensemble, scores }: &Fitted) -> Points {
        const ROWS_EACH: usize = 32;
        let rows = sample(32 * ROWS_EACH, self.points.rows(), self.seed_for("landmarks", 0));
        let drawn = self.points.select(&rows);
        let scores = match scores {
            Some(known) => rows.iter().map(|&row| known[row as usize]).collect(),
            None => scores_of(ensemble, &drawn),
        };
        let ordinary = least_odd(&drawn, &scores, 0.9);
        let clusters = k_means(&ordinary, ordinary.rows() / ROWS_EACH, self.seed_for("landmarks", 1));
        let is_crowded = |&(_, size): &(u32, usize)| size >= (ROWS_EACH / 4).min(ordinary.rows());
        clusters.centres.select(&(0..).zip(clusters.sizes()).filter(is_crowded).map(|pair| pair.0).collect::<Vec<_>>())
    }
}

pub fn summarise(detector: &Detector, spec: &DetectorSpec, cohort: u32) -> DetectorSummary {
    let members = detector.ensemble.members();
    let holds_rows = |part: &&Part| !part.members.iter().any(|member| matches!(member.form, Form::Centres { .. }));
    DetectorSummary {
        method: spec.method.clone(),
        rate: spec.rate,
        threshold: detector.threshold,
        members: members.count() as u64,
        reference_points: detector.ensemble.parts.iter().filter(holds_rows).map(|part| part.points.rows() as u64).sum(),
        cohort,
    }
}

/// Runs on the current rayon pool.
pub fn scores_of(ensemble: &Ensemble, points: &Points) -> Vec<f32> {
    by_batch(points, |rows| ensemble.batch_scores(rows))
}

/// The `share` of the points with the lowest scores, in their order.
pub fn least_odd(points: &Points, scores: &[f32], share: f64) -> Points {
    let mut rows: Vec<u32> = (0..points.rows() as u32).collect();
    rows.sort_by(|&a, &b| scores[a as usize].total_cmp(&scores[b as usize]));
    rows.truncate((share * rows.len() as f64).ceil() as usize);
    rows.sort_unstable();
    points.select(&rows)
}

fn every_dimension(points: &Points) -> Vec<u32> {
    (0..points.width as u32).collect()
}

/// A part of one member, which reads every dimension.
fn part(lens: Lens, points: Points, form: Form) -> Part {
    Part { lens, members: vec![Member::new(every_dimension(&points), form)], points }
}

/// The same for a form that needs no reference points, given the width of the rows before the lens.
fn bare_part(lens: Lens, width: usize, form: Form) -> Part {
    let points = Points { width: lens.seen_width(width), values: Vec::new() };
    part(lens, points, form)
}

fn sum_of(parts: Vec<Part>) -> Ensemble {
    Ensemble { parts, takes_maximum: false }
}
