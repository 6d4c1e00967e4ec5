//! The graph's inputs, and the operators that turn them into bins.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use jam_table::bins::{Bins, Encoding, Feature, Input, MISSING_BIN, OTHER_BIN, TimePart};
use jam_table::{ColumnType, NEVER_A_VALUE, canonical_category, parse_category, parse_number};

use super::graph::{Graph, Wire};
use super::messages::{Attribute, Element, ValueInfo};
use crate::Model;

/// One for each column, and for a time one for each of its parts.
pub(super) fn inputs(encoding: &Encoding) -> Vec<ValueInfo> {
    let of_input = |Input { name, column_type }: &Input| match column_type {
        ColumnType::Number => vec![ValueInfo::rows(name, Element::Float, 1)],
        ColumnType::Category => vec![ValueInfo::rows(name, Element::String, 1)],
        ColumnType::Time => {
            TimePart::ALL.map(|part| ValueInfo::rows(&format!("{name}.{}", part.name()), Element::Float, 1)).into()
        }
    };
    encoding.inputs.iter().flat_map(of_input).collect()
}

/// A graph in which each feature is binned when a form first asks for it.
pub(super) struct Binned<'a> {
    pub graph: &'a Graph,
    pub features: &'a [Feature],
    encoding: &'a Encoding,
    /// A column of zeros, which gives constants their rows.
    pub zeros: Wire,
    /// The spellings of an empty cell that training was told of.
    missing: &'a [String],
    /// For each feature, its input and its bins.
    wires: Vec<(Wire, OnceCell<Wire>)>,
}

impl<'a> Binned<'a> {
    /// `wires` are those of the [`inputs`], of which there must be one.
    pub fn new(graph: &'a Graph, Model { encoding, summary, .. }: &'a Model, wires: &[Wire]) -> Self {
        let mut firsts = vec![0];
        for input in &encoding.inputs {
            let count = if input.column_type == ColumnType::Time { TimePart::ALL.len() } else { 1 };
            firsts.push(firsts[firsts.len() - 1] + count);
        }
        let source = |feature: &Feature| {
            let part = if let Bins::Numbers { part: Some(part), .. } = feature.bins { part as usize } else { 0 };
            (wires[firsts[feature.input as usize] + part], OnceCell::new())
        };
        let zeros = graph.op("ConstantOfShape", &[graph.op("Shape", &wires[..1])]);
        Self {
            graph,
            features: &encoding.features,
            encoding,
            zeros,
            missing: &summary.missing,
            wires: encoding.features.iter().map(source).collect(),
        }
    }

    /// Whole numbers, of shape `[n]`.
    pub fn bins(&self, feature: u32) -> Wire {
        let (graph, (input, bins)) = (self.graph, &self.wires[feature as usize]);
        *bins.get_or_init(|| {
            let column = match &self.features[feature as usize].bins {
                Bins::Numbers { part: None, edges, .. } => number_bins(graph, *input, edges, self.missing),
                Bins::Numbers { edges, .. } => number_bins(graph, *input, edges, &[]),
                Bins::Categories { .. } => {
                    category_bins(graph, *input, &self.encoding.category_bins(feature as usize), self.missing)
                }
            };
            graph.op("Reshape", &[column, graph.integers(&[-1])])
        })
    }

    /// For each row, the `width` numbers that `entry` gives for its bin and each place.
    pub fn look_up(&self, feature: u32, width: usize, entry: impl Fn(usize, usize) -> f32) -> Wire {
        let bins = self.features[feature as usize].bin_count();
        let table = self.graph.matrix(bins, (0..bins * width).map(|at| entry(at / width, at % width)).collect());
        self.graph.op("Gather", &[table, self.bins(feature)])
    }

    /// `values` in every row.
    pub fn repeated(&self, values: &[f32]) -> Wire {
        self.graph.op("Add", &[self.zeros, self.graph.vector(values)])
    }
}

/// Every finite number exceeds an extra edge at minus infinity, which leaves bin 0 to the rest.
fn number_bins(graph: &Graph, input: Wire, edges: &[f32], missing: &[String]) -> Wire {
    let gaps = missing.iter().filter_map(|text| parse_number(text)).chain([f32::INFINITY]);
    let numbers = gaps.fold(input, |numbers, gap| {
        graph.op("Where", &[graph.op("Equal", &[numbers, graph.scalar(gap)]), graph.scalar(f32::NEG_INFINITY), numbers])
    });
    let exceeded = graph.op("Greater", &[numbers, graph.vector(&[&[f32::NEG_INFINITY], edges].concat())]);
    graph.cast(graph.row_sums(graph.cast(exceeded, Element::Float)), Element::Int64)
}

/// ONNX cannot tidy text, so the usual other spellings of each name are listed beside it.
fn category_bins(graph: &Graph, input: Wire, names: &HashMap<String, u8>, missing: &[String]) -> Wire {
    let gaps = NEVER_A_VALUE.into_iter().chain(missing.iter().map(|gap| canonical_category(gap)));
    let named = names.iter().map(|(name, &bin)| (name.as_str(), bin));
    let mut bins = BTreeMap::<String, u8>::new();
    for (name, bin) in named.chain(gaps.map(|gap| (gap, MISSING_BIN))) {
        let capitalised = name.get(..1).map_or_else(String::new, |first| first.to_uppercase() + &name[1..]);
        let others = [format!("{name}.0"), format!(" {name}"), name.to_uppercase(), capitalised];
        let others = others.into_iter().filter(|other| parse_category(other).as_deref() == Some(name));
        bins.extend(others.chain([name.into()]).map(|spelling| (spelling, bin)));
    }
    let attributes = [
        Attribute::ints("values_int64s", bins.values().map(|&bin| bin.into())),
        Attribute::strings("keys_strings", bins.into_keys()),
        Attribute::int("default_int64", OTHER_BIN.into()),
    ];
    graph.op_with("LabelEncoder", &[input], attributes)
}
