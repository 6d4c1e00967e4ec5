//! Made-up tables, and the checks that run on them.

mod cohorts;
mod conformance;
mod oracles;

use std::sync::atomic::AtomicBool;

use jam_model::forms::Form;
use jam_model::{Classifier, Shape, math};
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Bins, Feature};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{Context, Examples, Learner, Settings};

/// Two numbers in bins 1 to 100, then two categories in bins 2 to 7. Bin 0 is missing.
type Cells = [u8; 4];
type Random = Xoshiro256PlusPlus;

/// They keep the tests quick.
const SMALL: [&str; 11] = [
    "forest.trees=30",
    "svm-rbf.features=200",
    "mlp.hidden=32",
    "booster.trees=30",
    "random-booster.trees=30",
    "joint-booster.trees=30",
    "joint-random-booster.trees=30",
    "joint-mlp.steps=100",
    "bagging:svm.members=4",
    "adaboost-m1:c45.members=4",
    "adaboost-m2:cart.members=4",
];

#[derive(Clone)]
struct Rows {
    cells: Vec<Cells>,
    labels: Vec<u8>,
    weights: Vec<f32>,
    classes: usize,
    features: Vec<Feature>,
}

impl Rows {
    /// `label` may also change the cells.
    fn new(count: usize, classes: usize, seed: u64, label: impl Fn(&mut Cells, &mut Random) -> u8) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let mut row = || {
            let mut cells = [1..=100, 1..=100, 2..=7, 2..=7].map(|bins| random.random_range(bins));
            let label = label(&mut cells, &mut random);
            (cells, label)
        };
        let (cells, labels): (Vec<Cells>, Vec<u8>) = (0..count).map(|_| row()).unzip();
        let feature = |index: usize| {
            let edges = (1..100u8).map(|edge| f32::from(edge) + 0.5).collect();
            let bins = match index {
                0 | 1 => Bins::Numbers { part: None, edges, means: (1..=100u8).map(f32::from).collect() },
                _ => Bins::Categories { names: ('a'..='f').map(String::from).collect() },
            };
            let mut feature =
                Feature { input: index as u32, name: format!("column {index}"), bins, shares: Vec::new() };
            let rows_in = |bin| cells.iter().filter(|cells| usize::from(cells[index]) == bin).count();
            feature.shares = (0..feature.bin_count()).map(|bin| rows_in(bin) as f32 / count as f32).collect();
            feature
        };
        Self { features: (0..4).map(feature).collect(), cells, labels, weights: vec![1.0; count], classes }
    }

    /// `(first > 60 and third is a or b) or second ≤ 15`, with a share of the labels flipped.
    fn planted(count: usize, noise: f64, seed: u64) -> Self {
        Self::new(count, 2, seed, |cells, random| {
            u8::from((cells[0] > 60 && cells[2] <= 3 || cells[1] <= 15) != random.random_bool(noise))
        })
    }

    fn examples(&self) -> Examples<'_> {
        let mut bins = BinMatrix::new(self.cells.len(), 4);
        (0..4).for_each(|at| bins.set_feature(at, &self.cells.iter().map(|cells| cells[at]).collect::<Vec<_>>()));
        let shape = Shape { features: &self.features, classes: self.classes };
        let rows_of = |class| self.labels.iter().filter(|&&label| usize::from(label) == class).count() as u64;
        let rows_before_sampling = (0..self.classes).map(rows_of).collect();
        Examples { shape, bins, rows_before_sampling, labels: self.labels.clone(), weights: self.weights.clone() }
    }

    #[track_caller]
    fn classifier(&self, learner: &str, cohort: u32, settings: &[&str]) -> Classifier {
        let settings = Settings::parse(SMALL.iter().chain(settings).copied()).unwrap();
        let (examples, context) = (
            self.examples(),
            Context { settings: &settings, cohort, seed: 7, secret: None, stop: &AtomicBool::new(false) },
        );
        let classifier = Learner::named(learner).unwrap().fit(&examples, &context);
        assert_eq!(classifier.check(examples.shape), Ok(()), "{learner}");
        classifier
    }

    #[track_caller]
    fn fit_with(&self, learner: &str, cohort: u32, settings: &[&str]) -> Form {
        self.classifier(learner, cohort, settings).form
    }

    #[track_caller]
    fn fit(&self, learner: &str) -> Form {
        self.fit_with(learner, 5, &[])
    }

    /// Row by row, the probability of each class.
    fn scores(&self, form: &Form) -> Vec<Vec<f32>> {
        let (bins, plan) = (self.examples().bins, form.compile());
        let of_block = |index| {
            let (block, mut lanes) = (bins.block(index), vec![[0.0; BLOCK_ROWS]; self.classes]);
            plan.logits(block, &mut lanes);
            math::softmax(&mut lanes, block.rows);
            (0..block.rows).map(move |row| lanes.iter().map(|lane| lane[row]).collect())
        };
        (0..bins.block_count()).flat_map(of_block).collect()
    }

    fn predictions(&self, form: &Form) -> Vec<u8> {
        let likeliest = |scores: &Vec<f32>| scores.iter().zip(0..).max_by(|a, b| a.0.total_cmp(b.0)).unwrap().1;
        self.scores(form).iter().map(likeliest).collect()
    }

    fn accuracy(&self, form: &Form) -> f32 {
        agreement(&self.predictions(form), &self.labels)
    }
}

fn agreement(a: &[u8], b: &[u8]) -> f32 {
    a.iter().zip(b).filter(|(a, b)| a == b).count() as f32 / a.len() as f32
}
