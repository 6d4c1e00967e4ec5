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
use super::{logs, prior, smoothed};
use crate::{Context, Examples};

/// The number of the class whose rules are being learned. All later classes are 0.
const POSITIVE: u8 = 1;
/// More than this for one class are neither readable nor quick to optimise.
const MOST_RULES_A_CLASS: usize = 32;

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

pub(super) fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let (columns, prior) = (Column::all(examples), prior(examples));
    let mut classes: Vec<usize> = (0..prior.len()).collect();
    classes.sort_by(|&a, &b| prior[a].total_cmp(&prior[b]));
    let possible_conditions = columns.iter().map(possible_conditions).sum::<usize>() as f32;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(context.seed);

    let strength = 2.0;
    let rule = |conditions: &[Condition], rows: &[Row]| {
        let weights = Row::class_weights(rows, prior.len());
        let logits = logs(&smoothed(&weights, &prior, strength));
        Rule { conditions: merged(conditions, &columns), logits, cover: weights.iter().sum() }
    };
    let (mut rules, mut left) = (Vec::new(), Row::all(examples));
    for &class in &classes[..classes.len() - 1] {
        let mut rows = left.clone();
        // What the rules of earlier classes missed is beyond help, and counts against every later rule.
        rows.iter_mut().for_each(|row| row.class = u8::from(usize::from(row.class) == class));
        if rows.iter().all(|row| row.class != POSITIVE) {
            continue;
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
