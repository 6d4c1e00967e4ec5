//! Random models of every form, for tests.

use jam_table::ColumnType;
use jam_table::bins::{BinMatrix, Bins, Encoding, Feature, Input};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::forms::*;
use crate::{BinSet, Classifier, Member, Model, Stack, Summary};

/// Every feature has this many.
pub const BINS: u8 = 6;

pub struct Fixture {
    random: Xoshiro256PlusPlus,
    pub encoding: Encoding,
    pub classes: usize,
}

impl Fixture {
    /// Input 0 is a category that spills into two features. The others are numbers.
    pub fn new(inputs: u32, classes: usize, seed: u64) -> Self {
        let input = |index| Input {
            name: format!("x{index}"),
            column_type: if index == 0 { ColumnType::Category } else { ColumnType::Number },
        };
        let feature = |index: u32| Feature {
            input: index.saturating_sub(1),
            name: format!("x{}", index.saturating_sub(1)),
            bins: match index {
                0 | 1 => Bins::Categories { names: ["a", "b", "c", "d"].map(|name| format!("{name}{index}")).into() },
                _ => {
                    Bins::Numbers { part: None, edges: vec![1.5, 2.5, 3.5, 4.5], means: vec![1.0, 2.0, 3.0, 4.0, 5.0] }
                }
            },
            shares: vec![0.05, 0.15, 0.2, 0.3, 0.2, 0.1],
        };
        let encoding =
            Encoding { inputs: (0..inputs).map(input).collect(), features: (0..=inputs).map(feature).collect() };
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), encoding, classes }
    }

    fn numbers(&mut self, count: usize, range: std::ops::Range<f32>) -> Vec<f32> {
        (0..count).map(|_| self.random.random_range(range.clone())).collect()
    }

    fn features(&self) -> std::ops::Range<u32> {
        0..self.encoding.features.len() as u32
    }

    fn condition(&mut self) -> Condition {
        let bins: BinSet = (0..BINS).filter(|_| self.random.random_bool(0.6)).collect();
        Condition { feature: self.random.random_range(self.features()), bins }
    }

    pub fn rows(&mut self, count: usize) -> BinMatrix {
        let mut rows = BinMatrix::new(count, self.encoding.features.len());
        for feature in 0..rows.features() {
            rows.set_feature(feature, &(0..count).map(|_| self.random.random_range(0..BINS)).collect::<Vec<_>>());
        }
        rows
    }

    pub fn tree(&mut self, splits: u32, class: Option<u8>, values: std::ops::Range<f32>) -> Tree {
        let mut split = |index| {
            let Condition { feature, bins } = self.condition();
            Split { leaf: self.random.random_range(0..=index), feature, moves: bins }
        };
        let (splits, leaves) = ((0..splits).map(&mut split).collect(), splits as usize + 1);
        let values = self.numbers(leaves * if class.is_some() { 1 } else { self.classes }, values);
        Tree { splits, class, values, covers: self.numbers(leaves, 1.0..100.0) }
    }

    /// `size` is about how far its logits stray from 0.
    pub fn booster(&mut self, size: f32) -> Form {
        let trees =
            (0..6).map(|index| self.tree(3 * index, Some(index as u8 % self.classes as u8), -size..size)).collect();
        Form::Trees(Trees { link: Link::Logits, base: self.numbers(self.classes, -size..size), trees })
    }

    pub fn table(&mut self, size: f32) -> Form {
        let features = self.features();
        let term = |feature| Term { feature, logits: self.numbers(usize::from(BINS) * self.classes, -size..size) };
        Form::Additive(AdditiveTable {
            terms: features.map(term).collect(),
            base: self.numbers(self.classes, -size..size),
        })
    }

    fn view(&mut self) -> View {
        let features = self.features();
        let scale = |feature| Scale { feature, values: self.numbers(BINS.into(), -1.0..1.0) };
        let one_hot = |(feature, bin)| OneHot { feature, bin, value: 1.5 };
        View { scales: features.skip(2).map(scale).collect(), one_hots: [(0, 2), (1, 3), (2, 0)].map(one_hot).into() }
    }

    pub fn rules(&mut self, size: f32) -> Form {
        let rule = |conditions| Rule {
            conditions: (0..conditions).map(|_| self.condition()).collect(),
            logits: self.numbers(self.classes, -size..size),
            cover: 10.0,
        };
        Form::Rules(RuleList { rules: [3, 2, 1, 0].map(rule).into() })
    }

    pub fn every_form(&mut self, size: f32) -> Vec<Form> {
        let mut forms = self.simple_forms(size);
        forms.extend(self.committees(size));
        forms
    }

    /// One of each pooling. The last has the first among its members.
    fn committees(&mut self, size: f32) -> Vec<Form> {
        let forms = self.simple_forms(size);
        let mut members = self.members(forms);
        members.iter_mut().for_each(|member| member.name.clear());
        members[2].classifier.log_prior[1] = None;
        let (view, classes, count) = (self.view(), self.classes, members.len());
        let layer =
            Layer { weights: self.numbers(view.width() * count, -1.0..1.0), biases: self.numbers(count, -1.0..1.0) };
        let ballot =
            |voters: &[u32], arbiter: Option<&Member>| Ballot { voters: voters.into(), arbiter: arbiter.cloned() };
        let ballots =
            vec![ballot(&[0, 1], members.get(4)), ballot(&[2, 3, 4], None), ballot(&[6, 5, 7], members.first())];
        let gate = Pooling::Gate(Network { view, layers: vec![layer] });
        let mut committees: Vec<Form> = Vec::new();
        for pooling in [Pooling::Mean, Pooling::Tally, Pooling::Ballots(ballots), gate] {
            if committees.len() == 3 {
                members[5].classifier.form = committees[0].clone();
            }
            let [prior, bias] = [(); 2].map(|()| self.numbers(classes, -1.0..0.0));
            let procedure = Procedure { prior, pooling, sharpness: 1.3, bias };
            committees.push(Form::Committee(Committee { members: members.clone(), procedure }));
        }
        committees
    }

    fn simple_forms(&mut self, size: f32) -> Vec<Form> {
        let (view, classes) = (self.view(), self.classes);
        let layer = |(inputs, outputs): (usize, usize)| Layer {
            weights: self.numbers(inputs * outputs, -size..size),
            biases: self.numbers(outputs, -size..size),
        };
        let network = Network { layers: [(view.width(), 5), (5, classes)].map(layer).into(), view: view.clone() };
        let prototype =
            |index| Prototype { point: self.numbers(view.width(), -1.0..1.0), class: index % classes as u8, vote: 2.0 };
        let prototypes =
            Prototypes { prototypes: (0..20).map(prototype).collect(), view, neighbours: 3, base: vec![0.3; classes] };
        let trees = (0..3).map(|_| self.tree(9, None, 0.01..0.5)).collect();
        let forest = Form::Trees(Trees { link: Link::Probabilities, base: vec![0.0; classes], trees });
        let trees =
            Trees { link: Link::Probabilities, base: vec![0.0; classes], trees: vec![self.tree(9, None, 0.01..0.5)] };
        let blended = Form::Blended(Blended { trees, shares: self.numbers(9, 0.0..1.0) });
        let simple = [
            self.booster(size),
            self.table(size),
            self.rules(size),
            blended,
            Form::Fourier(RandomFourierFeatures(network.clone())),
        ];
        simple.into_iter().chain([forest, Form::Network(network), Form::Prototypes(prototypes)]).collect()
    }

    fn members(&mut self, forms: Vec<Form>) -> Vec<Member> {
        let member = |(form, index): (Form, u32)| Member {
            name: format!("member-{index}"),
            weight: self.random.random_range(0.1..0.5),
            classifier: Classifier { form, log_prior: vec![Some(-(self.classes as f32).ln()); self.classes] },
        };
        forms.into_iter().zip(0..).map(member).collect()
    }

    pub fn model(&mut self, forms: Vec<Form>) -> Model {
        let members = self.members(forms);
        let classes = (0..self.classes).map(|class| format!("c{class}")).collect();
        let model = Model {
            summary: Summary { label: "y".into(), classes, class_rows: vec![50; self.classes], ..Summary::default() },
            encoding: self.encoding.clone(),
            stack: Stack { bias: self.numbers(self.classes, -1.0..1.0), members },
            detector: None,
        };
        Model::from_bytes(&model.to_bytes()).expect("the fixture is sound")
    }
}
