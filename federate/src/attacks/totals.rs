//! Reads frauds from the totals that a coordinator is sent.

use std::collections::{BTreeMap, HashMap};

use jam_learn::fixed::from_fixed;
use jam_learn::stepped::Ask;
use jam_learn::stepped::booster::layout::Layout;
use jam_learn::stepped::booster::packed::{self, Totals};
use jam_learn::stepped::booster::{self, Stage, proposed};
use jam_learn::stepped::dense::{self, BatchSums};
use jam_model::BinSet;
use jam_table::bins::Encoding;

use super::claims::{Claim, Claims};
use super::tape::{Exchange, Tape};
use crate::protocol::Step;

/// What one joint member's questions have settled so far.
#[derive(Default)]
struct Memory {
    layout: Layout,
    /// For each tree of the round, the units of a gradient of 1.
    units: Vec<f32>,
    view: jam_model::forms::View,
}

#[derive(Default)]
pub struct Reading {
    pub from_trees: Claims,
    pub from_gradients: Claims,
}

/// `part` picks the sums to read from each exchange. A new kind of question must say here what it shows.
pub fn read(tape: &Tape, part: impl Fn(&Exchange) -> &[i64]) -> Reading {
    let (encoding, mut reading, mut memories) = (tape.encoding(), Reading::default(), HashMap::new());
    for (step, exchange) in tape.steps() {
        let (asks, mut sums) = match step {
            Step::Joint(asks) => (asks, part(exchange)),
            // Each tells of one column, and nothing ties it to a class or another column. See `read_difference`.
            Step::Count(_) | Step::Refine(_) | Step::CountTimes { .. } | Step::CountWeights(_) => continue,
            // These tell of classes, losses and scores, and of no column.
            Step::Weigh(_) | Step::CountSlices(_) | Step::CountHeldOut | Step::CountClasses => continue,
            Step::Score { .. } | Step::Derive { .. } | Step::Figures { .. } | Step::Pair { .. } => continue,
            // Rows of all classes, in the leaves that `members::read` reads.
            Step::CountLeaves(_) => continue,
            // No sums.
            Step::Guard(_) | Step::Narrow { .. } | Step::Thin { .. } | Step::Bin(_) | Step::FitOwn(_) => continue,
            Step::Offer | Step::Refit(_) | Step::Validate(..) | Step::Compare(_) => continue,
            Step::ScoreRival(_) | Step::ScoreStored(_) => continue,
            Step::Detect(_) | Step::Combine(_) | Step::Clean(_) => panic!("a default job does not ask this"),
        };
        for (member, ask) in asks.iter().enumerate().filter_map(|(member, ask)| Some((member, ask.as_ref()?))) {
            let (sums, memory) =
                (sums.split_off(..ask.layout(1.0).length()).unwrap(), memories.entry(member).or_default());
            match ask {
                Ask::Boost(ask) => read_histograms(encoding, ask, sums, memory, &mut reading.from_trees),
                Ask::Leaves(ask) => read_leaves(encoding, ask, sums, &mut reading.from_trees),
                Ask::Dense(ask) => read_gradients(encoding, ask, sums, memory, &mut reading.from_gradients),
            }
        }
    }
    reading
}

/// A row's hessian less its gradient is near 1 for a fraud that the model has missed, and near 0 for any other row.
fn is_one_fraud(gradient: f64, hessian: f64) -> bool {
    (0.5..1.5).contains(&(hessian - gradient))
}

/// Where every column has one cell with a fraud, those cells are one fraud's.
fn read_histograms(encoding: &Encoding, ask: &booster::Ask, sums: &[i64], memory: &mut Memory, claims: &mut Claims) {
    let histograms: Vec<(usize, &[i64])> = match &ask.stage {
        Stage::Round(round) => {
            let shape = jam_model::Shape { features: &encoding.features, classes: 2 };
            memory.layout = Layout::new(round.columns.clone(), shape).unwrap();
            memory.units = round.scales.iter().map(|scale| scale.units).collect();
            let each = sums[1..].chunks(Totals::LENGTH + memory.layout.length());
            each.map(|sums| &sums[Totals::LENGTH..]).enumerate().collect()
        }
        Stage::Divide(wave) => {
            let trees = wave.iter().enumerate().flat_map(|(tree, divisions)| {
                divisions.iter().filter_map(move |division| division.count_moved.map(|_| tree))
            });
            trees.zip(sums.chunks(memory.layout.length())).collect()
        }
    };
    for (tree, histogram) in histograms {
        let real = |field: f32| f64::from(field / memory.units[tree]);
        let mut columns = memory.layout.columns.iter().zip(&memory.layout.cells);
        claims.records.extend(columns.try_fold(Claim::anywhere(encoding), |claim, (column, cells)| {
            let cells = histogram[cells.clone()].iter().zip(0..=u8::MAX);
            let mut found =
                cells.filter(|&(&word, _)| is_one_fraud(real(packed::gradient(word)), real(packed::hessian(word))));
            let (Some((_, cell)), None) = (found.next(), found.next()) else { return None };
            Some(claim.within(
                encoding,
                column.feature,
                (0..=u8::MAX).filter(|&bin| column.cell_of(bin) == cell).collect::<BinSet>(),
            ))
        }));
    }
}

