//! One version of a model, ready to answer calls.

use std::collections::HashMap;

use jam_model::{Model, Scorer};
use jam_table::name_key;

use crate::drift::Drift;
use crate::limits::Cost;
use crate::metrics::VersionMetrics;
use crate::traffic::Meter;
use crate::warnings::Expectation;

pub(crate) struct Served {
    pub name: String,
    pub version: u64,
    pub fingerprint: String,
    pub scorer: Scorer,
    /// One for each input.
    pub expectations: Vec<Expectation>,
    pub reasons_cost: Cost,
    pub drift: Drift,
    pub metrics: VersionMetrics,
    pub meter: Meter,
    /// By name as trained, which spares most calls any case folding, and by [`name_key`].
    inputs: HashMap<String, usize>,
}

impl Served {
    pub fn new(name: &str, version: u64, model: &Model) -> Self {
        let encoding = &model.encoding;
        let spellings = |(index, name): (usize, &String)| [(name.clone(), index), (name_key(name), index)];
        Self {
            name: name.to_owned(),
            version,
            fingerprint: model.fingerprint(),
            scorer: Scorer::new(model),
            expectations: (0..encoding.inputs.len()).map(|input| Expectation::new(encoding, input)).collect(),
            reasons_cost: Cost::default(),
            drift: Drift::new(encoding),
            metrics: VersionMetrics::new(encoding.inputs.len()),
            meter: Meter::default(),
            inputs: encoding.inputs.iter().map(|input| &input.name).enumerate().flat_map(spellings).collect(),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.version, &self.fingerprint) == (other.version, &other.fingerprint)
            && self.scorer.thresholds() == other.scorer.thresholds()
    }

    /// Which input a column is, if the model reads it.
    pub fn input(&self, column: &str) -> Option<usize> {
        self.inputs.get(column).or_else(|| self.inputs.get(&name_key(column))).copied()
    }

    pub fn input_name(&self, input: usize) -> &str {
        &self.scorer.inputs()[input].name
    }

    pub fn classes(&self) -> &[String] {
        &self.scorer.summary().classes
    }
}
