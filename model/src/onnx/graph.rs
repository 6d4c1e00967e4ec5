//! Builds an ONNX graph one operator at a time.

use std::cell::RefCell;

use super::messages::{Attribute, Element, GraphProto, Node, Tensor, ValueInfo};

pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";

/// A tensor in a [`Graph`].
#[derive(Clone, Copy)]
pub(super) struct Wire(usize);

/// It grows through `&self`, so that calls nest as the formulas do.
pub(super) struct Graph {
    /// What the names of inner tensors start with, and those of the inputs do not.
    prefix: String,
    names: RefCell<Vec<String>>,
    proto: RefCell<GraphProto>,
}

impl Graph {
    /// A graph with `inputs`, and their wires.
    pub fn new(inputs: Vec<ValueInfo>) -> (Self, Vec<Wire>) {
        let names: Vec<String> = inputs.iter().map(|input| input.name.clone()).collect();
        let longest_run = names.iter().map(|name| name.len() - name.trim_start_matches('_').len()).max();
        let (prefix, wires) = ("_".repeat(longest_run.unwrap_or(0) + 1), (0..names.len()).map(Wire).collect());
        let proto = GraphProto { name: "stack".into(), input: inputs, ..GraphProto::default() };
        (Self { prefix, names: names.into(), proto: proto.into() }, wires)
    }

    pub fn finish(self, result: Wire, output: ValueInfo) -> GraphProto {
        let (input, mut proto) = (vec![self.name(result)], self.proto.into_inner());
        proto.node.push(Node {
            op_type: "Identity".into(),
            input,
            output: vec![output.name.clone()],
            ..Node::default()
        });
        proto.output.push(output);
        proto
    }

    fn name(&self, wire: Wire) -> String {
        self.names.borrow()[wire.0].clone()
    }

    fn new_wire(&self) -> Wire {
        let mut names = self.names.borrow_mut();
        let number = names.len();
        names.push(format!("{}{number}", self.prefix));
        Wire(number)
    }

    pub fn op(&self, operator: &str, inputs: &[Wire]) -> Wire {
        self.op_with(operator, inputs, [])
    }

    /// Returns the operator's first output.
    pub fn op_with(&self, operator: &str, inputs: &[Wire], attributes: impl Into<Vec<Attribute>>) -> Wire {
        let outputs: Vec<Wire> = (0..if operator == "TopK" { 2 } else { 1 }).map(|_| self.new_wire()).collect();
        let is_ml = matches!(operator, "LabelEncoder" | "TreeEnsembleRegressor");
        self.proto.borrow_mut().node.push(Node {
            input: inputs.iter().map(|&wire| self.name(wire)).collect(),
            output: outputs.iter().map(|&wire| self.name(wire)).collect(),
            op_type: operator.into(),
            attribute: attributes.into(),
            domain: if is_ml { ML_DOMAIN.into() } else { String::new() },
        });
        outputs[0]
    }

    pub fn cast(&self, wire: Wire, to: Element) -> Wire {
        self.op_with("Cast", &[wire], [Attribute::int("to", to as i64)])
    }

    /// Tensors of the same rows, side by side.
    pub fn beside(&self, wires: &[Wire]) -> Wire {
        self.op_with("Concat", wires, [Attribute::int("axis", 1)])
    }

    /// The sum of each row, as a column.
    pub fn row_sums(&self, wire: Wire) -> Wire {
        self.op("ReduceSum", &[wire, self.integers(&[1])])
    }

    pub fn scalar(&self, value: f32) -> Wire {
        self.floats(&[], vec![value])
    }

    pub fn vector(&self, values: &[f32]) -> Wire {
        self.floats(&[values.len()], values.into())
    }

    /// Row by row.
    pub fn matrix(&self, rows: usize, values: Vec<f32>) -> Wire {
        self.floats(&[rows, values.len() / rows], values)
    }

    pub fn integers(&self, values: &[i64]) -> Wire {
        let tensor = Tensor { data_type: Element::Int64 as i32, int64_data: values.into(), ..Tensor::default() };
        self.constant(&[values.len()], tensor)
    }

    fn floats(&self, shape: &[usize], float_data: Vec<f32>) -> Wire {
        self.constant(shape, Tensor { data_type: Element::Float as i32, float_data, ..Tensor::default() })
    }

    fn constant(&self, shape: &[usize], tensor: Tensor) -> Wire {
        let (wire, dims) = (self.new_wire(), shape.iter().map(|&size| size as i64).collect());
        self.proto.borrow_mut().initializer.push(Tensor { name: self.name(wire), dims, ..tensor });
        wire
    }
}
