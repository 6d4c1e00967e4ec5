//! Fits a committee's sharpness and bias on rows that its members did not learn from, after Platt (1999).

use jam_model::forms::{Committee, Fitted, Pooling, Procedure};
use jam_model::math;

use super::{Scores, Trainer, divide, rows_by_class};
use crate::Examples;
use crate::shard::class_aware_shares;
use crate::stepped::dense::Lbfgs;

/// More would barely change two or three numbers.
const MOST_ROWS: usize = 4000;
const LEAST_ROWS: usize = 10;
/// Setting aside up to this share of each class costs less than a second run.
const SPARE_SHARE: f32 = 0.06;
/// In nats, half of these times the square of a bias, and of the change in the log of the sharpness. A bias moves
/// predictions, so it needs more rows to earn it.
const BIAS_SHRINKAGE: f64 = 5.0;
const SHARPNESS_SHRINKAGE: f64 = 0.5;
const MOST_STEPS: usize = 40;

/// One row, and what the pooling gave for each class.
pub(super) struct Case {
    pooled: Vec<f32>,
    label: usize,
    weight: f32,
}

impl Case {
    /// `shares` are those by which `examples` were drawn, and the weight makes up for them.
    pub fn new(pooled: Vec<f32>, examples: &Examples<'_>, row: usize, shares: &[f32]) -> Self {
        let (label, largest) = (usize::from(examples.labels[row]), shares.iter().copied().fold(0.0, f32::max));
        Self { pooled, label, weight: examples.weights[row] * largest / shares[label] }
    }
}

/// The share of each class to calibrate on.
pub(super) fn shares(examples: &Examples<'_>, most: f32) -> Vec<f32> {
    let class_rows: Vec<u64> = rows_by_class(examples).iter().map(|rows| rows.len() as u64).collect();
    let shares = class_aware_shares(&class_rows, MOST_ROWS).into_iter().zip(class_rows);
    shares.map(|(share, rows)| if rows == 0 { 0.0 } else { share.min(most) }).collect()
}

/// Boosting drives its own rows' margins far too wide, so a run without some rows is calibrated on those. If they
/// were too many to spare, a run on all rows then takes over its calibration.
pub(super) fn on_rows_set_aside(
    boost: fn(&Trainer<'_>, &Examples<'_>) -> Committee,
    trainer: &Trainer<'_>,
    examples: &Examples<'_>,
) -> Committee {
    let shares = shares(examples, 0.25);
    let (aside, rest) = divide(examples, &shares, &mut trainer.random("calibration"));
    let trial = || {
        let (mut trial, aside) = (boost(trainer, &examples.subset(&rest)), examples.subset(&aside));
        let (plan, sharpness) = (trial.compile(), trial.procedure.sharpness);
        let logits = Scores::new(&aside.bins, shares.len(), |block, lanes| plan.logits(block, lanes));
        let case = |row| Case::new(logits.row(row).map(|logit| logit / sharpness).collect(), &aside, row, &shares);
        let cases: Vec<Case> = (0..aside.labels.len()).map(case).collect();
        calibrate(&mut trial.procedure, &cases, trainer.context.cohort);
        trial
    };
    if shares.iter().all(|&share| share <= SPARE_SHARE) {
        return trial();
    }
    let (trial, mut whole) = rayon::join(trial, || boost(trainer, examples));
    (whole.procedure.sharpness, whole.procedure.bias) = (trial.procedure.sharpness, trial.procedure.bias);
    whole
}

/// Starts from the procedure's sharpness. Ballots get no bias, which would overturn their winners.
pub(super) fn calibrate(procedure: &mut Procedure, cases: &[Case], cohort: u32) {
    let classes = procedure.prior.len();
    let mut class_weights = vec![0.0; classes];
    cases.iter().for_each(|case| class_weights[case.label] += case.weight);
    if cases.len() < LEAST_ROWS.max(cohort as usize) {
        return;
    }
    let biases = if matches!(procedure.pooling, Pooling::Ballots(_)) { 0 } else { classes };
    let (start, mut optimiser, mut scale) = (procedure.sharpness, Lbfgs::new(vec![0.0; 1 + biases]), None);
    for _ in 0..MOST_STEPS {
        let Some(point) = &optimiser.proposal else { break };
        let (mut loss, mut gradient) =
            loss_and_gradient(cases, &class_weights, start * math::exp(point[0]), &point[1..]);
        let shrinkages = std::iter::once(SHARPNESS_SHRINKAGE).chain(std::iter::repeat(BIAS_SHRINKAGE));
        for ((slope, &value), shrinkage) in gradient.iter_mut().zip(point).zip(shrinkages) {
            *slope += shrinkage * f64::from(value);
            loss += shrinkage * f64::from(value * value) / 2.0;
        }
        let scale = *scale.get_or_insert(loss.max(1e-6));
        optimiser.absorb(loss / scale, gradient.iter().map(|slope| (slope / scale) as f32).collect(), 1e-5);
    }
    procedure.sharpness = start * math::exp(optimiser.point[0]);
    procedure.bias[..biases].copy_from_slice(&optimiser.point[1..]);
}

/// By the log of the sharpness, and then by each bias. As in Platt's method, about one row of each class is taken to
/// be wrong, so that a flawless committee is not made infinitely sure.
fn loss_and_gradient(cases: &[Case], class_weights: &[f32], sharpness: f32, bias: &[f32]) -> (f64, Vec<f64>) {
    let (mut loss, mut gradient, mut logits) = (0.0, vec![0.0; 1 + bias.len()], Vec::new());
    let others = class_weights.iter().filter(|&&weight| weight > 0.0).count().max(2) - 1;
    for Case { pooled, label, weight } in cases {
        logits.clear();
        logits.extend(pooled.iter().enumerate().map(|(class, own)| sharpness * own + bias.get(class).unwrap_or(&0.0)));
        let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let log_total = largest + math::ln(logits.iter().map(|logit| math::exp(logit - largest)).sum());
        let doubt = 1.0 / (class_weights[*label] + 2.0);
        for (class, (logit, pooled)) in logits.iter().zip(pooled).enumerate() {
            let elsewhere = if class_weights[class] > 0.0 { doubt / others as f32 } else { 0.0 };
            let target = if class == *label { 1.0 - doubt } else { elsewhere };
            let error = f64::from(weight * (math::exp(logit - log_total) - target));
            loss -= f64::from(weight * target * (logit - log_total));
            gradient[0] += error * f64::from(sharpness * pooled);
            gradient.get_mut(1 + class).into_iter().for_each(|slope| *slope += error);
        }
    }
    (loss, gradient)
}
