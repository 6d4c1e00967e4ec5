//! Which rows a job uses, how much each counts, and how some are held out.

use jam_table::{Period, SideNames, name_key};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowSpec {
    pub side: SideNames,
    pub period: Period,
    /// The seconds from a row's time until its label is known.
    pub label_delay: u64,
    /// Hold rows out at random, though a column dates them.
    pub no_time: bool,
    /// The share of the commonest class's rows to keep.
    pub sample_negatives: Option<f64>,
    /// The column by which the rows were divided among the sites, and in which they are bound to differ.
    pub site_column: Option<String>,
}

impl RowSpec {
    /// The first flag that makes no sense unless a column dates the rows.
    pub(crate) fn flag_needing_time(&self) -> Option<&'static str> {
        let flags = [
            ("--time", self.side.time.is_some()),
            ("--label-delay", self.label_delay > 0),
            ("--since", self.period.since.is_some()),
            ("--until", self.period.until.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub(crate) fn check(&self, label: &str) -> Result<(), String> {
        if let Some((flag, _)) = self.side.flagged().find(|(_, name)| name_key(name) == name_key(label)) {
            return Err(format!("{flag} names the label; give it another column"));
        }
        if let Some(flag) = self.flag_needing_time().filter(|_| self.no_time) {
            return Err(format!("{flag} and --no-time contradict each other; drop one"));
        }
        if self.period.since.zip(self.period.until).is_some_and(|(since, until)| since >= until) {
            return Err("--since must come before --until, which is the first moment left out".into());
        }
        if self.sample_negatives.is_some_and(|share| !(1e-6..=1.0).contains(&share)) {
            return Err("--sample-negatives must be a share from 0.000001 to 1, such as 0.1".into());
        }
        Ok(())
    }
}
