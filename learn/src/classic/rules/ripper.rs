//! Learns the rules that tell one class from the rest.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::grow::Grower;
use super::length::{Outcome, exception_bits, rule_bits};
use super::{Condition, POSITIVE};
use crate::Context;
use crate::classic::histogram::{Column, Row};

const OPTIMISATIONS: usize = 2;
/// Adding rules stops once the description is this many bits longer than its shortest so far.
const MOST_SURPLUS: f32 = 64.0;

/// A bit for each of the problem's rows.
#[derive(Clone)]
struct RowSet(Vec<u64>);

impl RowSet {
    fn of(rows: &[Row], holds: impl Fn(&Row) -> bool) -> Self {
        Self(
            rows.chunks(64)
                .map(|rows| rows.iter().rev().fold(0, |word, row| word << 1 | u64::from(holds(row))))
                .collect(),
        )
    }

    fn contains(&self, place: usize) -> bool {
        self.0[place / 64] >> (place % 64) & 1 == 1
    }

    fn combined(mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(word, &other)| *word = combine(*word, other));
        self
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            std::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| 64 * index + bits.trailing_zeros() as usize)
        })
    }
}

struct Rule {
    conditions: Vec<Condition>,
    covers: RowSet,
}

pub(super) struct Ripper<'a> {
    columns: &'a [Column],
    context: &'a Context<'a>,
    /// Of class 0 or [`POSITIVE`].
    rows: Vec<Row>,
    class_weights: Vec<f32>,
    possible_conditions: f32,
    most_rules: usize,
    grower: Grower<'a>,
    random: &'a mut Xoshiro256PlusPlus,
    rules: Vec<Rule>,
}

impl<'a> Ripper<'a> {
    pub fn new(
        columns: &'a [Column],
        context: &'a Context<'a>,
        rows: Vec<Row>,
        possible_conditions: f32,
        most_rules: usize,
        random: &'a mut Xoshiro256PlusPlus,
    ) -> Self {
        // Rules are grown on two thirds of the rows.
        let grower = Grower::new(columns, (2 * context.cohort).div_ceil(3));
        let class_weights = Row::class_weights(&rows, 2);
        Self {
            columns,
            context,
            rows,
            class_weights,
            possible_conditions,
            most_rules,
            grower,
            random,
            rules: Vec::new(),
        }
    }

    pub fn learn(mut self) -> Vec<Vec<Condition>> {
        self.add_rules();
        for _ in 0..OPTIMISATIONS {
            (0..self.rules.len()).for_each(|position| self.optimise(position));
            self.add_rules();
            self.delete_rules();
        }
        self.rules.into_iter().map(|rule| rule.conditions).collect()
    }

    /// Covers the positives that are left, until the description grows too long or a rule is mostly wrong.
    fn add_rules(&mut self) {
        let mut shortest = self.bits(self.rules.iter());
        while self.rules.len() < self.most_rules && !self.context.is_stopped() {
            let covered = self.union(self.rules.iter());
            let (growing, pruning) = self.divide(&covered);
            let grown = self.grower.grow(Vec::new(), &self.rows_at(&growing));
            let precision = |negative: f32, positive: f32| (positive + 1.0) / (positive + negative + 2.0);
            let Some(rule) = self.pruned(grown, &pruning, precision) else { return };

            let gained = rule.covers.clone().combined(&covered, |own, earlier| own & !earlier);
            let [negative, positive] = self.weights(&gained);
            let bits = self.bits(self.rules.iter().chain([&rule]));
            if bits > shortest + MOST_SURPLUS || positive <= negative {
                return;
            }
            shortest = shortest.min(bits);
            self.rules.push(rule);
        }
    }

