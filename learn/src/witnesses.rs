//! Hides single rows in the trees and rules that leave a guarded site.
//!
//! A leaf or rule must hold a cohort of people, and one that speaks for a rare class a cohort of that class. Its values
//! then get the noise of one row in each of its counts. The other forms are fitted on a secret sample.

use jam_model::forms::{Blended, Form, Link, Router, Rule, RuleList, Split, Tree};
use jam_model::{Classifier, math};
use jam_table::bins::{BLOCK_ROWS, BinMatrix};

use crate::guard::{Cohorts, Secret, person_of};
use crate::holdout::Fit;
use crate::pruning::{Pruned, Verdict};
use crate::shard::{Shard, class_aware_shares};
use crate::stepped::booster::LEAST_L2;

/// A class is rare if the commonest has this many times its rows.
const RARITY: u64 = 5;
/// A larger site counts on a sample, which can only find too few people in a leaf.
const MOST_WITNESSES: usize = 30_000;

/// The rows by which a site judges whom a leaf describes.
pub struct Witnesses {
    bins: BinMatrix,
    /// For each: 0 if its class is not rare, and otherwise 1 and up.
    kinds: Vec<u8>,
    people: Vec<u64>,
    /// For each: how many rows it stands for.
    lifts: Vec<f32>,
    kind_count: usize,
    /// For each fold, the witnesses that its members did not learn from.
    held_out: Vec<std::ops::Range<usize>>,
    cohort: u32,
    /// Of any row: as boosters see it, and as other learners do, for whom each class averages 1.
    most_weights: [f32; 2],
}

/// The rows and people in each of some leaves or rules: first of all classes, and then of each rare one.
struct Census {
    width: usize,
    rows: Vec<f32>,
    people: Cohorts,
}

impl Census {
    fn merge(&mut self, from: usize, to: usize) {
        for (from, to) in (from * self.width..).zip(to * self.width..).take(self.width) {
            self.rows[to] += self.rows[from];
            self.people.merge(from, to);
        }
    }

    /// Whether `part` describes too few people: in all, or of a rare class that is commoner there than in `rest`.
    fn is_thin(&self, part: usize, rest: usize) -> bool {
        let (part, rest) = (part * self.width, rest * self.width);
        let speaks_for =
            |kind: usize| self.rows[part + kind] * self.rows[rest] > self.rows[rest + kind] * self.rows[part];
        (0..self.width).any(|kind| (kind == 0 || speaks_for(kind)) && !self.people.is_full(part + kind))
    }
}

impl Witnesses {
    pub fn new(shard: &Shard, cohort: u32, secret: Secret) -> Self {
        let class_rows = shard.class_rows(0..0);
        let shares = class_aware_shares(&class_rows, MOST_WITNESSES);
        let rows = shard.sample(&shares, secret.number() as u32);
        let (commonest, mut kind_count) = (class_rows.iter().copied().max().unwrap_or(0), 1);
        let kind_of = |&rows: &u64| {
            let is_rare = rows > 0 && RARITY * rows < commonest;
            kind_count += usize::from(is_rare);
            if is_rare { (kind_count - 1) as u8 } else { 0 }
        };
        let kinds: Vec<u8> = class_rows.iter().map(kind_of).collect();
        let class_of = |&row: &u32| usize::from(shard.labels[row as usize]);
        let before = |row: usize| rows.partition_point(|&own| (own as usize) < row);
        let held_out = (0..shard.folds()).map(|fold| shard.held_out(Fit::Without(fold as u8)));
        Self {
            bins: shard.bins.select(&rows),
            kinds: rows.iter().map(|row| kinds[class_of(row)]).collect(),
            people: rows.iter().map(|&row| person_of(&shard.groups, row as usize)).collect(),
            lifts: rows.iter().map(|row| 1.0 / shares[class_of(row)]).collect(),
            kind_count,
            held_out: held_out.map(|rows| before(rows.start)..before(rows.end)).collect(),
            cohort,
            most_weights: [shard.heaviest(), shard.learning_weights(&rows).into_iter().fold(1.0, f32::max)],
        }
    }

