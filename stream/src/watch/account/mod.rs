//! The chance that an account is in a fraudster's hands, after Hollmén and Tresp (1999).
//!
//! In each slot of time an account is compromised or not, a fraudster is active on it or not, and there is a payment of
//! some size or none. Only the last is seen.

mod tables;

use std::sync::OnceLock;

use jam_learn::Setting;
use serde::{Deserialize, Serialize};
use tables::{CLEAN, QUIET, STATES, Step, Tables};

use super::chain::{Chain, moved, normalise, times};
use super::smooth::THRESHOLD;
use super::{Detector, Method, Recipe, Row, RowFault, Setup, Verdict, WatchError, call};

const SETTINGS: &[Setting] = &[
    Setting { key: "slot", about: "the seconds in a slot of --time (3600)", least: 0.001, most: 1e9, whole: false },
    Setting { key: "rounds", about: "the most rounds of EM (30)", least: 1.0, most: 1000.0, whole: true },
    THRESHOLD,
];

pub const METHOD: Method = Method::of::<Account>(
    "account",
    "the chance that an account is compromised, from its rhythm of payments",
    SETTINGS,
);

/// The shares of normal amounts that lie below each bucket's end.
const BUCKET_ENDS: [f64; 3] = [0.5, 0.9, 0.99];
/// A longer silence tells nothing more.
const MOST_QUIET_SLOTS: f64 = 1000.0;

/// Turns rows into what is seen in each slot.
#[derive(Serialize, Deserialize)]
struct Slots {
    /// Without times, each row is a slot.
    seconds: Option<f64>,
    bucket_ends: Vec<f64>,
}

impl Slots {
    /// How many slots with no payment lie before the row, and what is seen in its own. A further payment in a slot is
    /// a step of its own.
    fn of(&self, row: Row<'_>, last_time: f64) -> (usize, u8) {
        let amount = row.numbers.first().copied().unwrap_or(f64::NAN);
        let bucket = 1 + self.bucket_ends.iter().filter(|&&end| amount > end).count() as u8;
        let Some(seconds) = self.seconds else { return (0, if amount.abs() > 0.0 { bucket } else { QUIET }) };
        let between = (row.time / seconds).floor() - (last_time / seconds).floor() - 1.0;
        (if between > 0.0 { between.min(MOST_QUIET_SLOTS) as usize } else { 0 }, bucket)
    }

