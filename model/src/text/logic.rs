//! Trees and rules, written out in full.

use super::bins::condition;
use super::{Reader, counted, printable};
use crate::BinSet;
use crate::forms::{Branch, Condition, Link, Rule, RuleList, Split, Tree, Trees};

/// The sides of a split. Further splits on the same feature right below it count as part of it.
fn sides(tree: &Tree, branches: &[[Branch; 2]], split: usize) -> Vec<(Condition, Branch)> {
    let feature = tree.splits[split].feature;
    let (mut sides, mut open) = (Vec::new(), vec![(BinSet::starting_at(0), Branch::Split(split))]);
    while let Some((bins, branch)) = open.pop() {
        match branch {
            Branch::Split(at) if tree.splits[at].feature == feature => {
                let (moves, [stays, goes]) = (tree.splits[at].moves, branches[at]);
                open.extend([(bins.intersection(moves), goes), (bins.intersection(moves.complement()), stays)]);
            }
            _ => sides.push((Condition { feature, bins }, branch)),
        }
    }
    sides
}

impl Reader<'_> {
    /// One line for each side of each test, indented by depth. A side that no training value fits goes unmentioned.
    pub(super) fn tree(&self, form: &Trees, tree: &Tree, cells: BinSet) -> Vec<String> {
        let leaf = |leaf: usize| {
            let (values, cover) = (&tree.values[leaf * tree.width()..][..tree.width()], tree.covers[leaf]);
            match tree.class {
                Some(class) => format!("{:+.3} for {}", values[0], self.class(class.into())),
                None if form.trees.len() > 1 && form.link == Link::Logits => format!("{values:+.3?}"),
                None => {
                    let logits = values.iter().zip(&form.base).map(|(value, base)| form.link.logit(value + base));
                    self.verdict(logits, None, cover)
                }
            }
        };
        if tree.splits.is_empty() {
            return vec![format!("always: {}", leaf(0))];
        }
        let branches = Split::branches(&tree.splits);
        let (mut lines, mut path) = (Vec::new(), Vec::<Condition>::new());
        let sides_at = |split, depth| sides(tree, &branches, split).into_iter().rev().map(move |side| (side, depth));
        let mut waiting: Vec<_> = sides_at(0, 0).collect();
        while let Some(((Condition { feature, bins }, branch), depth)) = waiting.pop() {
            path.truncate(depth);
            let earlier = path.iter().filter(|earlier| earlier.feature == feature);
            let possible = earlier.fold(cells, |possible, earlier| possible.intersection(earlier.bins));
            path.push(Condition { feature, bins });
            let feature = self.feature(feature);
            let test = "|   ".repeat(depth) + &condition(feature, bins, possible);
            let is_seen = |bin: u8| feature.shares.get(usize::from(bin)).is_some_and(|&share| share > 0.0);
            match branch {
                Branch::Leaf(_) if !bins.intersection(possible).iter().any(is_seen) => {}
                Branch::Leaf(number) => lines.push(format!("{test}: {}", leaf(number))),
                Branch::Split(next) => {
                    lines.push(test);
                    waiting.extend(sides_at(next, depth + 1));
                }
            }
        }
        lines
    }

    pub(super) fn rules(&self, form: &RuleList) -> Vec<String> {
        let mut lines =
            vec![format!("{}, of which the first that fits decides.", counted(form.rules.len() as u64, "rule"))];
        // Rules single out a rare class, and one that raises it from 1% to 40% should not read as the other's 60%.
        let positive = self.model.summary.positive_class().filter(|_| self.classifier.log_prior.len() == 2);
        lines.extend([self.legend(), String::new()]);
        for (Rule { conditions, logits, cover }, number) in form.rules.iter().zip(1..) {
            let text = |own: &Condition| condition(self.feature(own.feature), own.bins, BinSet::starting_at(0));
            let verdict = self.verdict(logits.iter().copied(), positive, *cover);
            lines.push(if conditions.is_empty() {
                format!("{number:>3}. otherwise: {verdict}")
            } else {
                format!("{number:>3}. if {}: {verdict}", conditions.iter().map(text).collect::<Vec<_>>().join(" and "))
            });
        }
        lines
    }

    /// The chance of `class`, or else of the likeliest, moved from the member's own mix of classes to all sites'.
    fn verdict(&self, logits: impl Iterator<Item = f32>, class: Option<usize>, cover: f32) -> String {
        let totals = self.model.summary.class_totals();
        let moved = |(class, (logit, prior)): (usize, (f32, &Option<f32>))| {
            let shift = |prior: f32| totals.get(class).map_or(0.0, |total| total.ln() - f64::from(prior));
            prior.map_or(f64::NEG_INFINITY, |prior| f64::from(logit) + shift(prior))
        };
        let logits: Vec<f64> = logits.zip(&self.classifier.log_prior).enumerate().map(moved).collect();
        let best = (0..logits.len()).rev().max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(0);
        let (class, odds) = (class.unwrap_or(best), |logit: &f64| (logit - logits[best]).exp());
        let chance = 100.0 * odds(&logits[class]) / logits.iter().map(odds).sum::<f64>();
        let places = if chance < 1.0 { 3 } else { 1 };
        let cover = if self.counts_rows { counted(cover.round() as u64, "row") } else { format!("weight {cover:.1}") };
        format!("{} {chance:.places$}% ({cover})", self.class(class))
    }

    /// How to read the verdicts.
    pub(super) fn legend(&self) -> String {
        let covers = if self.counts_rows { "rows are those" } else { "weights are those of the rows" };
        // A site's copy of a model has no totals.
        let mix = if self.model.summary.class_totals().is_empty() { "its own" } else { "all sites'" };
        match self.model.summary.is_guarded() {
            true => format!("Chances are for {mix} mix of classes; rows are counted over all sites, with noise."),
            false => format!("Chances are for {mix} mix of classes; {covers} that it learned from."),
        }
    }

    pub(super) fn class(&self, class: usize) -> String {
        printable(&self.model.summary.classes[class])
    }
}
