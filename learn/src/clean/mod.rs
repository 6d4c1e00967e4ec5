//! Finds rows whose label is probably wrong, after Brodley and Friedl (1996): a tree, the nearest neighbour and a linear
//! machine each judge every row without having learned from it.

mod judges;
mod site;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
pub use site::{clean_shard, notices};

use crate::settings::parse_choice;
use crate::{Examples, SpecError};

/// A class is rare if the largest has this many times its rows.
const RARE_ODDS: u64 = 10;
/// No class is left with fewer rows than this, unless it had fewer.
const LEAST_KEPT: u64 = 5;

/// How many of the three judges must find against a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    /// All of them.
    Consensus,
    /// Two.
    Majority,
}

impl Filter {
    const NAMES: [(&str, Self); 2] = [("consensus", Self::Consensus), ("majority", Self::Majority)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    fn least_objections(self) -> u8 {
        if self == Self::Consensus { 3 } else { 2 }
    }
}

impl FromStr for Filter {
    type Err = SpecError;

    fn from_str(name: &str) -> Result<Self, SpecError> {
        parse_choice("filter", name, &Self::NAMES)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassCounts {
    pub rows: u64,
    /// By the filter.
    pub flagged: u64,
    pub removed: u64,
    /// Whether it was left whole for being rare.
    pub is_spared: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cleaning {
    pub filter: Filter,
    /// Whether a rare class is left whole when over a fifth of it looks mislabelled, as real fraud does.
    pub spares_rare_classes: bool,
    pub seed: u64,
}

impl Cleaning {
    /// Whether each row is to go, and the counts of each class. No class loses more than half its rows.
    pub fn removals(self, examples: &Examples<'_>) -> (Vec<bool>, Vec<ClassCounts>) {
        let mut counts = vec![ClassCounts::default(); examples.shape.classes];
        examples.labels.iter().for_each(|&label| counts[usize::from(label)].rows += 1);
        let largest = counts.iter().map(|class| class.rows).max().unwrap_or(0);
        let class_of = |row: usize| usize::from(examples.labels[row]);

        let verdicts = judges::verdicts(examples, self.seed);
        let is_flagged = |&row: &usize| verdicts[row].objections >= self.filter.least_objections();
        let mut flagged: Vec<usize> = (0..verdicts.len()).filter(is_flagged).collect();
        flagged.iter().for_each(|&row| counts[class_of(row)].flagged += 1);
        // Where a class cannot lose them all, the least believable go.
        flagged.sort_by(|&a, &b| {
            let (a, b) = (verdicts[a], verdicts[b]);
            b.objections.cmp(&a.objections).then(a.evidence.total_cmp(&b.evidence))
        });
        let mut goes = vec![false; verdicts.len()];
        for row in flagged {
            let class = &mut counts[class_of(row)];
            class.is_spared =
                self.spares_rare_classes && class.rows * RARE_ODDS < largest && class.flagged * 5 > class.rows;
            goes[row] = !class.is_spared && class.removed < (class.rows / 2).min(class.rows.saturating_sub(LEAST_KEPT));
            class.removed += u64::from(goes[row]);
        }
        (goes, counts)
    }
}
