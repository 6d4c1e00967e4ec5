//! The boosters, their settings and their defaults.

use super::proposed::ProposedBooster;
use super::stepper::Booster;
use crate::stepped::{Stepper, Task};
use crate::{Setting, Settings};

/// Across a real network, round trips are what a tree costs.
const MOST_WAVES: u32 = 10;
/// The defaults of a booster with random thresholds, which is the bolder kind.
const BOLDEST_RATE: f64 = 0.15;
pub const LEAST_L2: f32 = 1.5;

/// A learner's boosted trees, if it has any, take at most this share of their steps.
pub fn most_rate(settings: &Settings, learner: &str) -> f32 {
    settings.get(learner, "rate").unwrap_or(BOLDEST_RATE) as f32
}

const fn setting(key: &'static str, about: &'static str, least: f64, most: f64, whole: bool) -> Setting {
    Setting { key, about, least, most, whole }
}

pub const SETTINGS: &[Setting] = &[
    setting("trees", "rounds to boost (until held-out loss stops falling)", 1.0, 100_000.0, true),
    setting("leaves", "the most leaves of a tree (31; random: 48)", 2.0, 256.0, true),
    setting("depth", "the most splits above a leaf (as round trips allow)", 1.0, 255.0, true),
    setting(
        "rate",
        "the share of each tree's step that is taken (0.1; random: 0.15; less if guarded)",
        1e-4,
        1.0,
        false,
    ),
    setting(
        "bins",
        "the most thresholds that one tree tries on a column, plus one (85, or down to 24 with few rows or many columns; random: 20)",
        2.0,
        256.0,
        true,
    ),
    setting("columns", "the share of columns that a tree sees (0.6; random: 0.9; less of very many)", 1e-4, 1.0, false),
    setting(
        "sample",
        "the share of rows that a tree sees, at most; 1 turns sampling off (by their gradients)",
        1e-4,
        1.0,
        false,
    ),
];

pub fn greedy(task: Task<'_>) -> Box<dyn Stepper + '_> {
    stepper(Params::new(&task, false), task)
}

pub fn random(task: Task<'_>) -> Box<dyn Stepper + '_> {
    stepper(Params::new(&task, true), task)
}

fn stepper(params: Params, task: Task<'_>) -> Box<dyn Stepper + '_> {
    match task.guard {
        Some(guard) => Box::new(ProposedBooster::new(params, task, guard)),
        None => Box::new(Booster::new(params, task)),
    }
}

#[derive(Clone, Copy)]
pub enum Sampling {
    Off,
    /// About this many rows, at most.
    Rows(f64),
    /// A row's chance is its gradient over this. That adds at most twice this share to the variance that the labels
    /// give a leaf's sum, whatever the number of rows.
    Threshold(f64),
}

#[derive(Clone, Copy)]
pub struct Params {
    /// `None` stops early.
    pub rounds: Option<u32>,
    pub leaves: usize,
    pub depth: u32,
    /// The most round trips that a tree takes.
    pub waves: u32,
    pub rate: f32,
    pub cells: usize,
    /// How many columns a round sees.
    pub columns: usize,
    /// Draw the columns that have gained most more often. That speeds learning when rows or columns are many, and
    /// overfits when both are few.
    pub favours_gains: bool,
    pub sampling: Sampling,
    pub l2: f32,
    pub least_rows: i32,
    /// Try one random threshold for each column and leaf, after Geurts et al. (2006), not the best.
    pub random_thresholds: bool,
}

impl Params {
    pub fn new(task: &Task<'_>, random_thresholds: bool) -> Self {
        // Random thresholds regularise by themselves, so everything else is bolder.
        let either = |greedy: f64, random: f64| if random_thresholds { random } else { greedy };
        let setting = |key: &str, greedy: f64, random: f64| task.setting(key).unwrap_or(either(greedy, random));
        let leaves = setting("leaves", 31.0, 48.0) as usize;
        let depth = task.setting("depth").map(|depth| depth as u32);
        let features = task.shape.features.iter().filter(|feature| feature.varies()).count() as f64;
        let usual_columns = if features < 5.0 { features } else { features * either(0.6, 0.9) };
        let columns = task.setting("columns").map(|share| share * features);
        let columns = columns.unwrap_or(usual_columns.min(60.0 + features / 25.0)).round().max(1.0);
        // With few rows, or few for so many columns, histograms would cost more than the rows that fill them.
        let usual_cells = (task.rows().max(2e5) / 80.0 / columns).min(task.rows() / 200.0).clamp(24.0, 85.0);
        // A tree that one site proposes from few rows is a rougher guess, so more and shorter steps pay.
        let caution = if task.guard.is_some() && task.rows() < 100_000.0 { 2.0 / 3.0 } else { 1.0 };
        let rarest = task.class_rows.iter().copied().min().unwrap_or(0);
        Self {
            rounds: task
                .setting("trees")
                .map(|trees| trees as u32)
                .or(task.steps.map(|steps| refit_rounds(steps, task))),
            leaves,
            depth: depth.unwrap_or(u32::MAX),
            waves: depth.unwrap_or(leaves.next_power_of_two().ilog2() + 3).min(MOST_WAVES),
            rate: setting("rate", caution * 0.1, caution * BOLDEST_RATE) as f32,
            cells: setting("bins", usual_cells, 20.0) as usize,
            columns: columns as usize,
            favours_gains: rarest >= 10_000 || features > 100.0,
            sampling: match task.setting("sample") {
                Some(1.0) => Sampling::Off,
                Some(share) => Sampling::Rows(share * task.rows()),
                None => Sampling::Threshold((task.rows() / 3e6).sqrt().clamp(0.1, 1.0)),
            },
            l2: either(3.0, LEAST_L2.into()) as f32,
            least_rows: task.cohort.clamp(either(10.0, 5.0) as u32, 1 << 30) as i32,
            random_thresholds,
        }
    }
}

/// More rows bear more trees.
pub fn refit_rounds(fold_rounds: u32, task: &Task<'_>) -> u32 {
    (fold_rounds as f32 * (1.0 + task.holdout.share)).ceil() as u32
}
