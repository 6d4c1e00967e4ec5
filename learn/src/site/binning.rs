//! Turns a site's raw rows into its shard.

use std::ops::Range;

use jam_model::{Unsound, require, vectorised};
use jam_table::bins::{BinMatrix, Encoder, Encoding, Feature, Input};
use jam_table::{SideColumns, Values, name_key};
use rayon::prelude::*;

use super::Terms;
use super::copies::separate_lookalikes;
use super::raw::RawRows;
use crate::agreement::grid::key_of;
use crate::hash::{mix, salt};
use crate::holdout::Holdout;
use crate::shard::{Shard, salt_keys};

/// Keeps a tiny weight from rounding to none.
const LEAST_WEIGHT: f32 = 1e-12;

/// Each takes a few bytes a row while it is binned.
const MOST_COLUMNS_AT_ONCE: usize = 8;

/// About what the shard will take, with what training adds to it.
pub fn bytes_needed(raw: &RawRows, encoding: &Encoding, holdout: Holdout) -> u64 {
    // A label, a weight and a key; then the rows that boosters sample, and the held-out rows' scores.
    const PER_ROW: usize = 9 + 16;
    // Of the site's own booster and of the joint one.
    const PER_SCORE: usize = 2 * 4;
    let outputs = raw.classes.filter(|&classes| classes > 2).unwrap_or(1);
    let scores = outputs * usize::from(holdout.folds.max(1));
    raw.labels.len() as u64 * (encoding.features.len() + PER_ROW + PER_SCORE * scores) as u64
}

/// The shard, the rival's losses in its order, and notices of the columns that are unlike the total.
pub fn bin(
    mut raw: RawRows,
    encoding: &Encoding,
    holdout: Holdout,
    weight_unit: f64,
    terms: &Terms,
) -> Result<(Shard, Vec<f32>, Vec<String>), Unsound> {
    let classes = raw.classes.ok_or(super::OUT_OF_TURN)?;
    require(encoding.is_sound() && holdout.folds <= Holdout::MOST_FOLDS, "its bins or folds are unsound")?;
    let rows = raw.labels.len();
    require(weight_unit.is_normal() && weight_unit > 0.0, "its unit of weight is unsound")?;
    let keys = row_keys(&raw, &encoding.inputs, holdout.rows_recur, terms);
    let (parts, order) = sort_into_parts(&raw, &keys, holdout, terms.spec.seed);
    let site_column = terms.spec.rows.site_column.as_deref().map(name_key);

    let encoder = Encoder::new(encoding.clone());
    let (mut bins, mut notices) = (BinMatrix::new(rows, encoding.features.len()), Vec::new());
    let features: Vec<usize> = (0..encoding.features.len()).collect();
    for group in features.chunks(rayon::current_num_threads().min(MOST_COLUMNS_AT_ONCE)) {
        let input_of = |feature: usize| encoding.features[feature].input as usize;
        let encode = |&feature: &usize| {
            let column = encoder.encode_feature(feature, raw.column(&encoding.inputs[input_of(feature)]), rows);
            (is_unusual(&column, &encoding.features[feature]), reordered(&column, &order))
        };
        let columns: Vec<(bool, Vec<u8>)> = group.par_iter().map(encode).collect();
        for (&feature, (is_unusual, column)) in group.iter().zip(columns) {
            let input = &encoding.inputs[input_of(feature)];
            bins.set_feature(feature, &column);
            if is_unusual && site_column != Some(name_key(&input.name)) {
                notices
                    .push(format!("column `{}` is far from all sites' total; check its units and codes", input.name));
            }
            if encoding.features_of(input_of(feature)).end == feature + 1 {
                raw.free_column(input);
            }
        }
    }
    notices.dedup();
    let (labels, keys) = (reordered(&raw.labels, &order), reordered(&keys, &order));
    let side = raw.side.select(&order);
    let mut weights: Vec<f32> =
        side.weights.iter().map(|weight| ((weight / weight_unit) as f32).max(LEAST_WEIGHT)).collect();
    weights.resize(rows, 1.0);
    let rival_losses = if raw.rival_losses.is_empty() { Vec::new() } else { reordered(&raw.rival_losses, &order) };
    Ok((
        Shard { features: encoding.features.clone(), classes, bins, labels, weights, side, keys, parts },
        rival_losses,
        notices,
    ))
}