    /// Keeps the shortest description among a rule, a revision of it and a replacement.
    fn optimise(&mut self, position: usize) {
        if self.context.is_stopped() {
            return;
        }
        let (growing, mut pruning) = self.divide(&self.union(self.rules[..position].iter()));
        let (growing, later) = (self.rows_at(&growing), self.union(self.rules[position + 1..].iter()));
        pruning.retain(|&place| !later.contains(place));
        let mut shortest = self.bits(self.rules.iter());
        for start in [self.rules[position].conditions.clone(), Vec::new()] {
            let grown = self.grower.grow(start, &growing);
            // Accuracy, but for a constant.
            let Some(rival) = self.pruned(grown, &pruning, |negative, positive| positive - negative) else { continue };
            let bits = self.bits(self.rules[..position].iter().chain([&rival]).chain(&self.rules[position + 1..]));
            if bits < shortest {
                (shortest, self.rules[position]) = (bits, rival);
            }
        }
    }

    /// From last to first, deletes each rule that does not shorten the description.
    fn delete_rules(&mut self) {
        let mut shortest = self.bits(self.rules.iter());
        for position in (0..self.rules.len()).rev() {
            let bits = self.bits(self.rules[..position].iter().chain(&self.rules[position + 1..]));
            if bits <= shortest {
                shortest = bits;
                self.rules.remove(position);
            }
        }
    }

    /// The places of the rows outside `covered`: two thirds of each class to grow a rule on, and one to prune it.
    fn divide(&mut self, covered: &RowSet) -> (Vec<usize>, Vec<usize>) {
        let (mut growing, mut pruning) = (Vec::new(), Vec::new());
        let open = (0..self.rows.len()).filter(|&place| !covered.contains(place));
        let classes: (Vec<usize>, Vec<usize>) = open.partition(|&place| self.rows[place].class == POSITIVE);
        for mut places in [classes.0, classes.1] {
            let third = places.len() / 3;
            let (drawn, rest) = places.partial_shuffle(self.random, third);
            pruning.extend_from_slice(drawn);
            growing.extend_from_slice(rest);
        }
        (growing, pruning)
    }

    fn rows_at(&self, places: &[usize]) -> Vec<Row> {
        places.iter().map(|&place| self.rows[place]).collect()
    }

    /// The shortest start of a rule with the highest `worth`, given the negative and positive weight that it covers.
    fn pruned(&self, mut conditions: Vec<Condition>, places: &[usize], worth: fn(f32, f32) -> f32) -> Option<Rule> {
        let mut covered = self.rows_at(places);
        let (mut best_length, mut best_worth) = (conditions.len(), f32::NEG_INFINITY);
        if covered.iter().any(|row| row.class == POSITIVE) {
            for (condition, length) in conditions.iter().zip(1..) {
                condition.keep(&mut covered, self.columns);
                let weights = Row::class_weights(&covered, 2);
                if worth(weights[0], weights[1]) > best_worth {
                    (best_length, best_worth) = (length, worth(weights[0], weights[1]));
                }
            }
        }
        conditions.truncate(best_length);
        let sets = conditions.iter().map(|condition| RowSet::of(&self.rows, |row| condition.holds(*row, self.columns)));
        let covers = sets.reduce(|all, set| all.combined(&set, |all, set| all & set))?;
        Some(Rule { conditions, covers })
    }

    fn union<'r>(&self, rules: impl Iterator<Item = &'r Rule>) -> RowSet {
        let none = RowSet(vec![0; self.rows.len().div_ceil(64)]);
        rules.fold(none, |all, rule| all.combined(&rule.covers, |all, own| all | own))
    }

    fn weights(&self, set: &RowSet) -> [f32; 2] {
        let weights = Row::class_weights(set.places().map(|place| &self.rows[place]), 2);
        [weights[0], weights[1]]
    }

    /// The length of `rules` and their exceptions.
    fn bits<'r>(&self, rules: impl Iterator<Item = &'r Rule> + Clone) -> f32 {
        let covered = self.weights(&self.union(rules.clone()));
        let uncovered = [0, 1].map(|class| self.class_weights[class] - covered[class]);
        let theory: f32 = rules.map(|rule| rule_bits(rule.conditions.len(), self.possible_conditions)).sum();
        theory + exception_bits(Outcome { covered, uncovered })
    }
}
