//! The columns that matter: each one's share of the reasons that the model gives for its scores.

use jam_model::text::counted;
use jam_model::{Model, Scorer};
use jam_table::bins::{BinMatrix, Encoding};
use maud::{Markup, html};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Rows;
use super::rows::SAMPLE_ROWS;
use crate::chart::bar;
use crate::parts::{Tone, folded_table};
use crate::words::{listed, name};

const COLUMNS_SHOWN: usize = 12;
/// Reasons cost far more than a score does, so only this many rows get them.
const EXPLAINED_ROWS: usize = 200;
const ROWS_AT_ONCE: usize = 32;
/// Fewer of a file's rows would say less than made-up ones.
const FEWEST_ROWS: u64 = 100;

/// Rows whose cells are drawn, each by itself, from the training rows' shares.
fn made_up_rows(encoding: &Encoding) -> BinMatrix {
    let (mut bins, mut random) =
        (BinMatrix::new(SAMPLE_ROWS, encoding.features.len()), Xoshiro256PlusPlus::seed_from_u64(0));
    for (index, feature) in encoding.features.iter().enumerate() {
        let Ok(shares) = WeightedIndex::new(&feature.shares) else { continue };
        bins.set_feature(index, &Vec::from_iter((0..SAMPLE_ROWS).map(|_| random.sample(&shares) as u8)));
    }
    bins
}

/// Each input's share of the absolute contributions to these rows' scores.
fn influence(scorer: &Scorer, bins: &BinMatrix, rows: &[usize]) -> Vec<f64> {
    let of_rows =
        |rows: &[usize]| scorer.reasons_of_rows(&bins.select(&Vec::from_iter(rows.iter().map(|&row| row as u32))));
    let reasons: Vec<_> = rows.par_chunks(ROWS_AT_ONCE).flat_map_iter(of_rows).collect();
    let of_input = |input: usize| reasons.iter().map(|reasons| f64::from(reasons.contributions[input].abs())).sum();
    let sums: Vec<f64> = (0..scorer.inputs().len()).map(of_input).collect();
    let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    sums.into_iter().map(|sum| sum / total).collect()
}

/// The 1% of rows that score highest for `class`, and at least ten.
fn highest(scorer: &Scorer, bins: &BinMatrix, class: usize) -> Vec<usize> {
    let (probabilities, classes) = (scorer.score_bins(bins), scorer.summary().classes.len());
    let mut rows: Vec<usize> = (0..bins.rows()).collect();
    rows.sort_by(|a, b| probabilities[b * classes + class].total_cmp(&probabilities[a * classes + class]));
    rows.truncate((bins.rows() / 100).max(10));
    rows
}

pub fn section(model: &Model, rows: Option<&Rows>) -> Markup {
    let rows = rows.filter(|rows| rows.count() >= FEWEST_ROWS);
    let (scorer, bins) = (Scorer::new(model), rows.map_or_else(|| made_up_rows(&model.encoding), Rows::sample));
    let typical = Vec::from_iter((0..bins.rows()).step_by(bins.rows().div_ceil(EXPLAINED_ROWS)));
    let mut measures = vec![("In all rows", influence(&scorer, &bins, &typical))];
    // With more classes, reasons are about the likeliest one, which need not be the positive one.
    if let Some(class) = model.summary.positive_class().filter(|_| model.summary.classes.len() == 2) {
        measures.insert(0, ("In the top 1%", influence(&scorer, &bins, &highest(&scorer, &bins, class))));
    }
    let inputs = scorer.inputs();
    let size = |input: usize| measures.iter().map(|(_, shares)| shares[input]).sum::<f64>();
    let mut ranked: Vec<usize> = (0..inputs.len()).collect();
    ranked.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    let (used, unused) = ranked.split_at(ranked.partition_point(|&input| size(input) > 0.0));
    let names = |chosen: &[usize], most| listed(chosen.iter().map(|&input| inputs[input].name.as_str()), most);

    let largest = measures.iter().flat_map(|(_, shares)| shares).copied().fold(0.0, f64::max);
    let head = html! { th { "Column" } @for (title, _) in &measures { th.number { (title) } th.wide {} } };
    let row = |&input: &usize| {
        html! {
            th { (name(&inputs[input].name)) }
            @for (_, shares) in &measures {
                td.number { (format!("{:.1}%", 100.0 * shares[input])) }
                td.drawn.wide { (bar(shares[input] / largest, Tone::Main)) }
            }
        }
    };
    html! {
        h2 { "The columns that matter" }
        @if !used.is_empty() {
            p { "The model leans most on " (names(&used[..used.len().min(3)], 3)) "." }
            (folded_table(&head, &Vec::from_iter(used.iter().map(row)), COLUMNS_SHOWN, "columns"))
        }
        @if !unused.is_empty() { p { (counted(unused.len() as u64, "column")) " moved no score: " (names(unused, 10)) "." } }
        p.note {
            "Each figure is the column's share of all that moved the scores, up or down, in "
            @if let Some(rows) = rows { "a sample of " (name(&rows.name)) "." } @else {
                "made-up rows, with each cell drawn by itself from that column's spread in training. Give "
                code { "jam report" } " a file to use real ones."
            }
            " It shows what the model uses, and not what causes the outcome."
        }
    }
}