/// The ranges of [`Shard::parts`], and the rows in the shard's order.
fn sort_into_parts(raw: &RawRows, keys: &[u32], holdout: Holdout, seed: u64) -> (Vec<Range<usize>>, Vec<u32>) {
    let slices = holdout.latest.map(|cut| raw.slices(cut)).unwrap_or_default();
    let (group_salt, mut by_part) = (salt(seed, "groups"), vec![Vec::new(); holdout.part_count()]);
    for (row, &key) in keys.iter().enumerate() {
        let group = raw.side.groups.get(row).filter(|&&group| group != SideColumns::NO_GROUP);
        let key = group.map_or(key, |&group| mix(mix((group >> 32) as u32 ^ group_salt) ^ group as u32));
        by_part[holdout.part_of(key, slices.get(row).copied())].push(row as u32);
    }
    let mut end = 0;
    let ranges = by_part.iter().map(|rows| {
        end += rows.len();
        end - rows.len()..end
    });
    let mut parts: Vec<Range<usize>> = ranges.collect();
    parts.remove(parts.len() - 2);
    (parts, by_part.concat())
}

/// A notice if the class that is rare in total is the common one here.
pub fn swapped_classes(shard: &Shard, first_class_share: f32, label: &str) -> Option<String> {
    let class_weights = shard.class_weights();
    let own_share = (class_weights[0] / class_weights.iter().sum::<f64>()) as f32;
    let is_opposite =
        (own_share - 0.5) * (first_class_share - 0.5) <= 0.0 && (own_share - first_class_share).abs() > 0.25;
    (shard.classes == 2 && shard.rows() >= 30 && is_opposite)
        .then(|| format!("the classes of `{label}` are far from all sites' total; check that they are not swapped"))
}

fn reordered<T: Copy>(values: &[T], order: &[u32]) -> Vec<T> {
    order.iter().map(|&row| values[row as usize]).collect()
}

/// A sum over each row's filled cells, so that neither the order of columns nor an absent one matters.
pub fn row_keys(raw: &RawRows, inputs: &[Input], rows_recur: bool, terms: &Terms) -> Vec<u32> {
    let mut keys = vec![0u32; raw.labels.len()];
    for input in inputs {
        let column_salt = salt(0, &name_key(&input.name));
        raw.column(input).for_each_run(|first_row, run| add_hashes(&mut keys[first_row..], run, column_salt));
    }
    salt_keys(&mut keys, salt(terms.spec.seed, "rows"));
    separate_lookalikes(&mut keys, &raw.labels, rows_recur, salt(terms.spec.seed, &terms.name));
    keys
}

fn add_hashes(keys: &mut [u32], values: &Values, column_salt: u32) {
    let hashes: Vec<u32> = match values {
        Values::Empty | Values::Spilled(_) => return,
        Values::Numbers(numbers) => return add_number_hashes(keys, numbers, column_salt),
        Values::Categories(categories) => categories.map(0, |name| salt(column_salt.into(), name)),
        Values::Times(times) => {
            let hash = |time: f64| mix(mix((time.to_bits() >> 32) as u32 ^ column_salt) ^ time.to_bits() as u32);
            times.iter().map(|&time| if time.is_finite() { hash(time) } else { 0 }).collect()
        }
    };
    keys.iter_mut().zip(hashes).for_each(|(key, hash)| *key = key.wrapping_add(hash));
}

vectorised! {
    fn add_number_hashes(keys: &mut [u32], numbers: &[f32], column_salt: u32) {
        for (key, &number) in keys.iter_mut().zip(numbers) {
            *key = key.wrapping_add(if number.is_finite() { mix(key_of(number) ^ column_salt) } else { 0 });
        }
    }
}

/// Whether the site's filled cells are far from all sites' total: by the Kolmogorov distance for numbers, and by total
/// variation for categories. One of two equal sites can be at most 0.5 away.
fn is_unusual(bins: &[u8], feature: &Feature) -> bool {
    let mut counts = [0.0f32; 256];
    bins.iter().step_by(bins.len() / 4096 + 1).for_each(|&bin| counts[usize::from(bin)] += 1.0);
    let (own, total) = (&counts[1..feature.bin_count()], &feature.shares[1..]);
    let (own_rows, total_share): (f32, f32) = (own.iter().sum(), total.iter().sum());
    let gaps = own.iter().zip(total).map(|(own, total)| own / own_rows - total / total_share);
    let (distance, chance) = if feature.is_ordered() {
        (gaps.fold((0.0f32, 0.0f32), |(sum, most), gap| (sum + gap, most.max((sum + gap).abs()))).1, 1.5)
    } else {
        (gaps.map(f32::abs).sum::<f32>() / 2.0, (own.len() as f32).sqrt())
    };
    own_rows >= 30.0 && distance > 0.38 + chance / own_rows.sqrt()
}
