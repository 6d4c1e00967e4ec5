//! Turns a site's raw rows into its shard.

use std::mem::take;
use std::ops::Range;

use jam_learn::agreement::grid::key_of;
use jam_learn::hash::{mix, salt};
use jam_learn::holdout::Holdout;
use jam_learn::shard::{Shard, salt_keys};
use jam_model::{Unsound, require, vectorised};
use jam_table::bins::{BinMatrix, Encoder, Encoding, Feature, Input};
use jam_table::{SideColumns, Values, name_key};
use rayon::prelude::*;

use super::Terms;
use super::copies::separate_lookalikes;
use super::raw::RawRows;
use crate::SumKind;
use crate::protocol::Binning;

/// Keeps a tiny weight from rounding to none.
const LEAST_WEIGHT: f32 = 1e-12;

/// Each takes a few bytes a row while it is binned.
const MOST_COLUMNS_AT_ONCE: usize = 8;

fn columns_at_once() -> usize {
    rayon::current_num_threads().min(MOST_COLUMNS_AT_ONCE)
}

/// About how much more memory binning and training will take than the raw rows do.
pub fn bytes_needed(raw: &RawRows, encoding: &Encoding, holdout: Holdout, terms: &Terms) -> u64 {
    let (rows, features) = (raw.labels.len() as f64, encoding.features.len() as f64);
    let outputs = raw.classes.filter(|&classes| classes > 2).unwrap_or(1) as f64;
    // Each row's bins, its key, and any weight.
    let shard = features + if raw.side.weights.is_empty() { 4.0 } else { 8.0 };
    // The order of the rows, and each column before and after it is put in that order.
    let binning = 4.0 + 2.0 * columns_at_once() as f64;
    // The joint booster, and by default the site's own beside it.
    let boosters = if terms.policy.pools_shares || !terms.spec.learners.is_empty() { 1.0 } else { 2.0 };
    let fits = boosters * f64::from(holdout.folds) + f64::from(u8::from(holdout.is_worth_refitting()));
    // A score for each tree of a round, and copies of the rows that it samples, which are a tenth at most.
    let sampled = (2e6 / rows).min(0.1);
    // A guarded site keeps scores of its own beside the joint ones.
    let score = if terms.policy.sums == SumKind::Guarded { 8.0 } else { 4.0 };
    let boosting = fits * outputs * (score + sampled * 12.0) + boosters * sampled * (0.6 * features + 4.0);
    // Each member's evidence, and what the figures are counted from.
    let judging = f64::from(holdout.share) * f64::from(holdout.folds) * (24.0 * outputs + 72.0);
    // The bins take all their room before the first raw column is freed.
    let training = boosting.max(judging) - raw.held_bytes() as f64 / rows;
    (rows * (shard + binning.max(training))) as u64
}

/// The shard, the rival's losses in its order, and notices of the columns that are unlike the total.
pub fn bin(
    mut raw: RawRows,
    binning: &Binning,
    terms: &Terms,
    is_guarded: bool,
) -> Result<(Shard, Vec<f32>, Vec<String>), Unsound> {
    let Binning { ref encoding, holdout, weight_unit, ref most_weights, .. } = *binning;
    let classes = raw.classes.ok_or(super::OUT_OF_TURN)?;
    require(encoding.is_sound() && holdout.folds <= Holdout::MOST_FOLDS, "its bins or folds are unsound")?;
    let rows = raw.labels.len();
    require(weight_unit.is_normal() && weight_unit > 0.0, "its unit of weight is unsound")?;
    // A row that has no weight weighs 1, whatever the limit.
    let are_limits = most_weights.len() == classes && most_weights.iter().all(|&most| most >= 1.0);
    require(most_weights.is_empty() || are_limits, "its limits on weights are unsound")?;
    let keys = row_keys(&raw, &encoding.inputs, holdout.rows_recur, terms);
    let (parts, order) = sort_into_parts(&raw, &keys, holdout, terms.spec.seed);
    // All that the bins do not need is put in order first, so that no row is held twice beside them.
    let (labels, keys) = (into_order(take(&mut raw.labels), &order), into_order(keys, &order));
    let rival_losses = into_order(take(&mut raw.rival_losses), &order);
    let weight = |(&row, &label): (&u32, &u8)| {
        let most = most_weights.get(usize::from(label)).copied().unwrap_or(f32::INFINITY);
        Some(((raw.side.weights.get(row as usize)? / weight_unit) as f32).clamp(LEAST_WEIGHT, most))
    };
    let weights: Vec<f32> = order.iter().zip(&labels).map_while(weight).collect();
    let groups = if is_guarded { into_order(raw.side.groups.clone(), &order) } else { Vec::new() };
    let scored_rows = parts.iter().rev().nth(1).map_or(0, |last_half| last_half.end);
    let side = take(&mut raw.side).select(&order[..scored_rows]);
    let site_column = terms.spec.rows.site_column.as_deref().map(name_key);

    let encoder = Encoder::new(encoding.clone());
    let (mut bins, mut notices) = (BinMatrix::new(rows, encoding.features.len()), Vec::new());
    let features: Vec<usize> = (0..encoding.features.len()).collect();
    for group in features.chunks(columns_at_once()) {
        let input_of = |feature: usize| encoding.features[feature].input as usize;
        let encode = |&feature: &usize| {
            let column = encoder.encode_feature(feature, raw.column(&encoding.inputs[input_of(feature)]), rows);
            (is_unusual(&column, &encoding.features[feature]), into_order(column, &order))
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
    Ok((
        Shard { features: encoding.features.clone(), classes, bins, labels, weights, groups, side, keys, parts },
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

/// `values` has one for each row, or none.
fn into_order<T: Copy>(values: Vec<T>, order: &[u32]) -> Vec<T> {
    if values.is_empty() { values } else { order.iter().map(|&row| values[row as usize]).collect() }
}

/// A sum over each row's filled cells, so that neither the order of columns nor an absent one matters.
pub fn row_keys(raw: &RawRows, inputs: &[Input], rows_recur: bool, terms: &Terms) -> Vec<u32> {
    let mut keys = vec![0u32; raw.labels.len()];
    inputs.iter().for_each(|input| add_cell_hashes(&mut keys, &name_key(&input.name), raw.column(input)));
    salt_keys(&mut keys, salt(terms.spec.seed, "rows"));
    separate_lookalikes(&mut keys, &raw.labels, rows_recur, salt(terms.spec.seed, &terms.name));
    keys
}

/// Adds to each row's key a hash of its cell in the column that has this [`name_key`].
pub fn add_cell_hashes(keys: &mut [u32], column: &str, values: &Values) {
    let column_salt = salt(0, column);
    values.for_each_run(|first_row, run| add_hashes(&mut keys[first_row..], run, column_salt));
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
