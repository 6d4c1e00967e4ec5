//! Curves that repeat, after Nairac et al. (1999): k-means knows their shapes, and a network predicts each next point.

use std::ops::Range;

use jam_learn::Setting;
use jam_learn::points::{k_means, sample};
use jam_model::forms::{Layer, Network};
use jam_model::points::{Points, Standard, nearest};
use serde::{Deserialize, Serialize};

use super::normal::{RATE, limit, scale};
use super::{Detector, Method, Normal, Recipe, Row, RowFault, Setup, Verdict, WatchError, call};

const SETTINGS: &[Setting] = &[
    Setting {
        key: "length",
        about: "the rows in a curve, if there is one column (32)",
        least: 2.0,
        most: 1e5,
        whole: true,
    },
    Setting { key: "clusters", about: "the normal shapes (4)", least: 1.0, most: 256.0, whole: true },
    Setting { key: "lags", about: "the points that predict the next (8)", least: 1.0, most: 64.0, whole: true },
    RATE,
];

pub const METHOD: Method =
    Method::of::<Signature>("signature", "a curve of the wrong shape, or with a sudden jump", SETTINGS);

/// A shape is the means of at most this many stretches of a curve.
const STRETCHES: usize = 10;
const HIDDEN_UNITS: usize = 24;
/// How many points the network is fitted on, and how many held-out ones set its limit.
const MOST_POINTS: usize = 50_000;

#[derive(Serialize, Deserialize)]
struct Shapes {
    scales: Vec<Standard>,
    centres: Points,
    radii: Vec<f64>,
}

fn shape_of(curve: &[f64]) -> impl Iterator<Item = f64> {
    let count = STRETCHES.min(curve.len());
    let stretches = (0..count).map(move |place| &curve[place * curve.len() / count..(place + 1) * curve.len() / count]);
    stretches.map(|stretch| stretch.iter().sum::<f64>() / stretch.len() as f64)
}

impl Shapes {
    fn fit(curves: &[Vec<f64>], clusters: usize, seed: u64) -> Self {
        let values: Vec<f32> = curves.iter().flat_map(|curve| shape_of(curve)).map(|mean| mean as f32).collect();
        let mut shapes = Points { width: values.len() / curves.len(), values };
        let scales: Vec<Standard> =
            (0..shapes.width).map(|place| scale(shapes.iter().map(|shape| shape[place].into()))).collect();
        shapes.standardise(&scales);
        let clusters = k_means(&shapes, clusters, seed);
        // The mean of all counts as one more member, so that a cluster of one has a radius too.
        let overall = clusters.distances.iter().copied().map(f64::from).sum::<f64>() / curves.len() as f64;
        let mut totals = vec![overall.max(1e-3); clusters.centres.rows()];
        for (&member, &distance) in clusters.members.iter().zip(&clusters.distances) {
            totals[member as usize] += f64::from(distance);
        }
        let radii = totals.iter().zip(clusters.sizes()).map(|(total, size)| total / (size + 1) as f64).collect();
        Self { scales, centres: clusters.centres, radii }
    }

    /// The least distance to a centre, in that cluster's mean radii.
    fn novelty(&self, curve: &[f64]) -> f64 {
        let values = shape_of(curve).zip(&self.scales).map(|(mean, scale)| scale.apply(mean as f32)).collect();
        let distances = nearest(&Points { width: self.scales.len(), values }, &self.centres);
        distances
            .iter()
            .zip(&self.radii)
            .map(|(&(_, distance), radius)| f64::from(distance) / radius)
            .fold(f64::MAX, f64::min)
    }
}

#[derive(Serialize, Deserialize)]
struct Predictor {
    length: usize,
    lags: usize,
    level: Standard,
    rise: Standard,
    layers: Vec<Layer>,
}

impl Predictor {
    fn fit(curves: &[Vec<f64>], lags: usize, seed: u64) -> Self {
        let length = curves[0].len();
        let rises = curves.iter().flat_map(|curve| curve.windows(2)).map(|pair| pair[1] - pair[0]);
        let (level, rise) = (scale(curves.iter().flatten().copied()), scale(rises));
        let mut predictor = Self { length, lags, level, rise, layers: Vec::new() };
        let (mut inputs, mut targets) = (Points { width: lags + 1, values: Vec::new() }, Vec::new());
        for point in sample(MOST_POINTS, curves.len() * (length - 1), seed).into_iter().map(|point| point as usize) {
            let (curve, place) = (&curves[point / (length - 1)], 1 + point % (length - 1));
            inputs.values.extend(predictor.inputs(curve, place..place + 1));
            targets.push(predictor.rise_to(curve, place));
        }
        predictor.layers = jam_learn::fit_regression(&inputs, &targets, HIDDEN_UNITS, seed);
        predictor
    }

    fn rise_to(&self, curve: &[f64], place: usize) -> f32 {
        self.rise.apply((curve[place] - curve[place - 1]) as f32)
    }