    /// Of `parts` leaves or rules. `place` writes the part of each row of a block.
    fn census(&self, parts: usize, fit: Fit, place: impl Fn(jam_table::bins::Block<'_>, &mut [u32])) -> Census {
        let held_out = match fit {
            Fit::Without(fold) => self.held_out.get(usize::from(fold)).cloned().unwrap_or_default(),
            Fit::All => 0..0,
        };
        let (width, mut places) = (self.kind_count, [0; BLOCK_ROWS]);
        let mut census =
            Census { width, rows: vec![0.0; parts * width], people: Cohorts::new(parts * width, self.cohort) };
        for (index, first) in (0..self.bins.block_count()).zip((0..).step_by(BLOCK_ROWS)) {
            let block = self.bins.block(index);
            if held_out.start <= first && first + block.rows <= held_out.end {
                continue;
            }
            place(block, &mut places[..block.rows]);
            for (row, &part) in (first..).zip(&places[..block.rows]).filter(|(row, _)| !held_out.contains(row)) {
                let mut count = |cell: usize| {
                    census.rows[cell] += self.lifts[row];
                    census.people.add(cell, self.people[row]);
                };
                count(part as usize * width);
                if self.kinds[row] > 0 {
                    count(part as usize * width + usize::from(self.kinds[row]));
                }
            }
        }
        census
    }

    /// The tree without the splits that single out too few people. The rows of a thin side go the other way.
    pub fn trimmed(&self, splits: &[Split], fit: Fit) -> Pruned {
        let router = Router::new(splits);
        let mut census = self.census(splits.len() + 1, fit, |block, leaves| router.leaves(block, leaves));
        let mut verdicts = vec![Verdict::Keep; splits.len()];
        // From the last split back, so that each side's leaf holds all that lies below it.
        for (index, split) in splits.iter().enumerate().rev() {
            let (stayed, moved) = (split.leaf as usize, index + 1);
            verdicts[index] = match (census.is_thin(stayed, moved), census.is_thin(moved, stayed)) {
                (false, false) => Verdict::Keep,
                (true, false) => Verdict::DropStayed,
                (false, true) => Verdict::DropMoved,
                (true, true) => Verdict::Merge,
            };
            census.merge(moved, stayed);
        }
        Pruned::new(splits, &verdicts)
    }

    /// Makes one of the site's members fit to leave. Its counts of rows stay home. `rate` is that of any boosted trees.
    pub fn guard(&self, classifier: &mut Classifier, fit: Fit, rate: f32, secret: Secret) {
        let mut noise = secret.noise();
        let mut noise = move || noise() as f32;
        classifier.visit(&mut |Classifier { form, log_prior }| {
            let prior: Vec<f32> = log_prior.iter().map(|log_share| log_share.map_or(0.0, math::exp)).collect();
            match form {
                Form::Trees(form) => {
                    for tree in &mut form.trees {
                        self.guard_tree(tree, (form.link, rate), &prior, fit, &mut noise);
                    }
                }
                Form::Blended(Blended { trees, shares }) => {
                    let kept = self.guard_tree(&mut trees.trees[0], (trees.link, rate), &prior, fit, &mut noise);
                    // To a twentieth, or they would be exact ratios of counts.
                    *shares = kept.into_iter().map(|split| (20.0 * shares[split]).round() / 20.0).collect();
                    if shares.is_empty() {
                        *form = Form::Trees(trees.clone());
                    }
                }
                Form::Rules(form) => self.guard_rules(form, &prior, fit, &mut noise),
                Form::Prototypes(form) => {
                    let most_weight = self.most_weights[1];
                    for vote in form.prototypes.iter_mut().map(|prototype| &mut prototype.vote) {
                        *vote = (*vote + most_weight * noise()).max(*vote / 4.0);
                    }
                }
                Form::Additive(_) | Form::Network(_) | Form::Fourier(_) | Form::Committee(_) => {}
            }
        });
        classifier.clear_covers();
    }

    /// Returns the numbers of the splits that it keeps.
    fn guard_tree(
        &self,
        tree: &mut Tree,
        (link, rate): (Link, f32),
        prior: &[f32],
        fit: Fit,
        noise: &mut impl FnMut() -> f32,
    ) -> Vec<usize> {
        let (pruned, width) = (self.trimmed(&tree.splits, fit), tree.width());
        // Chances are averaged as such, and not as their logarithms.
        let holds_logs = tree.class.is_none() && link == Link::Logits;
        let (mut totals, mut covers) = (vec![0.0; pruned.leaves() * width], vec![0.0; pruned.leaves()]);
        for ((values, &cover), leaf) in tree.values.chunks(width).zip(&tree.covers).zip(&pruned.places) {
            let (Some(leaf), cover) = (*leaf, cover.max(1e-6)) else { continue };
            covers[leaf] += cover;
            for (total, &value) in totals[leaf * width..].iter_mut().zip(values) {
                *total += cover * if holds_logs { math::exp(value) } else { value };
            }
        }
        for (values, &cover) in totals.chunks_mut(width).zip(&covers) {
            values.iter_mut().for_each(|value| *value /= cover);
            match tree.class {
                // A booster's leaf is its rate times G / (H + λ), where one row adds at most its weight to G.
                Some(_) => values[0] += rate * self.most_weights[0] * noise() / (cover + LEAST_L2),
                None => self.blur(values, cover, prior, noise),
            }
            if holds_logs {
                values.iter_mut().for_each(|value| *value = math::ln(*value));
            }
        }
        (tree.splits, tree.values, tree.covers) = (pruned.splits, totals, covers);
        pruned.kept
    }

    fn guard_rules(&self, list: &mut RuleList, prior: &[f32], fit: Fit, noise: &mut impl FnMut() -> f32) {
        let mut census = self.census(list.rules.len(), fit, |block, rules| list.first_met(block, rules));
        // From the last rule back, the rest that each rule is set against gathers in the default rule's place.
        let rest = list.rules.len() - 1;
        for rule in (0..rest).rev() {
            if census.is_thin(rule, rest) || census.is_thin(rest, rule) {
                list.rules.remove(rule);
            }
            census.merge(rule, rest);
        }
        for Rule { logits, cover, .. } in &mut list.rules {
            logits.iter_mut().for_each(|logit| *logit = math::exp(*logit));
            self.blur(logits, *cover, prior, noise);
            logits.iter_mut().for_each(|chance| *chance = math::ln(*chance));
        }
    }

    /// Replaces the `chances` of a leaf of weight `cover` by those of noisy counts, keeping their total.
    fn blur(&self, chances: &mut [f32], cover: f32, prior: &[f32], noise: &mut impl FnMut() -> f32) {
        let (total, most_weight) = (chances.iter().sum::<f32>(), self.most_weights[1]);
        for (chance, &prior) in chances.iter_mut().zip(prior) {
            let count = if prior > 0.0 { *chance / total * cover + most_weight * noise() } else { 0.0 };
            // The prior counts as one more row, so that noise rules out no class.
            *chance = count.max(0.0) + most_weight * prior.max(1e-9);
        }
        let counted: f32 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance *= total / counted);
    }
}
