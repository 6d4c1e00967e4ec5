//! An ordered list of rules, of which the first that a row meets decides.

use jam_table::bins::{BLOCK_ROWS, Block, Lane};
use serde::{Deserialize, Serialize};

use super::{Fitted, Plan};
use crate::{BinSet, ScoreLane, Shape, Unsound, require, require_finite, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub feature: u32,
    pub bins: BinSet,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// A row must meet them all.
    pub conditions: Vec<Condition>,
    /// One for each class.
    pub logits: Vec<f32>,
    /// The weight of the training rows that this rule decides.
    pub cover: f32,
}

/// The last rule has no conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleList {
    pub rules: Vec<Rule>,
}

impl RuleList {
    /// A rule's number fits in a byte.
    pub const MAX_RULES: usize = 256;

    /// Writes the number of the rule that decides each of a block's rows. The list must have been checked.
    pub fn first_met(&self, block: Block<'_>, rules: &mut [u32]) {
        let deciding = first_rules_met(&self.exclusions(), block.lanes);
        rules.iter_mut().zip(deciding).for_each(|(rule, number)| *rule = number.into());
    }

    fn exclusions(&self) -> Vec<Vec<Exclusion>> {
        let runs = |&Condition { feature, bins }| {
            bins.complement().runs().map(move |(first, extent)| Exclusion { feature, first, extent })
        };
        self.rules.iter().map(|rule| rule.conditions.iter().flat_map(runs).collect()).collect()
    }
}

impl Fitted for RuleList {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.rules.len() <= Self::MAX_RULES, "a rule list is too long")?;
        require(self.rules.last().is_some_and(|rule| rule.conditions.is_empty()), "a rule list lacks its default")?;
        self.rules.iter().try_for_each(|rule| {
            rule.conditions.iter().try_for_each(|condition| shape.bin_count(condition.feature).map(drop))?;
            require(rule.logits.len() == shape.classes, "a rule has the wrong number of classes")?;
            require_finite(rule.logits.iter().chain([&rule.cover]))
        })
    }

    fn operations(&self) -> f64 {
        let tests: usize = self.rules.iter().map(|rule| 1 + rule.conditions.len()).sum();
        tests as f64 / 20.0 + self.rules[0].logits.len() as f64
    }

    fn compile(&self) -> Box<dyn Plan> {
        let of_class = |class| std::array::from_fn(|rule| self.rules.get(rule).map_or(0.0, |rule| rule.logits[class]));
        Box::new(RulesPlan {
            rules: self.exclusions(),
            logits: (0..self.rules[0].logits.len()).map(of_class).collect(),
        })
    }
}

/// A [run](BinSet::runs) of bins that fail a rule.
struct Exclusion {
    feature: u32,
    first: u8,
    extent: u8,
}

struct RulesPlan {
    rules: Vec<Vec<Exclusion>>,
    /// Class by class, one for each rule.
    logits: Vec<[f32; RuleList::MAX_RULES]>,
}

impl Plan for RulesPlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        let deciding = first_rules_met(&self.rules, block.lanes);
        for (lane, logits) in out.iter_mut().zip(&self.logits) {
            lane[..block.rows].iter_mut().zip(&deciding).for_each(|(logit, &rule)| *logit = logits[usize::from(rule)]);
        }
    }
}

vectorised! {
    fn first_rules_met(rules: &[Vec<Exclusion>], lanes: &[Lane]) -> Lane {
        let mut first_met = [u8::MAX; BLOCK_ROWS];
        for (exclusions, number) in rules.iter().zip(0..=u8::MAX) {
            let mut met = [number; BLOCK_ROWS];
            for &Exclusion { feature, first, extent } in exclusions {
                for (met, bin) in met.iter_mut().zip(&lanes[feature as usize]) {
                    *met = std::hint::select_unpredictable(bin.wrapping_sub(first) <= extent, u8::MAX, *met);
                }
            }
            first_met.iter_mut().zip(&met).for_each(|(first_met, &met)| *first_met = met.min(*first_met));
        }
        first_met
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn the_first_rule_that_a_row_meets_decides() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
        let lanes: Vec<Lane> = (0..4).map(|_| std::array::from_fn(|_| random.random())).collect();
        for count in [1, 2, 12, RuleList::MAX_RULES] {
            let mut condition = |feature| Condition {
                feature,
                bins: match feature % 2 {
                    0 => BinSet::starting_at(random.random_range(100..=255)),
                    _ => (0..=255).filter(|_| random.random_bool(0.3)).collect(),
                },
            };
            let rule = |number: usize| Rule {
                conditions: (0..if number + 1 == count { 0 } else { 4 }).map(&mut condition).collect(),
                logits: vec![0.0, number as f32],
                cover: 1.0,
            };
            let list = RuleList { rules: (0..count).map(rule).collect() };
            let mut out = [[0.0; BLOCK_ROWS]; 2];
            list.compile().logits(Block { lanes: &lanes, rows: BLOCK_ROWS }, &mut out);
            for (row, &logit) in out[1].iter().enumerate() {
                let meets = |condition: &Condition| condition.bins.contains(lanes[condition.feature as usize][row]);
                assert_eq!(list.rules.iter().position(|rule| rule.conditions.iter().all(meets)), Some(logit as usize));
            }
        }
    }
}