fn read_leaves(encoding: &Encoding, ask: &proposed::Ask, sums: &[i64], claims: &mut Claims) {
    let leaves = ask.candidates.iter().flat_map(|(_, splits)| Claim::of_leaves(encoding, splits));
    let found =
        leaves.zip(sums[1..].chunks(2)).filter(|(_, sums)| is_one_fraud(from_fixed(sums[0]), from_fixed(sums[1])));
    claims.fragments.extend(found.map(|(leaf, _)| leaf));
}

/// If one row dominates a unit's gradient, that of its weights over that of its bias is the row (Phong et al., 2018).
fn read_gradients(encoding: &Encoding, ask: &dense::Ask, mut sums: &[i64], memory: &mut Memory, claims: &mut Claims) {
    if let Some(sample) = &ask.start {
        memory.view = sample.view.clone();
    }
    for (_, layers) in &ask.models {
        let parameters = dense::parameters_of(layers);
        let own = sums.split_off(..BatchSums::length(parameters)).unwrap();
        let gradient = BatchSums::read(own, parameters, ask.batch_rows).gradient;
        let (weights, biases) = gradient.split_at(layers[0].weights.len());
        for (weights, bias) in weights.chunks(memory.view.width()).zip(biases) {
            let point: Vec<f32> = weights.iter().map(|weight| weight / bias).collect();
            claims.records.extend(Claim::around(encoding, &memory.view, &point));
        }
    }
}

/// The likeliest cell of each column for a row that the first job had and the second had not.
pub fn read_difference(with: &Tape, without: &Tape, noise: f64) -> Claim {
    let (with, without) = (grid_counts(with), grid_counts(without));
    let likeliest = |(with, without): (&BTreeMap<u32, f64>, &BTreeMap<u32, f64>)| {
        let log_odds = |cell: &u32| {
            let difference = without.get(cell).map_or(0.0, |before| with[cell] - before);
            difference / (2.0 * noise * noise).max(0.01) + with[cell].max(0.01).ln()
        };
        let cell = with.keys().max_by(|a, b| log_odds(a).total_cmp(&log_odds(b))).unwrap();
        let number = |key: u32| f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key });
        (number(cell << 20).next_down(), number(cell << 20 | 0xf_ffff))
    };
    Claim(with.iter().zip(&without).map(likeliest).collect())
}

/// For each column, the rows by the leading 12 bits of their numbers: an exact job's first level, a guarded one's second.
fn grid_counts(tape: &Tape) -> Vec<BTreeMap<u32, f64>> {
    let is_guarded = tape.steps().any(|(step, _)| matches!(step, Step::Guard(_)));
    let found = tape.steps().find_map(|(step, Exchange { total, .. })| match step {
        Step::Count(schema) if !is_guarded => {
            let column = |counts: &[i64]| (0..).zip(counts.iter().map(|&count| count as f64)).collect();
            Some(total[schema.named_counts()..].chunks(1 << 12).map(column).collect())
        }
        Step::Refine(crowded) => {
            // Noisy counts have 16 bits of fraction.
            let mut counts = total.iter().map(|&count| count as f64 / 65_536.0);
            let children = |cells: &[u32]| Vec::from_iter(cells.iter().flat_map(|cell| 16 * cell..16 * (cell + 1)));
            Some(crowded.iter().map(|cells| children(cells).into_iter().zip(&mut counts).collect()).collect())
        }
        _ => None,
    });
    found.expect("every job counts its numbers")
}
