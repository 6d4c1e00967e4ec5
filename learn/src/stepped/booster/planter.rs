//! Grows one round's trees from histograms, whether those are all sites' or one site's own.

use jam_model::Shape;
use jam_model::forms::{Split, Tree};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::column_sampler::ColumnSampler;
use super::grow::Grower;
use super::layout::Layout;
use super::packed::{GRADIENT_LIMIT, Scale, Totals};
use super::params::{Params, Sampling};
use super::{Ask, Division, Round, Stage, Start, classes_of_trees, outputs_for};
use crate::stepped::Task;

/// Sampling never aims lower, or a well-fitted class would be learned from a handful of rows.
const LEAST_KEPT: f64 = 4_000.0;
/// Nor higher, unless a tenth of the rows is more, as further rows would barely change a tree.
const MOST_KEPT: f64 = 200_000.0;
/// Beyond this a kept row's gradient is under one packed unit, so rounding would sample the rows again.
const MOST_PACKED: f64 = (GRADIENT_LIMIT / 2) as f64;
/// True totals fit at the second try, or the third if some rows were clamped.
const MOST_RETRIES: u32 = 8;

/// What the last round showed of one tree's gradients.
#[derive(Clone, Copy)]
struct Gauge {
    /// The sum of their sizes.
    mass: f64,
    kept: f64,
}

enum Phase {
    /// The next question begins a round.
    Between,
    Begun(Vec<Scale>),
    /// With the splits that the sites have not been told of.
    Growing(Vec<Grower>, Vec<Vec<Division>>),
}

pub struct Planter {
    params: Params,
    rows: f64,
    classes: usize,
    random: Xoshiro256PlusPlus,
    sampler: ColumnSampler,
    /// One for each tree of a round.
    gauges: Vec<Gauge>,
    retries: u32,
    layout: Layout,
    phase: Phase,
}

impl Planter {
    pub fn new(params: Params, task: &Task<'_>) -> Self {
        let (rows, classes) = (task.rows(), task.shape.classes);
        let all_weight: f64 = task.class_weights.iter().sum();
        let gauge = |&class_weight: &f64| {
            let mass = 2.0 * class_weight * (1.0 - class_weight / all_weight);
            Gauge { mass: mass.max(1.0), kept: rows }
        };
        let gauges = task.class_weights[classes - outputs_for(classes)..].iter().map(gauge);
        Self {
            params,
            rows,
            classes,
            random: Xoshiro256PlusPlus::seed_from_u64(task.seed),
            sampler: ColumnSampler::new(task.shape.features),
            gauges: gauges.cycle().take(outputs_for(classes) * task.fits.len()).collect(),
            retries: 0,
            layout: Layout::default(),
            phase: Phase::Between,
        }
    }

    /// Whether no column varies, or the totals never fit their fields.
    pub fn is_stuck(&self) -> bool {
        self.sampler.is_empty() || self.retries > MOST_RETRIES
    }

    /// Whether the next answer is the first of a round, and so starts with the held-out loss.
    pub fn has_just_begun(&self) -> bool {
        matches!(self.phase, Phase::Begun(_))
    }

    fn scale(&self, Gauge { mass, kept }: Gauge) -> Scale {
        let threshold = match self.params.sampling {
            Sampling::Off => 0.0,
            Sampling::Rows(rows) => mass / rows,
            Sampling::Threshold(threshold) => {
                threshold.min(mass / LEAST_KEPT).max(mass / (self.rows / 10.0).clamp(MOST_KEPT, MOST_PACKED))
            }
        };
        Scale::new(mass, kept.min(mass / threshold), threshold)
    }

    /// The question that begins a round of so many `trees`, once the `finished` ones have been applied.
    pub(super) fn begin_round(
        &mut self,
        shape: Shape<'_>,
        trees: usize,
        start: Option<Start>,
        finished: Vec<(Vec<Split>, Vec<f32>)>,
    ) -> Ask {
        let features = self.sampler.draw(self.params.columns, &mut self.random);
        self.layout = Layout::draw(shape, features, self.params.cells, &mut self.random);
        let scales: Vec<Scale> = self.gauges[..trees].iter().map(|&gauge| self.scale(gauge)).collect();
        let (columns, salt) = (self.layout.columns.clone(), self.random.random());
        self.phase = Phase::Begun(scales.clone());
        self.ask(Stage::Round(Round { start, finished, columns, salt, scales }))
    }

    /// The next question of the round, unless it is over.
    pub fn next_wave(&mut self) -> Option<Ask> {
        let Phase::Growing(_, wave) = &mut self.phase else { return None };
        let wave = std::mem::take(wave);
        Some(self.ask(Stage::Divide(wave)))
    }

    fn ask(&self, stage: Stage) -> Ask {
        Ask { cells: self.layout.length() as u32, stage }
    }

    /// Takes the answer to the last question, and returns the round's trees if they are now complete. A round whose
    /// totals overflowed ends without any, and is to be begun again.
    pub fn absorb(&mut self, mut sums: &[i64]) -> Option<Vec<Tree>> {
        let growers = match std::mem::replace(&mut self.phase, Phase::Between) {
            Phase::Between => return None,
            Phase::Begun(scales) => self.plant(&scales, &sums[1..])?,
            Phase::Growing(mut growers, _) => {
                for grower in &mut growers {
                    let histograms = sums.split_off(..grower.awaited() * self.layout.length());
                    grower.absorb(histograms.unwrap_or_default(), &self.layout);
                }
                growers
            }
        };
        self.advance(growers)
    }

    fn plant(&mut self, scales: &[Scale], sums: &[i64]) -> Option<Vec<Grower>> {
        let answers = sums.chunks(Totals::LENGTH + self.layout.length());
        let mut all_fit = true;
        for ((gauge, scale), answer) in self.gauges.iter_mut().zip(scales).zip(answers.clone()) {
            let totals = Totals::from_sums(answer);
            all_fit &= totals.fit_their_fields();
            let mass = totals.gradient_sizes as f64 / f64::from(scale.units);
            *gauge = Gauge { mass: mass.clamp(0.01, 1e12), kept: totals.counts as f64 / f64::from(scale.count_share) };
        }
        self.retries = if all_fit { 0 } else { self.retries + 1 };
        let grower = |(&scale, answer): (&Scale, &[i64])| {
            Grower::new(self.params, scale, &self.layout, &answer[Totals::LENGTH..], self.random.random())
        };
        all_fit.then(|| scales.iter().zip(answers).map(grower).collect())
    }

    /// Splits leaves until a histogram is needed, or else ends the round.
    fn advance(&mut self, mut growers: Vec<Grower>) -> Option<Vec<Tree>> {
        let mut wave = vec![Vec::new(); growers.len()];
        for (grower, divisions) in growers.iter_mut().zip(&mut wave) {
            while grower.awaited() == 0 && grower.has_candidates() {
                divisions.extend(grower.next_wave(&self.layout));
            }
        }
        if growers.iter().any(|grower| grower.awaited() > 0) {
            self.phase = Phase::Growing(growers, wave);
            return None;
        }
        if self.params.favours_gains {
            self.sampler.reward(&self.layout.columns, growers.iter().flat_map(Grower::gains));
        }
        Some(
            growers
                .into_iter()
                .zip(classes_of_trees(self.classes))
                .map(|(grower, class)| grower.finish(class))
                .collect(),
        )
    }
}
