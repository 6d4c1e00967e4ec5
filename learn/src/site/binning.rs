//! Turns a site's raw rows into its shard.

use jam_model::{Unsound, require, vectorised};
use jam_table::bins::{BinMatrix, Encoder, Encoding, Feature};
use jam_table::{Values, name_key};
use rayon::prelude::*;

use super::Terms;
use super::copies::separate_lookalikes;
use super::raw::RawRows;
use crate::agreement::grid::key_of;
use crate::hash::{mix, salt};
use crate::holdout::Holdout;
use crate::shard::{Shard, salt_keys};

/// The shard, the rival's losses in its order, and notices of the columns that are unlike the total.
pub fn bin(
    mut raw: RawRows,
    encoding: &Encoding,
    holdout: Holdout,
    terms: &Terms,
) -> Result<(Shard, Vec<f32>, Vec<String>), Unsound> {
    let classes = raw.classes.ok_or(super::OUT_OF_TURN)?;
    require(encoding.is_sound() && holdout.folds <= Holdout::MOST_FOLDS, "its bins or folds are unsound")?;
    let rows = raw.labels.len();
    let mut keys = row_keys(&raw, encoding, terms.spec.seed);
    separate_lookalikes(&mut keys, &raw.labels, holdout.rows_recur, salt(terms.spec.seed, &terms.name));
    let mut by_part = vec![Vec::new(); holdout.part_count()];
    keys.iter().zip(0u32..).for_each(|(&key, row)| by_part[holdout.part_of(key)].push(row));
    let mut end = 0;
    let parts = by_part.iter().map(|rows| {
        end += rows.len();
        end - rows.len()..end
    });
    let (parts, order) = (parts.collect(), by_part.concat());

    let encoder = Encoder::new(encoding.clone());
    let (mut bins, mut notices) = (BinMatrix::new(rows, encoding.features.len()), Vec::new());
    let features: Vec<usize> = (0..encoding.features.len()).collect();
    for group in features.chunks(rayon::current_num_threads()) {
        let input_of = |feature: usize| encoding.features[feature].input as usize;
        let encode = |&feature: &usize| {
            let column = encoder.encode_feature(feature, raw.column(&encoding.inputs[input_of(feature)]), rows);
            (is_unusual(&column, &encoding.features[feature]), reordered(&column, &order))
        };
        let columns: Vec<(bool, Vec<u8>)> = group.par_iter().map(encode).collect();
        for (&feature, (is_unusual, column)) in group.iter().zip(columns) {
            let input = &encoding.inputs[input_of(feature)];
            bins.set_feature(feature, &column);
            if is_unusual {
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
    let rival_losses = if raw.rival_losses.is_empty() { Vec::new() } else { reordered(&raw.rival_losses, &order) };
    Ok((
        Shard {
            features: encoding.features.clone(),
            classes,
            bins,
            labels,
            weights: vec![1.0; rows],
            side,
            keys,
            parts,
        },
        rival_losses,
        notices,
    ))
}

/// A notice if the class that is rare in total is the common one here.
pub fn swapped_classes(shard: &Shard, first_class_share: f32, label: &str) -> Option<String> {
    let own_share = shard.class_rows(0..0)[0] as f32 / shard.rows() as f32;
    let is_opposite =
        (own_share - 0.5) * (first_class_share - 0.5) <= 0.0 && (own_share - first_class_share).abs() > 0.25;
    (shard.classes == 2 && shard.rows() >= 30 && is_opposite)
        .then(|| format!("the classes of `{label}` are far from all sites' total; check that they are not swapped"))
}

fn reordered<T: Copy>(values: &[T], order: &[u32]) -> Vec<T> {
    order.iter().map(|&row| values[row as usize]).collect()
}

/// A sum over each row's filled cells, so that neither the order of columns nor an absent one matters.
fn row_keys(raw: &RawRows, encoding: &Encoding, seed: u64) -> Vec<u32> {
    let mut keys = vec![0u32; raw.labels.len()];
    for input in &encoding.inputs {
        let column_salt = salt(0, &name_key(&input.name));
        let hashes: Vec<u32> = match raw.column(input) {
            Values::Empty => continue,
            Values::Numbers(numbers) => {
                add_number_hashes(&mut keys, numbers, column_salt);
                continue;
            }
            Values::Categories(categories) => categories.map(0, |name| salt(column_salt.into(), name)),
            Values::Times(times) => {
                let hash = |time: f64| mix(mix((time.to_bits() >> 32) as u32 ^ column_salt) ^ time.to_bits() as u32);
                times.iter().map(|&time| if time.is_finite() { hash(time) } else { 0 }).collect()
            }
        };
        keys.iter_mut().zip(hashes).for_each(|(key, hash)| *key = key.wrapping_add(hash));
    }
    salt_keys(&mut keys, salt(seed, "rows"));
    keys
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
