//! Each form's logits, of shape `[n, classes]`.

use jam_table::bins::MISSING_BIN;

use super::encoding::Binned;
use super::graph::Wire;
use super::messages::Attribute;
use super::{committee, trees};
use crate::forms::{
    AdditiveTable, Blended, Condition, Form, Layer, Link, Network, OneHot, Prototypes, Rule, RuleList, Scale, Term,
    View,
};

pub(super) fn logits(form: &Form, binned: &Binned<'_>) -> Wire {
    match form {
        Form::Trees(form) => trees::logits(form, binned),
        Form::Additive(form) => table(form, binned),
        Form::Network(form) => network(form, "Relu", binned),
        Form::Rules(form) => rules(form, binned),
        Form::Prototypes(form) => prototypes(form, binned),
        Form::Committee(form) => committee::logits(form, binned),
        Form::Blended(form) => blended(form, binned),
        Form::Fourier(form) => network(&form.0, "Cos", binned),
    }
}

fn table(form: &AdditiveTable, binned: &Binned<'_>) -> Wire {
    let classes = form.base.len();
    form.terms.iter().fold(binned.repeated(&form.base), |sum, Term { feature, logits }| {
        let entries = binned.look_up(*feature, classes, |bin, class| logits[class * logits.len() / classes + bin]);
        binned.graph.op("Add", &[sum, entries])
    })
}

/// Follows the share of each row that reaches each leaf.
fn blended(form: &Blended, binned: &Binned<'_>) -> Wire {
    let (graph, tree) = (binned.graph, form.tree());
    let mut reached = vec![binned.repeated(&[1.0])];
    for (split, &share) in tree.splits.iter().zip(&form.shares) {
        let moving = |bin: u8| if bin == MISSING_BIN { share } else { split.moves.contains(bin).into() };
        let before = reached[split.leaf as usize];
        let moved = graph.op("Mul", &[before, binned.look_up(split.feature, 1, |bin, _| moving(bin as u8))]);
        reached[split.leaf as usize] = graph.op("Sub", &[before, moved]);
        reached.push(moved);
    }
    let leaves = graph.op("MatMul", &[graph.beside(&reached), graph.matrix(reached.len(), tree.values.clone())]);
    let sums = graph.op("Add", &[leaves, graph.vector(&form.trees.base)]);
    graph.op("Log", &[graph.op("Max", &[sums, graph.scalar(Link::LEAST_SHARE)])])
}

/// Later rules first, so that earlier ones overwrite them.
fn rules(form: &RuleList, binned: &Binned<'_>) -> Wire {
    let graph = binned.graph;
    form.rules.iter().rev().fold(binned.zeros, |otherwise, Rule { conditions, logits, .. }| {
        let failures = conditions.iter().fold(binned.zeros, |count, Condition { feature, bins }| {
            graph.op("Add", &[count, binned.look_up(*feature, 1, |bin, _| f32::from(!bins.contains(bin as u8)))])
        });
        graph.op("Where", &[graph.op("Less", &[failures, graph.scalar(0.5)]), graph.vector(logits), otherwise])
    })
}

fn project(view: &View, binned: &Binned<'_>) -> Wire {
    let scale = |Scale { feature, values }: &Scale| binned.look_up(*feature, 1, |bin, _| values[bin]);
    let one_hots = |run: &[OneHot]| {
        let entry = |bin, place: usize| if usize::from(run[place].bin) == bin { run[place].value } else { 0.0 };
        binned.look_up(run[0].feature, run.len(), entry)
    };
    let runs = view.one_hots.chunk_by(|a, b| a.feature == b.feature);
    let parts: Vec<Wire> = view.scales.iter().map(scale).chain(runs.map(one_hots)).collect();
    if parts.is_empty() { binned.zeros } else { binned.graph.beside(&parts) }
}

fn apply(Layer { weights, biases }: &Layer, inputs: Wire, binned: &Binned<'_>) -> Wire {
    if weights.is_empty() {
        return binned.repeated(biases);
    }
    let operands = [inputs, binned.graph.matrix(biases.len(), weights.clone()), binned.graph.vector(biases)];
    binned.graph.op_with("Gemm", &operands, [Attribute::int("transB", 1)])
}

fn network(form: &Network, activation: &str, binned: &Binned<'_>) -> Wire {
    form.layers.iter().enumerate().fold(project(&form.view, binned), |inputs, (index, layer)| {
        apply(layer, if index == 0 { inputs } else { binned.graph.op(activation, &[inputs]) }, binned)
    })
}

fn prototypes(form: &Prototypes, binned: &Binned<'_>) -> Wire {
    let (graph, points) = (binned.graph, project(&form.view, binned));
    let distances = apply(&form.distance_layer(), points, binned);
    let neighbours = graph.integers(&[form.neighbours.into()]);
    let nearest = graph.op_with("TopK", &[distances, neighbours], [Attribute::int("largest", 0)]);
    let [first, last] =
        ["ReduceMin", "ReduceMax"].map(|reduce| graph.op_with(reduce, &[nearest], [Attribute::ints("axes", [1])]));

    let true_last = graph.op("Relu", &[graph.op("Add", &[last, graph.row_sums(graph.op("Mul", &[points, points]))])]);
    let beyond = graph.op("Mul", &[true_last, graph.scalar(Prototypes::REACH_FACTOR - 1.0)]);
    let margin = graph.scalar(Prototypes::REACH_MARGIN);
    let reach = graph.op("Add", &[last, graph.op("Add", &[beyond, margin])]);
    let span = graph.op("Max", &[graph.op("Sub", &[reach, first]), margin]);
    let closeness = graph.op("Relu", &[graph.op("Div", &[graph.op("Sub", &[reach, distances]), span])]);

    let votes_for = |class| {
        form.prototypes
            .iter()
            .map(move |prototype| if usize::from(prototype.class) == class { prototype.vote } else { 0.0 })
    };
    let count = Layer { weights: (0..form.base.len()).flat_map(votes_for).collect(), biases: form.base.clone() };
    graph.op("Log", &[apply(&count, closeness, binned)])
}
