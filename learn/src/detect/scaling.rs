//! How columns become coordinates, from the columns themselves or from the bins that sites agreed on.

use jam_model::detect::{Category, Coding, Coordinates, Number, Scaling};
use jam_table::bins::{Bins, Encoding, FIRST_CATEGORY_BIN, Feature, Input, MISSING_BIN, TimePart};
use jam_table::{Values, name_key};
use rayon::prelude::*;

use crate::points::{median, standard, weighted_standard};

/// The parts of a time that come round again. By any other, all later rows would be odd.
const TIME_PARTS: [TimePart; 2] = [TimePart::Hour, TimePart::Weekday];
/// Rarer categories are told apart only by their rarity.
const MOST_ONE_HOTS: usize = 24;

/// From one column for each input.
pub fn of_columns(inputs: &[Input], columns: &[&Values], rows: usize) -> Scaling {
    let number = |part, values: &[f32]| {
        let mut known: Vec<f32> = values.iter().copied().filter(|value| value.is_finite()).collect();
        (Number { part, standard: standard(known.iter().copied()), median: median(&mut known) }, known.len() < rows)
    };
    let code = |column: &&Values| match column {
        Values::Empty | Values::Spilled(_) => numbers([]),
        Values::Numbers(values) => numbers([number(None, values)]),
        Values::Times(times) => numbers(TIME_PARTS.map(|part| number(Some(part), &part.of_all(times)))),
        Values::Categories(all) => {
            let counts = all.counts();
            let shares = all.names.iter().zip(&counts).map(|(name, &count)| (name, count as f32 / rows as f32));
            (categories(shares.collect(), 0.5 / rows as f32), counts.iter().sum::<u64>() < rows as u64)
        }
    };
    laid_out(inputs, columns.par_iter().map(code).collect())
}

/// Each bin stands for its rows by its median, so no one row shapes this.
pub fn of_encoding(encoding: &Encoding, rows: u64) -> Scaling {
    let has_gaps = |feature: &Feature| feature.shares[usize::from(MISSING_BIN)] > 0.0;
    let number = |feature: &Feature| {
        let Bins::Numbers { part, means, .. } = &feature.bins else { return None };
        let weighted = means.iter().zip(&feature.shares[1..]).map(|(&value, &share)| (value, f64::from(share)));
        let mut left = weighted.clone().map(|(_, share)| share).sum::<f64>() / 2.0;
        let middle = weighted.clone().find(|(_, share)| {
            left -= share;
            left < 0.0
        });
        let number =
            Number { part: *part, standard: weighted_standard(weighted), median: middle.unwrap_or_default().0 };
        part.is_none_or(|part| TIME_PARTS.contains(&part)).then_some((number, has_gaps(feature)))
    };
    let code = |input| {
        let features = &encoding.features[encoding.features_of(input)];
        let Some(first) = features.first().filter(|first| !first.is_ordered()) else {
            return numbers(features.iter().filter_map(number));
        };
        let named = features.iter().flat_map(|feature| {
            let names = if let Bins::Categories { names } = &feature.bins { names.as_slice() } else { &[] };
            names.iter().zip(feature.shares[usize::from(FIRST_CATEGORY_BIN)..].iter().copied())
        });
        // Rounded, since the exact share would give away the number of rows.
        (categories(named.collect(), 0.5 / rows.next_power_of_two() as f32), has_gaps(first))
    };
    laid_out(&encoding.inputs, (0..encoding.inputs.len()).map(code).collect())
}

/// For each dimension, the coordinates of its lowest and highest bins, each of which holds at least a cohort of rows.
pub fn limits(scaling: &Scaling, encoding: &Encoding) -> Vec<[f32; 2]> {
    let mut limits = vec![[f32::MIN, f32::MAX]; scaling.width()];
    for feature in &encoding.features {
        let coding = &scaling.codings[feature.input as usize];
        if let (Bins::Numbers { part: None, means, .. }, Coordinates::Numbers(numbers)) =
            (&feature.bins, &coding.coordinates)
        {
            limits[coding.dimensions().start] =
                [means[0], means[means.len() - 1]].map(|end| numbers[0].coordinate(end));
        }
    }
    limits
}

/// From each number and whether it has gaps. A part of a time that never varied is left out, as the hour of dates is.
fn numbers(all: impl IntoIterator<Item = (Number, bool)>) -> (Coordinates, bool) {
    let (mut numbers, gaps): (Vec<Number>, Vec<bool>) = all.into_iter().unzip();
    numbers.retain(|number| number.part.is_none() || number.standard.spread > 0.0);
    let marks_missing = gaps.contains(&true) || numbers.is_empty();
    (Coordinates::Numbers(numbers), marks_missing)
}

/// A category's rarity is ln (half the share of the typical row's category / its own share), or 0 if that is less.
fn categories(mut shares: Vec<(&String, f32)>, unseen_share: f32) -> Coordinates {
    shares.retain(|(_, share)| *share > 0.0);
    shares.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
    let total: f32 = shares.iter().map(|(_, share)| share).sum();
    let typical = shares.iter().map(|(_, share)| share * share / total).sum::<f32>();
    let rarity = |share: f32| (typical / 2.0 / share).max(1.0).ln();
    let category = |(rank, &(name, share)): (usize, &(&String, f32))| {
        (name.clone(), Category { one_hot: (rank < MOST_ONE_HOTS).then_some(rank as u8), rarity: rarity(share) })
    };
    Coordinates::Categories {
        known: shares.iter().enumerate().map(category).collect(),
        one_hots: shares.len().min(MOST_ONE_HOTS) as u8,
        unseen_rarity: rarity(unseen_share),
    }
}

/// Dimensions go by their columns' names, so that the order of the columns changes no random draw and no sum.
fn laid_out(inputs: &[Input], columns: Vec<(Coordinates, bool)>) -> Scaling {
    let coding = |(coordinates, marks_missing)| Coding { first_dimension: 0, coordinates, marks_missing };
    let mut codings: Vec<Coding> = columns.into_iter().map(coding).collect();
    let mut by_name: Vec<_> = codings.iter_mut().zip(inputs).collect();
    by_name.sort_by_cached_key(|(_, input)| name_key(&input.name));
    let mut width = 0;
    for (coding, _) in by_name {
        coding.first_dimension = width as u32;
        width = coding.dimensions().end;
    }
    Scaling { codings }
}
