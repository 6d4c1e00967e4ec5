//! The coordinator's side of boosting: rounds, scales and early stopping.

use jam_model::Classifier;
use jam_model::forms::{Form, Link, Tree, Trees};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::grow::Grower;
use super::layout::Layout;
use super::lottery::Lottery;
use super::packed::{GRADIENT_LIMIT, Scale, Totals};
use super::params::{Params, Sampling, refit_rounds};
use super::{Ask, Division, Round, outputs_for};
use crate::fixed::from_fixed;
use crate::holdout::Fit;
use crate::shard::{log_prior, prior_logits};
use crate::stepped::{self, Outcome, Status, Stepper, Task};

/// The fewest rounds without a lower held-out loss that end the fit.
const PATIENCE: u32 = 10;
const MOST_ROUNDS: u32 = 1_000;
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
    /// The wave is what the sites have yet to hear.
    Growing(Vec<Grower>, Vec<Vec<Division>>),
}

pub struct Booster<'a> {
    task: Task<'a>,
    params: Params,
    random: Xoshiro256PlusPlus,
    lottery: Lottery,
    log_prior: Vec<Option<f32>>,
    outputs: usize,
    /// One for each tree of a round.
    gauges: Vec<Gauge>,
    /// Round by round, fit by fit, output by output.
    rounds: Vec<Vec<Tree>>,
    /// How many rounds the sites' scores include, or `None` before the first question.
    applied: Option<usize>,
    /// The round with the lowest held-out loss, and that loss.
    best: (u32, f64),
    /// The rounds for the folds and for the fit on all rows, once they are known.
    lengths: Option<(u32, u32)>,
    retries: u32,
    layout: Layout,
    phase: Phase,
}

impl<'a> Booster<'a> {
    pub fn new(params: Params, task: Task<'a>) -> Self {
        let (rows, outputs) = (task.rows(), outputs_for(task.shape.classes));
        let all_weight: f64 = task.class_weights.iter().sum();
        let gauge = |&class_weight: &f64| {
            let mass = 2.0 * class_weight * (1.0 - class_weight / all_weight);
            Gauge { mass: mass.max(1.0), kept: rows }
        };
        let gauges = task.class_weights[task.shape.classes - outputs..].iter().map(gauge);
        let lottery = Lottery::new(task.shape.features);
        let rounds = if lottery.is_empty() { Some(0) } else { params.rounds.or((!task.validates()).then_some(100)) };
        Self {
            params,
            random: Xoshiro256PlusPlus::seed_from_u64(task.seed),
            lottery,
            log_prior: log_prior(task.class_weights.iter().copied()),
            outputs,
            gauges: gauges.cycle().take(outputs * task.fits.len()).collect(),
            rounds: Vec::new(),
            applied: None,
            best: (0, f64::INFINITY),
            lengths: rounds.map(|rounds| (rounds, rounds)),
            retries: 0,
            layout: Layout::default(),
            phase: Phase::Between,
            task,
        }
    }

    fn scale(&self, Gauge { mass, kept }: Gauge) -> Scale {
        let threshold = match self.params.sampling {
            Sampling::Off => 0.0,
            Sampling::Rows(rows) => mass / rows,
            Sampling::Threshold(threshold) => {
                threshold.min(mass / LEAST_KEPT).max(mass / (self.task.rows() / 10.0).clamp(MOST_KEPT, MOST_PACKED))
            }
        };
        Scale::new(mass, kept.min(mass / threshold), threshold)
    }

    fn length_of(&self, fit: Fit) -> Option<usize> {
        self.lengths.map(|(folds, all)| if fit == Fit::All { all } else { folds } as usize)
    }

    /// The first fits, which still need trees.
    fn live_fits(&self) -> usize {
        let is_live = |fit: &&Fit| self.length_of(**fit).is_none_or(|length| self.rounds.len() < length);
        self.task.fits.iter().take_while(is_live).count()
    }

    fn begin_round(&mut self) -> (Ask, usize) {
        let features = self.lottery.draw(self.params.columns, &mut self.random);
        self.layout = Layout::draw(self.task.shape, features, self.params.cells, &mut self.random);
        let trees = self.live_fits() * self.outputs;
        let scales: Vec<Scale> = self.gauges[..trees].iter().map(|&gauge| self.scale(gauge)).collect();
        let start = self.applied.is_none().then(|| {
            let logits = prior_logits(&self.log_prior);
            (self.task.fits.clone(), if self.outputs == 1 { vec![logits[1] - logits[0]] } else { logits })
        });
        let unapplied = &self.rounds[self.applied.replace(self.rounds.len()).unwrap_or(0)..];
        let finished = unapplied.iter().flatten().take(trees).map(|tree| (tree.splits.clone(), tree.values.clone()));
        let (columns, salt) = (self.layout.columns.clone(), self.random.random());
        let round = Round { start, finished: finished.collect(), columns, salt, scales: scales.clone() };
        self.phase = Phase::Begun(scales);
        (Ask::Round(round), 1 + trees * (Totals::LENGTH + self.layout.length()))
    }

