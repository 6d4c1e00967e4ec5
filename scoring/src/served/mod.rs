//! One version of a model, ready to answer calls.

pub mod drift;
pub mod meter;
pub mod metrics;
pub mod rows;
pub mod warnings;

use std::collections::HashMap;

use jam_model::{Expectation, Model, Scorer};
use jam_table::{CellParser, name_key};

use crate::room::Cost;
use crate::served::drift::Drift;
use crate::served::meter::Meter;
use crate::served::metrics::VersionMetrics;

pub(crate) struct Served {
    pub name: String,
    pub version: u64,
    pub fingerprint: String,
    pub scorer: Scorer,
    /// One for each input.
    pub expectations: Vec<Expectation>,
    pub parsers: Vec<CellParser>,
    pub reasons_cost: Cost,
    pub drift: Drift,
    pub metrics: VersionMetrics,
    pub meter: Meter,
    /// By name as trained, which spares most calls any case folding, and by [`name_key`].
    inputs: HashMap<String, usize>,
    /// The inputs within each nested object, such as `card.country` within `card`, by its [`name_key`].
    nested: HashMap<String, Vec<usize>>,
}

impl Served {
    pub fn new(name: &str, version: u64, model: &Model) -> Self {
        let encoding = &model.encoding;
        let spellings = |(index, name): (usize, &String)| [(name.clone(), index), (name_key(name), index)];
        let (scorer, mut nested) = (Scorer::new(model), HashMap::<_, Vec<_>>::new());
        let options = scorer.read_options(Default::default());
        for (index, input) in encoding.inputs.iter().enumerate() {
            let parents = input.name.match_indices('.').map(|(end, _)| name_key(&input.name[..end]));
            parents.for_each(|parent| nested.entry(parent).or_default().push(index));
        }
        Self {
            name: name.to_owned(),
            version,
            fingerprint: model.fingerprint(),
            scorer,
            nested,
            parsers: encoding.inputs.iter().map(|input| CellParser::new(input, &options)).collect(),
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

    /// The inputs that are fields of the object `column`.
    pub fn inputs_within(&self, column: &str) -> Option<&[usize]> {
        if self.nested.is_empty() { None } else { self.nested.get(&name_key(column)).map(Vec::as_slice) }
    }

    /// No reply to so many rows is much larger than this, in any API.
    pub fn reply_bytes(&self, rows: usize, reasons: usize) -> usize {
        let (inputs, classes) = (self.scorer.inputs(), self.classes());
        let names = inputs.iter().map(|input| input.name.len()).take(if reasons > 0 { usize::MAX } else { 0 });
        let reason = 45 + names.max().unwrap_or(0);
        let row = 80 + classes.iter().map(|class| 20 + class.len()).sum::<usize>() + reasons.min(inputs.len()) * reason;
        rows.saturating_mul(row)
    }

    pub fn input_name(&self, input: usize) -> &str {
        &self.scorer.inputs()[input].name
    }

    pub fn classes(&self) -> &[String] {
        &self.scorer.summary().classes
    }
}
