//! An ordered rule list after RIPPER (Cohen 1995): from the rarest class up, rules are grown and pruned on separate
//! rows until their description length says stop, and then optimised twice.
//!
//! It departs from RIPPER in that a condition may ask for an empty cell, and that the comparison of a rule with its
//! rivals gives no credit for later rules that could then go.

mod grow;
mod length;
mod ripper;

use jam_model::BinSet;
use jam_model::forms::{self, Form, Rule, RuleList};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use ripper::Ripper;

use super::histogram::{Column, Row};
use super::{direct, logs, prior, rows_within, smoothed};
use crate::{Context, Examples, Learner};

pub const LEARNER: Learner = Learner {
    name: "rules",
    about: "an ordered list of rules, after RIPPER",
    settings: &[],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(1_000_000, shape), |shape| rows_within(100_000, shape)),
};

/// The number of the class whose rules are being learned. All later classes are 0.
const POSITIVE: u8 = 1;
/// More than this for one class are neither readable nor quick to optimise.
const MOST_RULES_A_CLASS: usize = 32;
/// The default class is lightened until it outweighs the class before it no more than this, or to a tenth.
const MOST_ODDS: f32 = 2.5;
/// A rule's chances lean to the classes' overall shares as if by this many more rows.
const SMOOTHING_ROWS: f32 = 2.0;

#[derive(Clone, Copy)]
struct Condition {
    column: usize,
    bins: BinSet,
}

impl Condition {
    #[inline]
    fn holds(&self, row: Row, columns: &[Column]) -> bool {
        self.bins.contains(row.bin(&columns[self.column]))
    }

    /// Drops the rows that fail, without a branch to mispredict.
    fn keep(&self, rows: &mut Vec<Row>, columns: &[Column]) {
        let mut kept = 0;
        for index in 0..rows.len() {
            rows[kept] = rows[index];
            kept += usize::from(self.holds(rows[index], columns));
        }
        rows.truncate(kept);
    }
}

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let (columns, prior) = (Column::all(examples), prior(&examples.class_weights()));
    let mut classes: Vec<usize> = (0..prior.len()).collect();
    // A sample evens the classes out, but people still want to read about the rare ones.
    classes.sort_by_key(|&class| examples.rows_before_sampling[class]);
    let possible_conditions = columns.iter().map(possible_conditions).sum::<usize>() as f32;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(context.seed);

    let rule = |conditions: &[Condition], rows: &[Row]| {
        let weights = Row::class_weights(rows, prior.len());
        let logits = logs(&smoothed(&weights, &prior, SMOOTHING_ROWS));
        Rule { conditions: merged(conditions, &columns), logits, cover: weights.iter().sum() }
    };
    let (mut rules, mut left) = (Vec::new(), Row::all(examples));
    for &class in &classes[..classes.len() - 1] {
        let mut rows = left.clone();
        // Rows that the rules of earlier classes missed count against every later rule.
        rows.iter_mut().for_each(|row| row.class = u8::from(usize::from(row.class) == class));
        if rows.iter().all(|row| row.class != POSITIVE) {
            continue;
        }
        if class == classes[classes.len() - 2] {
            lighten_negatives(&mut rows);
        }
        let most_rules = MOST_RULES_A_CLASS.min(RuleList::MAX_RULES - 1 - rules.len());
        for conditions in Ripper::new(&columns, context, rows, possible_conditions, most_rules, &mut random).learn() {
            let meets = |row: &Row| conditions.iter().all(|condition| condition.holds(*row, &columns));
            let (decided, rest): (Vec<Row>, Vec<Row>) = left.iter().copied().partition(meets);
            if decided.len().min(rest.len()) >= context.cohort.max(1) as usize {
                rules.push(rule(&conditions, &decided));
                left = rest;
            }
        }
    }
    rules.push(rule(&[], &left));
    Some(Form::Rules(RuleList { rules }))
}

/// A rule must be right more often than not, and none for a rare class may be. So against the default class, which
/// has no rules to lose, a false alarm costs less than a miss (Cohen's loss ratio).
fn lighten_negatives(rows: &mut [Row]) {
    let weights = Row::class_weights(&*rows, 2);
    let factor = (MOST_ODDS * weights[1] / weights[0]).clamp(0.1, 1.0);
    rows.iter_mut().filter(|row| row.class != POSITIVE).for_each(|row| *row = row.scaled(factor));
}

/// One for each category, or two for each number.
fn possible_conditions(column: &Column) -> usize {
    let values = column.bins.iter().copied().collect::<BinSet>().iter().count();
    if column.is_ordered { 2 * values } else { values }
}

/// The conditions with those on one column joined.
fn merged(conditions: &[Condition], columns: &[Column]) -> Vec<forms::Condition> {
    let mut merged: Vec<forms::Condition> = Vec::new();
    for &Condition { column, bins } in conditions {
        let feature = columns[column].feature;
        match merged.iter_mut().find(|earlier| earlier.feature == feature) {
            Some(earlier) => earlier.bins = earlier.bins.intersection(bins),
            None => merged.push(forms::Condition { feature, bins }),
        }
    }
    merged
}
