//! The detectors that measure distances to reference rows or to centres.

use jam_model::detect::{Ensemble, Form, Lens, Measure, density};
use jam_model::points::{Index, LANES, Lanes, Metric, Nearest, Points, Space};
use rayon::prelude::*;

use super::{Fitted, Fitting, Purpose, every_dimension, part, sum_of};
use crate::points::{k_means, median};

/// A detector that an ensemble can be made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    /// After Ramaswamy, Rastogi and Shim (2000).
    Knn,
    /// After Tan, Steinbach and Kumar (2005).
    Density,
    /// After Breunig et al. (2000).
    Lof,
    /// FastABOD, after Kriegel, Schubert and Zimek (2008).
    Abod,
    Parzen,
}

/// The reference rows of a neighbour detector by itself: all of 50,000, and fewer as the rows to score grow.
pub(super) fn most_references(fitting: &Fitting<'_>) -> usize {
    fitting.count("rows").unwrap_or((2_500_000_000 / fitting.rows).clamp(10_000, 50_000))
}

impl Base {
    pub const ALL: [Self; 5] = [Self::Knn, Self::Density, Self::Lof, Self::Abod, Self::Parzen];

    pub fn name(self) -> &'static str {
        ["knn", "density", "lof", "abod", "parzen"][self as usize]
    }

    fn setting(self, fitting: &Fitting<'_>, key: &str) -> Option<f64> {
        fitting.spec.settings.get(self.name(), key)
    }

    pub fn k(self, fitting: &Fitting<'_>) -> usize {
        let usual = match self {
            Self::Lof => 20,
            Self::Abod => 10,
            Self::Knn | Self::Density | Self::Parzen => 5,
        };
        self.setting(fitting, "k").map_or(usual, |k| k as usize)
    }

    /// For at least two reference points. Their own scores come too if fitting searched among them.
    pub fn form(self, points: &Points, dimensions: &[u32], fitting: &Fitting<'_>) -> (Form, Option<Vec<f32>>) {
        let space = Space { points, dimensions, metric: Metric::Euclidean };
        let k = self.k(fitting).min(points.rows() - 1);
        let (measure, scores) = match self {
            Self::Parzen => return (kernels(space, self.setting(fitting, "bandwidth")), None),
            Self::Abod => (Measure::Angles, None),
            Self::Lof => relative_density(space, k, true),
            Self::Density if self.setting(fitting, "relative") == Some(1.0) => relative_density(space, k, false),
            Self::Knn if self.setting(fitting, "mean") != Some(1.0) => (Measure::Last, None),
            Self::Knn | Self::Density => (Measure::Mean, None),
        };
        (Form::Neighbours { k: k as u32, metric: space.metric, measure }, scores)
    }

    pub fn fit_alone(self, fitting: &Fitting<'_>) -> Fitted {
        let points = fitting.sample(most_references(fitting), "references", 0);
        let (form, scores) = self.form(&points, &every_dimension(&points), fitting);
        let scores = scores.filter(|_| points.rows() == fitting.points.rows());
        Fitted { ensemble: sum_of(vec![part(Lens::Plain, points, form)]), scores }
    }
}

/// Among more than `k` copies the density would be infinite, and their neighbours' scores with it. So such points get
/// the median radius of the others.
fn relative_density(space: Space<'_>, k: usize, has_radii: bool) -> (Measure, Option<Vec<f32>>) {
    let (rows, index) = (space.points.rows(), Index::of(space, k, true));
    let order = index.order(&space.points.groups()).unwrap_or_else(|| (0..rows as u32).collect());
    let search = |rows: &[u32]| index.neighbours(space, &space.points.select(rows).groups().lanes);
    let found: Vec<_> = order.par_chunks(LANES).map(search).collect();
    let by_point = |measure: &dyn Fn(&[Nearest]) -> Lanes| {
        let (mut numbers, measured) = (vec![0.0; rows], found.iter().flat_map(|neighbours| measure(neighbours)));
        order.iter().zip(measured).for_each(|(&row, number)| numbers[row as usize] = number);
        numbers
    };
    let last = by_point(&|neighbours| neighbours[k - 1].distances);
    let usual = median(&mut last.iter().copied().filter(|&distance| distance > 0.0).collect::<Vec<_>>());
    let radius = |&last: &f32| if last == 0.0 { usual } else { last * f32::from(has_radii) };
    let radii: Vec<f32> = last.iter().map(radius).collect();
    let densities = by_point(&|neighbours| density(neighbours, &radii));
    let measure = Measure::RelativeDensity { radii, densities };
    // This measure needs only the neighbours, and not the rows' coordinates.
    let scores = by_point(&|neighbours| measure.of(neighbours, space, &[]));
    (measure, Some(scores))
}

/// The usual bandwidth is Scott's.
fn kernels(space: Space<'_>, bandwidth: Option<f64>) -> Form {
    let (rows, width) = (space.points.rows() as f64, space.dimensions.len() as f64);
    let bandwidth = bandwidth.unwrap_or(rows.powf(-1.0 / (width + 4.0)));
    let offset = rows.ln() + width / 2.0 * (std::f64::consts::TAU * bandwidth * bandwidth).ln();
    Form::Kernels { bandwidth: bandwidth as f32, offset: offset as f32 }
}

/// After Tan, Steinbach and Kumar (2005). Outliers can win centres of their own, so only the largest clusters
/// count, as many as hold nine tenths of the rows, after He, Xu and Deng (2003). Of good rows every cluster counts.
pub(super) fn cluster(fitting: &Fitting<'_>) -> Ensemble {
    const LEAST_MEDIAN: f32 = 1e-3;
    let k = fitting.count("k").unwrap_or(8);
    let clusters = k_means(fitting.points, k, fitting.seed_for("cluster", 0));
    let mut distances = vec![Vec::new(); clusters.centres.rows()];
    clusters.members.iter().zip(&clusters.distances).for_each(|(&centre, &gap)| distances[centre as usize].push(gap));
    let (sizes, rows) = (clusters.sizes(), fitting.points.rows());
    let rows_in_larger = |size: usize| sizes.iter().filter(|&&other| other > size).sum::<usize>();
    let counts = |size: usize| fitting.spec.purpose != Purpose::Outliers || 10 * rows_in_larger(size) < 9 * rows;
    let is_relative = fitting.setting("relative") == Some(1.0);
    let scale = |(centre, mut own): (u32, Vec<f32>)| {
        counts(own.len()).then(|| (centre, if is_relative { median(&mut own).max(LEAST_MEDIAN) } else { 1.0 }))
    };
    let (kept, scales): (Vec<u32>, _) = (0..).zip(distances).filter_map(scale).unzip();
    sum_of(vec![part(Lens::Plain, clusters.centres.select(&kept), Form::Centres { scales })])
}
