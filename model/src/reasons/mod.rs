//! Why a row scored as it did: a contribution for each input column, which add up with a baseline to the log-odds.
//!
//! Each member's outputs are attributed to columns in the way that suits its form, and [`link`] carries that through
//! the member's softmax and clip into the stack's sum.

mod additive;
mod link;
#[cfg(test)]
mod tests;
mod tree_shap;
mod walk;

use jam_table::bins::{BLOCK_ROWS, Block, Encoding, Feature};

use crate::forms::{Form, Link, Plan};
use crate::{Member, Stack};

/// ln (p(`class`) / p(`against`)) = `baseline` + the sum of `contributions`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reasons {
    /// Of two classes the positive one or else the second, and of more the likeliest.
    pub class: usize,
    /// Of two classes the other one, and of more the runner-up.
    pub against: usize,
    /// The log-odds of a row about which nothing is known.
    pub baseline: f32,
    /// One for each of the model's inputs.
    pub contributions: Vec<f32>,
}

impl Reasons {
    /// Up to `count` inputs and their contributions: those that pushed the most, either way, first.
    pub fn strongest(&self, count: usize) -> Vec<(usize, f32)> {
        let mut pushes: Vec<_> = self.contributions.iter().copied().enumerate().filter(|push| push.1 != 0.0).collect();
        let order = |a: &(usize, f32), b: &(usize, f32)| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0));
        if count < pushes.len() {
            pushes.select_nth_unstable_by(count, order);
            // A large call keeps these for every row.
            pushes = pushes[..count].to_vec();
        }
        pushes.sort_unstable_by(order);
        pushes
    }
}

/// Divides among the inputs how far a form's outputs for a row lie from its baseline.
trait Attribution: Send + Sync {
    /// One output for each class. Those of a [`Link::Probabilities`] form are its sums, before their logarithm.
    fn baseline(&self) -> Vec<f32>;

    /// For each row, adds each input's part of Σ `factors[row][class]` × (output − baseline).
    fn attribute(&self, block: Block<'_>, factors: &[Vec<f32>], contributions: &mut [Vec<f32>]);
}

struct Explained {
    weight: f32,
    log_prior: Vec<Option<f32>>,
    link: Link,
    plan: Box<dyn Plan>,
    attribution: Box<dyn Attribution>,
    baseline: link::Point,
}

impl Explained {
    fn new(member: &Member, features: &[Feature]) -> Self {
        let (form, log_prior) = (&member.classifier.form, member.classifier.log_prior.clone());
        let attribution: Box<dyn Attribution> = match form {
            Form::Trees(trees) => Box::new(tree_shap::TreeShap::new(trees, features)),
            Form::Additive(table) => Box::new(additive::Centred::new(table, features)),
            _ => Box::new(walk::Walk::new(form.compile(), form.features(), features, log_prior.len())),
        };
        let link = if let Form::Trees(trees) = form { trees.link } else { Link::Logits };
        let baseline = link::Point::new(attribution.baseline().into_iter().map(|sum| link.logit(sum)), &log_prior);
        Self { weight: member.weight, log_prior, link, plan: form.compile(), attribution, baseline }
    }
}

/// A stack laid out to give reasons.
pub(crate) struct Explainer {
    inputs: usize,
    bias: Vec<f32>,
    positive: usize,
    members: Vec<Explained>,
}

impl Explainer {
    pub fn new(stack: &Stack, encoding: &Encoding, positive: Option<usize>) -> Self {
        Self {
            inputs: encoding.inputs.len(),
            bias: stack.bias.clone(),
            positive: positive.unwrap_or(1),
            members: stack.members.iter().map(|member| Explained::new(member, &encoding.features)).collect(),
        }
    }

    pub fn reasons(&self, block: Block<'_>) -> Vec<Reasons> {
        let points: Vec<Vec<link::Point>> = self.members.iter().map(|member| member.points(block)).collect();
        let contest = |row| self.contest(&self.logits(points.iter().map(|points| &points[row])));
        let contests: Vec<(usize, usize)> = (0..block.rows).map(contest).collect();

        let mut contributions = vec![vec![0.0; self.inputs]; block.rows];
        for (member, points) in self.members.iter().zip(&points) {
            let factors = points.iter().zip(&contests).map(|(point, &contest)| {
                let mut factors = point.factors_from(&member.baseline, contest.into(), member.link);
                factors.iter_mut().for_each(|factor| *factor *= member.weight);
                factors
            });
            member.attribution.attribute(block, &Vec::from_iter(factors), &mut contributions);
        }
        let baselines = self.logits(self.members.iter().map(|member| &member.baseline));
        let of_row = |((class, against), contributions): ((usize, usize), _)| Reasons {
            class,
            against,
            baseline: (baselines[class] - baselines[against]) as f32,
            contributions,
        };
        contests.into_iter().zip(contributions).map(of_row).collect()
    }

    /// The stack's logits, given a point for each member.
    fn logits<'a>(&self, points: impl Iterator<Item = &'a link::Point>) -> Vec<f64> {
        let mut logits: Vec<f64> = self.bias.iter().copied().map(f64::from).collect();
        for (member, point) in self.members.iter().zip(points) {
            logits
                .iter_mut()
                .enumerate()
                .for_each(|(class, sum)| *sum += f64::from(member.weight) * point.input(class));
        }
        logits
    }

    fn contest(&self, logits: &[f64]) -> (usize, usize) {
        if logits.len() == 2 {
            return (self.positive, 1 - self.positive);
        }
        let mut ranked: Vec<usize> = (0..logits.len()).collect();
        ranked.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        (ranked[0], ranked[1])
    }
}

impl Explained {
    fn points(&self, block: Block<'_>) -> Vec<link::Point> {
        let mut lanes = vec![[0.0; BLOCK_ROWS]; self.log_prior.len()];
        self.plan.logits(block, &mut lanes);
        (0..block.rows).map(|row| link::Point::new(lanes.iter().map(|lane| lane[row]), &self.log_prior)).collect()
    }
}
