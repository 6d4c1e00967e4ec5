//! The boosters, their settings and their defaults.

use super::stepper::Booster;
use crate::learner::Method;
use crate::stepped::{Stepper, Task};
use crate::{Learner, Setting, knob};

const fn setting(key: &'static str, about: &'static str, least: f64, most: f64, whole: bool) -> Setting {
    Setting { key, about, least, most, whole }
}

const SETTINGS: &[Setting] = &[
    setting("trees", "rounds to boost; by default, until held-out loss stops falling", 1.0, 100_000.0, true),
    setting("leaves", "the most leaves of a tree; default 31", 2.0, 256.0, true),
    setting("depth", "the most splits above a leaf; by default, as round trips allow", 1.0, 255.0, true),
    setting("rate", "the share of each tree's step that is taken; default 0.1", 1e-4, 1.0, false),
    setting("bins", "the most thresholds that one tree tries on a column, plus one; default 64", 2.0, 256.0, true),
    setting("columns", "the share of columns that a tree sees; default 0.6", 1e-4, 1.0, false),
    setting("sample", "the share of rows that a tree sees, at most; 1 turns sampling off", 1e-4, 1.0, false),
];

pub const LEARNERS: &[Learner] = &[
    Learner {
        name: "booster",
        about: "gradient-boosted trees on one site's rows",
        settings: SETTINGS,
        method: Method::Local(greedy),
    },
    Learner {
        name: "random-booster",
        about: "boosted trees with random thresholds, on one site's rows",
        settings: SETTINGS,
        method: Method::Local(random),
    },
    Learner {
        name: "joint-booster",
        about: "gradient-boosted trees on all sites' rows",
        settings: SETTINGS,
        method: Method::Joint(greedy),
    },
    Learner {
        name: "joint-random-booster",
        about: "boosted trees with random thresholds, on all sites' rows",
        settings: SETTINGS,
        method: Method::Joint(random),
    },
];

fn greedy(task: Task<'_>) -> Box<dyn Stepper + '_> {
    Box::new(Booster::new(Params::new(&task, false), task))
}

fn random(task: Task<'_>) -> Box<dyn Stepper + '_> {
    Box::new(Booster::new(Params::new(&task, true), task))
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
    pub most_rounds: u32,
    pub patience: u32,
    pub leaves: usize,
    pub depth: u32,
    /// The most round trips that a tree takes.
    pub waves: u32,
    pub rate: f32,
    pub cells: usize,
    pub column_share: f64,
    pub sampling: Sampling,
    pub l2: f32,
    pub category_l2: f32,
    pub least_rows: i32,
    pub least_category_rows: i32,
    /// Try one random threshold for each column and leaf, after Geurts et al. (2006), not the best.
    pub random_thresholds: bool,
}

impl Params {
    fn new(task: &Task<'_>, random_thresholds: bool) -> Self {
        let rows = task.rows();
        let k = |name: &str, greedy: f64, random: f64| {
            if random_thresholds { knob(&format!("R_{name}"), random) } else { knob(&format!("G_{name}"), greedy) }
        };
        let leaves = task.setting("leaves").unwrap_or(k("LEAVES", 31.0, 31.0)) as usize;
        let depth = task.setting("depth").map(|depth| depth as u32);
        let few_columns = task.shape.features.len() < 5;
        let refit_rounds = task.steps.map(Self::refit_rounds);
        Self {
            rounds: task.setting("trees").map(|trees| trees as u32).or(refit_rounds),
            most_rounds: k("MOST", 1000.0, 1000.0) as u32,
            patience: k("PATIENCE", 20.0, 20.0) as u32,
            leaves,
            depth: depth.unwrap_or(u32::MAX),
            waves: depth.unwrap_or(leaves.next_power_of_two().ilog2() + k("WAVES", 3.0, 3.0) as u32).min(10),
            rate: task.setting("rate").unwrap_or(k("RATE", 0.1, 0.1)) as f32,
            cells: task.setting("bins").unwrap_or(k("CELLS", 64.0, 32.0)) as usize,
            column_share: task.setting("columns").unwrap_or(if few_columns { 1.0 } else { k("COLUMNS", 0.6, 0.6) }),
            sampling: match task.setting("sample") {
                Some(1.0) => Sampling::Off,
                Some(share) => Sampling::Rows(share * rows),
                None => Sampling::Threshold((rows / 1e6).sqrt().clamp(k("MU", 0.2, 0.2), knob("MUMAX", 1.0))),
            },
            l2: k("L2", 5.0, 5.0) as f32,
            least_rows: task.cohort.clamp(k("LEAST", 10.0, 5.0) as u32, 1 << 30) as i32,
            category_l2: knob("CATL2", 10.0) as f32,
            least_category_rows: knob("CATROWS", 30.0) as i32,
            random_thresholds,
        }
    }

    /// More rows bear more trees.
    pub fn refit_rounds(fold_rounds: u32) -> u32 {
        fold_rounds + fold_rounds.div_ceil(10)
    }
}
