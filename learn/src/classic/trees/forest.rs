//! A random forest (Breiman 2001): unpruned Gini trees on bootstrap samples, whose leaves' chances are averaged.

use jam_model::forms::{Form, Link, Trees};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::split::{Impurity, Rules, Splitter};
use super::write::Smoothing;
use super::{DEPTH, Grower, Test, best_by};
use crate::classic::histogram::Row;
use crate::classic::{direct, prior, rows_within};
use crate::hash::derive_seed;
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "forest",
    about: "a random forest",
    settings: &[
        Setting { key: "trees", about: "how many trees vote (100)", least: 1.0, most: 2_000.0, whole: true },
        Setting {
            key: "columns",
            about: "the share of columns that a test chooses from (the square root of their number)",
            least: 1e-4,
            most: 1.0,
            whole: false,
        },
        DEPTH,
    ],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(20_000_000, shape)),
};

/// The largest bootstrap sample.
const MOST_DRAWS: usize = 200_000;
/// Every site is sent the forest, so leaves grow until it could hold no more than about this many chances.
const MOST_VALUES: usize = 20_000_000;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let setting = |key| context.settings.get(LEARNER.name, key);
    let (count, rows) = (setting("trees").unwrap_or(100.0) as usize, Row::all(examples));
    let draws = rows.len().min(MOST_DRAWS);
    let least_rows = (count * draws * examples.shape.classes).div_ceil(MOST_VALUES) as u32;
    let grower = Grower::new(LEARNER.name, Rules { least_rows, ..Rules::by(Impurity::Gini) }, examples, context);
    let columns = grower.columns.len();
    let tried = setting("columns").map_or(columns.isqrt(), |share| (share * columns as f64).round() as usize).max(1);

    // The classes' overall shares vote like one more tree, so that no chance is 0.
    let vote = 1.0 / (count + 1) as f32;
    let tree = |index: usize| {
        let seed = derive_seed(context.seed, &index.to_string());
        let choose =
            |splitter: &mut Splitter<'_>, rows: &[Row], weights: &[f32]| choose(splitter, rows, weights, tried, seed);
        let root = grower.grow(bootstrap(&rows, draws, context.cohort as usize, seed), &choose);
        let mut tree = grower.write(&root, Smoothing::by(0.0)).tree;
        tree.values.iter_mut().for_each(|value| *value *= vote);
        tree
    };
    let trees = (0..count).into_par_iter().filter(|_| !context.is_stopped()).map(tree).collect();
    let base = prior(&examples.class_weights()).iter().map(|share| share * vote).collect();
    Some(Form::Trees(Trees { link: Link::Probabilities, base, trees }))
}

/// Each row that is drawn, once, weighed by how often it is. A sample of under `cohort` rows gives way to all of them.
fn bootstrap(rows: &[Row], draws: usize, cohort: usize, seed: u64) -> Vec<Row> {
    let (mut random, mut counts) = (Xoshiro256PlusPlus::seed_from_u64(seed), vec![0u8; rows.len()]);
    (0..draws).for_each(|_| counts[random.random_range(0..rows.len() as u32) as usize] += 1);
    let drawn = rows.iter().zip(counts).filter(|(_, count)| *count > 0);
    let sample: Vec<Row> = drawn.map(|(row, count)| row.scaled(count.into())).collect();
    if sample.len() < cohort { rows.to_vec() } else { sample }
}

/// The best of `tried` columns, drawn from those that can divide the rows.
fn choose(splitter: &mut Splitter<'_>, rows: &[Row], class_weights: &[f32], tried: usize, seed: u64) -> Option<Test> {
    // A node's first row and size name it, so the draw does not depend on the order in which nodes grow.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed ^ (u64::from(rows[0].index) << 32 | rows.len() as u64));
    let mut left: Vec<usize> = splitter.columns().collect();
    let drawn = std::iter::from_fn(|| (!left.is_empty()).then(|| left.swap_remove(random.random_range(0..left.len()))));
    best_by(drawn.filter_map(|column| splitter.two_way(column, rows, class_weights)).take(tried), |test| test.gain)
}
