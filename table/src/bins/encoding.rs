//! The agreed description of how columns become bins.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{FIRST_CATEGORY_BIN, MAX_CATEGORIES, MAX_EDGES, OTHER_BIN, TimePart};
use crate::truth::TRUTHS;
use crate::{ColumnType, other_cases, parse_category, truth_of, without_leading_zeros};

/// A column that a model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub column_type: ColumnType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bins {
    /// Bin `1 + i` holds the values that exceed exactly `i` edges.
    Numbers {
        /// Which part of a time column the numbers are.
        part: Option<TimePart>,
        edges: Vec<f32>,
        /// A typical value for each of the `edges.len() + 1` bins after the missing one.
        means: Vec<f32>,
    },
    /// Bin `FIRST_CATEGORY_BIN + i` holds `names[i]`, commonest first.
    Categories { names: Vec<String> },
}

/// One byte of each row, made from one input. Time columns and columns of many categories give several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// An index into [`Encoding::inputs`].
    pub input: u32,
    pub name: String,
    pub bins: Bins,
    /// The share of all training rows in each bin, the missing one first, rounded to about one part in a hundred.
    pub shares: Vec<f32>,
}

impl Feature {
    /// Counts the missing bin too.
    pub fn bin_count(&self) -> usize {
        match &self.bins {
            Bins::Numbers { edges, .. } => edges.len() + 2,
            Bins::Categories { names } => names.len() + usize::from(FIRST_CATEGORY_BIN),
        }
    }

    pub fn is_ordered(&self) -> bool {
        matches!(self.bins, Bins::Numbers { .. })
    }

    /// Whether training rows fell in more than one bin.
    pub fn varies(&self) -> bool {
        self.shares.iter().filter(|&&share| share > 0.0).count() > 1
    }

    fn fits(&self, input: &Input) -> bool {
        let bins_fit = match (&self.bins, input.column_type) {
            (Bins::Categories { names }, column_type) => {
                column_type == ColumnType::Category && names.len() <= MAX_CATEGORIES
            }
            (Bins::Numbers { part, edges, means }, column_type) => {
                column_type == if part.is_some() { ColumnType::Time } else { ColumnType::Number }
                    && edges.len() <= MAX_EDGES
                    && edges.is_sorted_by(|a, b| a < b)
                    && means.len() == edges.len() + 1
                    && edges.iter().chain(means).all(|value| value.is_finite())
            }
        };
        bins_fit && self.shares.len() == self.bin_count() && self.shares.iter().all(|share| (0.0..=1.0).contains(share))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub inputs: Vec<Input>,
    /// In the order of their inputs.
    pub features: Vec<Feature>,
}

impl Encoding {
    /// Whether an encoding from a file or a peer is safe to use.
    pub fn is_sound(&self) -> bool {
        let fits = |feature: &Feature| self.inputs.get(feature.input as usize).is_some_and(|input| feature.fits(input));
        self.features.is_sorted_by_key(|feature| feature.input) && self.features.iter().all(fits)
    }

    /// The bin in one feature of each category that it names, and of the other ways in which programs write those.
    pub fn category_bins(&self, feature: usize) -> HashMap<String, u8> {
        let of_input = self.features_of(self.features[feature].input as usize);
        let named = of_input.flat_map(|sibling| {
            let names =
                if let Bins::Categories { names } = &self.features[sibling].bins { names.as_slice() } else { &[] };
            names
                .iter()
                .zip(FIRST_CATEGORY_BIN..=u8::MAX)
                .map(move |(name, bin)| (name, if sibling == feature { bin } else { OTHER_BIN }))
        });
        let mut bins: HashMap<String, u8> = named.clone().map(|(name, bin)| (name.clone(), bin)).collect();
        // An `F` beside an `M` is not false.
        let is_boolean = named.clone().all(|(name, _)| truth_of(name).is_some());
        for (name, bin) in named.filter(|&(_, bin)| bin != OTHER_BIN) {
            let truths = truth_of(name).filter(|_| is_boolean).into_iter().flat_map(|truth| TRUTHS[usize::from(truth)]);
            let as_read = parse_category(name).unwrap_or_default();
            let plain = Vec::from_iter([name, &*as_read].into_iter().chain(without_leading_zeros(name)));
            let all = plain.iter().map(|name| name.to_string()).chain(truths.map(String::from));
            for spelling in
                all.filter(|name| !name.is_empty()).flat_map(|name| other_cases(&name).into_iter().chain([name]))
            {
                bins.entry(spelling).or_insert(bin);
            }
        }
        bins.retain(|_, bin| *bin != OTHER_BIN);
        bins
    }

    /// Whether an input is a number that was only ever 0 or 1.
    pub fn is_flag(&self, input: usize) -> bool {
        let [Feature { bins: Bins::Numbers { part: None, means, .. }, shares, .. }] =
            &self.features[self.features_of(input)]
        else {
            return false;
        };
        means.iter().zip(&shares[1..]).all(|(&mean, &share)| share == 0.0 || mean == 0.0 || mean == 1.0)
    }

    /// The features made from one input.
    pub fn features_of(&self, input: usize) -> std::ops::Range<usize> {
        let before = |input| self.features.partition_point(|feature| (feature.input as usize) < input);
        before(input)..before(input + 1)
    }
}