    fn watch_loss(&mut self, loss: f64) {
        let round = self.rounds.len() as u32;
        // Gains too small to matter must not keep a job running.
        if loss < self.best.1 * (1.0 - 1e-5 * f64::from(round - self.best.0)) {
            self.best = (round, loss);
        }
        // A long fit gains slowly, so it needs longer to tell a plateau from noise.
        if round >= self.best.0 + PATIENCE + self.best.0 / 5 || round >= MOST_ROUNDS {
            self.lengths = Some((self.best.0, refit_rounds(self.best.0, &self.task)));
        }
    }

    fn plant(&mut self, scales: &[Scale], sums: &[i64]) {
        let answers = sums.chunks(Totals::LENGTH + self.layout.length());
        let mut all_fit = true;
        for ((gauge, scale), answer) in self.gauges.iter_mut().zip(scales).zip(answers.clone()) {
            let totals = Totals::from_sums(answer);
            all_fit &= totals.fit_their_fields();
            let mass = totals.gradient_sizes as f64 / f64::from(scale.units);
            *gauge = Gauge { mass: mass.clamp(0.01, 1e12), kept: totals.counts as f64 / f64::from(scale.count_share) };
        }
        self.retries = if all_fit { 0 } else { self.retries + 1 };
        if self.retries > MOST_RETRIES {
            self.lengths = Some((0, 0));
        }
        if all_fit && self.live_fits() > 0 {
            let grower = |(&scale, answer): (&Scale, &[i64])| {
                Grower::new(self.params, scale, &self.layout, &answer[Totals::LENGTH..], self.random.random())
            };
            let growers = scales.iter().zip(answers).map(grower).collect();
            self.advance(growers);
        }
    }

    /// Splits leaves until a histogram is needed, or else ends the round.
    fn advance(&mut self, mut growers: Vec<Grower>) {
        let mut wave = vec![Vec::new(); growers.len()];
        for (grower, divisions) in growers.iter_mut().zip(&mut wave) {
            while grower.awaited() == 0 && grower.has_candidates() {
                divisions.extend(grower.next_wave(&self.layout));
            }
        }
        if growers.iter().any(|grower| grower.awaited() > 0) {
            self.phase = Phase::Growing(growers, wave);
            return;
        }
        if self.params.favours_gains {
            self.lottery.reward(&self.layout.columns, growers.iter().flat_map(Grower::gains));
        }
        let classes = (self.task.shape.classes - self.outputs..self.task.shape.classes).cycle();
        self.rounds.push(growers.into_iter().zip(classes).map(|(grower, class)| grower.finish(class as u8)).collect());
    }
}

impl Stepper for Booster<'_> {
    fn question(&mut self) -> Option<(stepped::Ask, usize)> {
        let (ask, length) = if let Phase::Growing(growers, wave) = &mut self.phase {
            let histograms: usize = growers.iter().map(Grower::awaited).sum();
            (Ask::Divide(std::mem::take(wave)), histograms * self.layout.length())
        } else {
            (self.live_fits() > 0).then(|| self.begin_round())?
        };
        Some((stepped::Ask::Boost(ask), length))
    }

    fn absorb(&mut self, mut sums: &[i64]) {
        match std::mem::replace(&mut self.phase, Phase::Between) {
            Phase::Between => {}
            Phase::Begun(scales) => {
                if self.lengths.is_none() {
                    self.watch_loss(from_fixed(sums[0]));
                }
                self.plant(&scales, &sums[1..]);
            }
            Phase::Growing(mut growers, _) => {
                for grower in &mut growers {
                    let histograms = sums.split_off(..grower.awaited() * self.layout.length());
                    grower.absorb(histograms.unwrap_or_default(), &self.layout);
                }
                self.advance(growers);
            }
        }
    }

    fn status(&self) -> Status {
        let held_out_share = f64::from(self.task.holdout.share) * f64::from(self.task.holdout.folds);
        let held_out_weight = held_out_share * self.task.class_weights.iter().sum::<f64>();
        Status {
            steps: self.rounds.len() as u32,
            planned_steps: self.lengths.map(|(_, all)| all.max(self.rounds.len() as u32)),
            log_loss: Some(self.best.1 / held_out_weight).filter(|loss| loss.is_finite()),
        }
    }

    fn finish(self: Box<Self>) -> Outcome {
        let classifier = |(index, &fit): (usize, &Fit)| {
            let rounds = self.rounds.iter().take(self.length_of(fit).unwrap_or(0));
            let trees = rounds.flat_map(|trees| &trees[index * self.outputs..][..self.outputs]).cloned().collect();
            let form = Form::Trees(Trees { link: Link::Logits, base: prior_logits(&self.log_prior), trees });
            Classifier { form, log_prior: self.log_prior.clone() }
        };
        let classifiers = self.task.fits.iter().enumerate().map(classifier).collect();
        Outcome { classifiers, steps: self.lengths.map_or(0, |(folds, _)| folds) }
    }
}