    /// What predicts the points at `places`, input by input: the place in the curve, and the points before it as a level
    /// and the rises before that, which suits a network better than nearly equal levels.
    fn inputs(&self, curve: &[f64], places: Range<usize>) -> Vec<f32> {
        let mut inputs = Vec::with_capacity((self.lags + 1) * places.len());
        inputs.extend(places.clone().map(|place| 4.0 * place as f32 / self.length as f32 - 2.0));
        inputs.extend(places.clone().map(|place| self.level.apply(curve[place - 1] as f32)));
        for lag in 1..self.lags {
            let rise = |place: usize| if lag < place { self.rise_to(curve, place - lag) } else { 0.0 };
            if lag == 1 {
                inputs.extend(places.clone().map(rise));
            } else {
                // They are those of the lag before, one place on.
                inputs.push(rise(places.start));
                inputs.extend_from_within(lag * places.len()..(lag + 1) * places.len() - 1);
            }
        }
        inputs
    }

    /// Appends `points`, and returns the largest error, or NaN. A missing point is taken to be as predicted.
    fn extend(&self, curve: &mut Vec<f64>, mut points: &[f64]) -> f64 {
        let mut largest = f64::NAN;
        if let (true, &[first, ref rest @ ..]) = (curve.is_empty(), points) {
            curve.push(if first.is_nan() { self.level.mean.into() } else { first });
            (largest, points) = (0.0 * first.abs(), rest);
        }
        // Up to a missing point, none waits for the prediction of another.
        for run in points.split_inclusive(|point| point.is_nan()) {
            let places = curve.len()..curve.len() + run.len();
            curve.extend(run);
            // Eight points take the network no longer than two.
            let padded = if run.len() > 1 { run.len().next_multiple_of(8) } else { 1 };
            curve.resize(places.start + padded, 0.0);
            let activations =
                Network::activations(&self.layers, &self.inputs(curve, places.start..curve.len()), padded);
            curve.truncate(places.end);
            for (place, &rise) in places.zip(&activations[self.layers.len() - 1]) {
                let spread = f64::from(self.rise.spread);
                let predicted = curve[place - 1] + f64::from(self.rise.mean) + spread * f64::from(rise);
                largest = largest.max((curve[place] - predicted).abs() / spread);
                if curve[place].is_nan() {
                    curve[place] = predicted;
                }
            }
        }
        largest
    }
}

#[derive(Serialize, Deserialize)]
pub struct Signature {
    shapes: Shapes,
    predictor: Predictor,
    shape_limit: f64,
    jump_limit: f64,
}

/// Those with no missing point and no fault. None spans two keys.
fn sound_curves(normal: &Normal, rows: usize) -> Vec<Vec<f64>> {
    let is_sound = |row: &Row<'_>| row.is_fraud != Some(true) && !row.numbers.iter().any(|number| number.is_nan());
    let mut curves = Vec::new();
    for series in normal.series() {
        let sound = series.chunks_exact(rows).filter(|rows| rows.iter().all(is_sound));
        curves.extend(sound.map(|rows| rows.iter().flat_map(|row| row.numbers).copied().collect::<Vec<f64>>()));
    }
    curves
}

impl Detector for Signature {
    /// The curve so far.
    type State = Vec<f64>;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let rows = match (setup.recipe.columns.len(), setup.setting("length")) {
            (1, length) => length.unwrap_or(32.0) as usize,
            (2.., None) => 1,
            _ => {
                return call(
                    "signature cuts one column into curves of signature.length rows, or takes each row of \
                              several columns as a curve; name the column with --columns",
                );
            }
        };
        let (fitted, held) = setup.hold_out(sound_curves(setup.normal()?, rows), "curves with no missing point")?;
        let shapes = Shapes::fit(&fitted, setup.setting("clusters").unwrap_or(4.0) as usize, setup.seed);
        let predictor = Predictor::fit(&fitted, setup.setting("lags").unwrap_or(8.0) as usize, setup.seed);
        let some = sample((MOST_POINTS / predictor.length).max(30), held.len(), setup.seed);
        let jumps = some.iter().map(|&curve| predictor.extend(&mut Vec::new(), &held[curve as usize]));
        Ok(Self {
            shape_limit: limit(held.iter().map(|curve| shapes.novelty(curve)), setup.rate() / 2.0),
            jump_limit: limit(jumps, setup.rate() / 2.0),
            shapes,
            predictor,
        })
    }

    fn details(&self, _: &Recipe) -> Vec<String> {
        vec!["shape".into(), "jump".into()]
    }

    fn start(&self) -> Vec<f64> {
        Vec::new()
    }

    fn state_bytes(&self) -> usize {
        8 * self.predictor.length.next_power_of_two()
    }

    fn step(&self, curve: &mut Vec<f64>, row: Row<'_>, _: f64, details: &mut [f32]) -> Result<Verdict, RowFault> {
        let jump = self.predictor.extend(curve, row.numbers) / self.jump_limit;
        let mut shape = f64::NAN;
        if curve.len() >= self.predictor.length {
            // A whole curve of guesses has no shape to judge.
            let is_guessed = jump.is_nan() && row.numbers.len() > 1;
            shape = if is_guessed { f64::NAN } else { self.shapes.novelty(curve) / self.shape_limit };
            curve.clear();
        }
        details.copy_from_slice(&[shape as f32, jump as f32]);
        Ok(Verdict::against(1.0, shape.max(jump)))
    }
}