    fn steps(&self, series: &[Row<'_>]) -> Vec<Step> {
        let (mut steps, mut last_time, mut last_label) = (Vec::new(), f64::NAN, None);
        for &row in series {
            let (quiet, seen) = self.of(row, last_time);
            // Between rows with the same label, the account was as they say.
            let is_compromised = row.is_fraud.filter(|_| row.is_fraud == last_label);
            steps.extend(std::iter::repeat_n(Step { seen: QUIET, is_compromised }, quiet));
            steps.push(Step { seen, is_compromised: row.is_fraud });
            (last_time, last_label) = (last_time.max(row.time), row.is_fraud);
        }
        steps
    }
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    slots: Slots,
    tables: Tables,
    chain: Chain,
    threshold: f64,
    /// What 1, 2 and more quiet slots after a quiet one do to a belief, so that a silence costs one step.
    #[serde(skip)]
    silences: OnceLock<Vec<[[f64; STATES]; STATES]>>,
}

impl Account {
    fn silences(&self) -> Vec<[[f64; STATES]; STATES]> {
        let one = self.chain.table().map(|row| times(row, self.tables.evidence(QUIET, QUIET)));
        let longer = |shorter: &[[f64; STATES]; STATES]| {
            let mut table = shorter.map(|row| moved(row, &one));
            normalise(table.as_flattened_mut());
            Some(table)
        };
        std::iter::successors(Some(one), longer).take(MOST_QUIET_SLOTS as usize).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Belief {
    chances: [f64; STATES],
    last_seen: u8,
}

impl Detector for Account {
    type State = Belief;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let Recipe { columns, time, .. } = setup.recipe;
        if columns.len() > 1 || (columns.is_empty() && time.is_none()) {
            return call(
                "account reads the times of payments, their amounts or both; pass --time, and --columns AMOUNT",
            );
        } else if time.is_none() && setup.setting("slot").is_some() {
            return call("account.slot has no effect without --time, since each row is then a slot");
        }
        let normal = setup.normal()?;
        let amounts = normal.sound_rows().filter_map(|row| row.numbers.first().copied());
        let mut amounts: Vec<f64> = amounts.filter(|amount| amount.abs() > 0.0).collect();
        amounts.sort_by(f64::total_cmp);
        let end = |share: &f64| amounts.get((share * amounts.len() as f64) as usize).copied();
        let mut bucket_ends: Vec<f64> = BUCKET_ENDS.iter().filter_map(end).collect();
        bucket_ends.dedup();
        let slots = Slots { seconds: time.as_ref().map(|_| setup.setting("slot").unwrap_or(3600.0)), bucket_ends };
        setup.hold_out(normal.sound_rows().map(drop).collect(), "rows")?;
        let histories: Vec<Vec<Step>> = normal.series().map(|series| slots.steps(&series)).collect();
        let rounds = setup.setting("rounds").unwrap_or(30.0) as usize;
        let tables = Tables::fit(&histories, slots.bucket_ends.len() + 2, rounds);
        let threshold = setup.setting(THRESHOLD.key).unwrap_or(0.5);
        Ok(Self { slots, chain: tables.chain(), tables, threshold, silences: OnceLock::new() })
    }

    fn details(&self, _: &Recipe) -> Vec<String> {
        vec!["active".into(), "forecast".into()]
    }

    fn start(&self) -> Belief {
        Belief { chances: CLEAN, last_seen: QUIET }
    }

    fn state_bytes(&self) -> usize {
        size_of::<Belief>()
    }

    fn step(
        &self,
        belief: &mut Belief,
        row: Row<'_>,
        last_time: f64,
        details: &mut [f32],
    ) -> Result<Verdict, RowFault> {
        let (quiet, seen) = self.slots.of(row, last_time);
        let table = self.chain.table();
        let see = |belief: &mut Belief, seen: u8| {
            belief.chances = times(moved(belief.chances, &table), self.tables.evidence(belief.last_seen, seen));
            belief.last_seen = seen;
        };
        if quiet > 0 {
            see(belief, QUIET);
        }
        if quiet > 1 {
            belief.chances = moved(belief.chances, &self.silences.get_or_init(|| self.silences())[quiet - 2]);
        }
        see(belief, seen);
        normalise(&mut belief.chances);
        let ([_, _, idle, active], [_, _, next_idle, next_active]) = (belief.chances, moved(belief.chances, &table));
        details.copy_from_slice(&[active as f32, (next_idle + next_active) as f32]);
        Ok(Verdict::against(self.threshold, idle + active))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Normal, recipe};
    use super::*;

    #[test]
    fn a_silence_taken_at_once_is_as_its_slots_one_by_one() {
        let payment = |hour: usize| Row { time: 3600.0 * hour as f64, numbers: &[], is_fraud: Some(false) };
        let (mut normal, recipe) = (Normal::default(), Recipe { time: Some("at".into()), ..recipe("account", 0, &[]) });
        (0..60).for_each(|row| normal.push("", payment(row * row / 7)));
        let account = Account::fit(&Setup { recipe: &recipe, normal: Some(&normal), seed: 0 }).unwrap();
        for quiet in [0, 1, 2, 3, 40, 1000] {
            let mut belief = Belief { chances: [0.4, 0.0, 0.1, 0.5], last_seen: 1 };
            let (mut chances, mut before) = (belief.chances, 1);
            for seen in std::iter::repeat_n(QUIET, quiet).chain([1]) {
                let (earlier, evidence) =
                    (chances, account.tables.evidence(std::mem::replace(&mut before, seen), seen));
                account.chain.filter(&earlier, |state| evidence[state], &mut chances);
            }
            account.step(&mut belief, payment(quiet + 1), 0.0, &mut [0.0; 2]).unwrap();
            assert!(chances.iter().zip(belief.chances).all(|(a, b)| (a - b).abs() <= 1e-10 * a), "{quiet}");
        }
    }
}
