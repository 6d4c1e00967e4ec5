//! Which of a site's rows a job uses, by their times, weights and classes.

use std::collections::{BTreeMap, HashMap};

use jam_learn::agreement::octaves;
use jam_learn::agreement::timeline::Ruler;
use jam_learn::fixed::to_wide;
use jam_learn::hash::{mix, salt};
use jam_learn::holdout::{Slice, TimeCut};
use jam_model::{Unsound, require};
use jam_table::bins::Input;
use jam_table::{ColumnType, Period, SideColumns, SideNames, Table, Values, category_key, name_key};

use super::binning::row_keys;
use super::periods::TimeRuns;
use super::raw::{RawRows, position_of};
use super::{OUT_OF_TURN, SiteError, Terms};
use crate::protocol::{Answer, Description, Step};
use crate::{RowSpec, SumKind};

pub fn answer(raw: &mut RawRows, step: &Step, terms: &Terms) -> Result<Answer, Unsound> {
    Ok(match step {
        Step::CountTimes { column, ruler, with_unlabelled } => {
            Answer::sums(raw.count_times(column, *ruler, *with_unlabelled)?)
        }
        Step::Narrow { column, period } => Answer::Description(raw.narrow(column, *period, terms)?),
        Step::CountWeights(classes) => Answer::sums(raw.count_weights(classes)?),
        Step::Weigh(classes) => Answer::sums(raw.weigh(classes)?),
        Step::Thin { class, share, inputs } => Answer::Description(raw.thin(class, *share, inputs, terms)?),
        Step::CountSlices(cut) => Answer::sums(raw.count_slices(*cut)?),
        _ => return Err(OUT_OF_TURN),
    })
}

/// What a site remembers of its rows' times, beside the times themselves.
#[derive(Default)]
pub struct Dates {
    /// By the [`name_key`] of their column. They show how new the data is, though they are not used.
    unlabelled: BTreeMap<String, Vec<f64>>,
    /// `None` until the job has said which column dates the rows.
    runs: Option<TimeRuns>,
}

impl Dates {
    pub fn unlabelled(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.unlabelled.values()
    }

    pub fn of_unlabelled(table: &Table, is_labelled: impl Fn(usize) -> bool, spec: &RowSpec) -> Self {
        let columns = table.columns.iter().filter_map(|column| match &column.values {
            Values::Times(times) => Some((&column.name, times)),
            _ => None,
        });
        let unlabelled =
            |times: &[f64]| (0..times.len()).filter(|&row| !is_labelled(row)).map(|row| times[row]).collect();
        let columns = columns.chain(spec.side.time.as_ref().map(|name| (name, &table.side.times)));
        let columns = columns.filter(|_| spec.label_delay > 0);
        Self { unlabelled: columns.map(|(name, times)| (name_key(name), unlabelled(times))).collect(), runs: None }
    }
}

/// Gives the table every side column that the job names, and leaves the dates of `--time` as the only one of them
/// that is a feature too. Returns notices of those that it lacks.
pub fn settle_side_columns(table: &mut Table, terms: &Terms) -> Result<Vec<String>, SiteError> {
    let (spec, owners_group) = (&terms.spec.rows, terms.policy.group.as_ref());
    for name in spec.side.set_apart().chain(owners_group) {
        if let Some(position) = table.position(name) {
            table.columns[position].values = Values::Empty;
        }
    }
    if let Some(time) = &spec.side.time {
        let position = position_of(table, time)?;
        if table.side.has_dates && table.side.times.iter().any(|time| time.is_finite()) {
            table.columns[position].values = Values::Times(table.side.times.clone());
        }
    }
    let SideColumns { times, groups, weights, amounts, .. } = &table.side;
    let unread = |name: &Option<String>, length: usize| name.clone().filter(|_| length == 0);
    let names = &spec.side;
    let unread = SideNames {
        time: unread(&names.time, times.len()),
        group: unread(&names.group, groups.len()),
        weight: unread(&names.weight, weights.len()),
        amount: unread(&names.amount, amounts.len()),
    };
    table.side.append(SideColumns::absent(&unread, table.rows));
    let notice = |(flag, name): (&str, &String)| {
        let outcome = match flag {
            "--group" => "each row is a group of its own",
            "--weight" => "each row weighs 1",
            _ => "its rows have no amounts",
        };
        format!("column `{name}` of {flag} is absent, so {outcome}")
    };
    let is_overridden = |flag: &str| flag == "--group" && owners_group.is_some();
    let absent = spec.side.flagged().filter(|(flag, name)| table.position(name).is_none() && !is_overridden(flag));
    let other_group =
        names.group.as_ref().filter(|name| owners_group.is_some_and(|own| name_key(own) != name_key(name)));
    let overridden =
        other_group.map(|name| format!("its owner's --group tells its people apart, in place of `{name}`"));
    Ok(absent.map(notice).chain(overridden).collect())
}

impl RawRows {
    fn times(&self, column: &str) -> &[f64] {
        match self.column(&Input { name: column.to_owned(), column_type: ColumnType::Time }) {
            _ if !self.side.times.is_empty() => &self.side.times,
            Values::Times(times) => times,
            _ => &[],
        }
    }

    fn count_times(&self, column: &str, ruler: Ruler, with_unlabelled: bool) -> Result<Vec<i64>, Unsound> {
        let unlabelled = self.dates.unlabelled.get(&name_key(column)).filter(|_| with_unlabelled);
        ruler.count(self.times(column).iter().chain(unlabelled.into_iter().flatten()))
    }

    fn narrow(&mut self, column: &str, period: Period, terms: &Terms) -> Result<Description, Unsound> {
        require(self.classes.is_none(), OUT_OF_TURN.0)?;
        self.description.notices.clear();
        if self.side.times.is_empty() {
            self.side.times = self.times(column).to_vec();
            self.side.times.resize(self.labels.len(), f64::NAN);
            self.side.has_dates = true;
        }
        let policy = &terms.policy;
        let is_first = self.dates.runs.is_none();
        let runs = self.dates.runs.get_or_insert_with(|| match policy.sums {
            SumKind::Guarded => TimeRuns::new(&self.side.times, policy.cohort as usize),
            SumKind::Exact => TimeRuns::default(),
        });
        let within = runs.within(period);
        if is_first && within != period {
            let notice = "a few more rows are left out at the ends of the period, so that it singles out no fewer than";
            self.description.notices.push(format!("{notice} its --cohort"));
        }
        self.retain(|raw, row| within.contains(raw.side.times[row]), terms);
        Ok(self.description.clone())
    }

    /// Each row's position among the agreed `classes`, and its weight.
    fn weights(&self, classes: &[String]) -> Result<impl Iterator<Item = (usize, f64)> + Clone, Unsound> {
        let positions = self.class_positions(classes)?;
        let weight = |row: usize| self.side.weights.get(row).copied().unwrap_or(1.0);
        Ok(self.labels.iter().enumerate().map(move |(row, &label)| (positions[usize::from(label)].into(), weight(row))))
    }

    fn count_weights(&self, classes: &[String]) -> Result<Vec<i64>, Unsound> {
        let weights = self.weights(classes)?;
        let of_class = |class| octaves::count(weights.clone().filter(|row| row.0 == class).map(|row| row.1));
        Ok((0..classes.len()).flat_map(of_class).collect())
    }

    /// Each class's rows, and its weight in two words.
    fn weigh(&self, classes: &[(String, Option<f64>)]) -> Result<Vec<i64>, Unsound> {
        let (names, limits): (Vec<String>, Vec<Option<f64>>) = classes.iter().cloned().unzip();
        let mut totals = vec![(0, 0.0); classes.len()];
        for (class, weight) in self.weights(&names)? {
            totals[class].0 += 1;
            totals[class].1 += limits[class].map_or(weight, |most| weight.min(most));
        }
        Ok(totals.into_iter().flat_map(|(rows, weight)| std::iter::once(rows).chain(to_wide(weight))).collect())
    }

    /// Keeps `share` of a class's rows, by a hash of their `inputs`, and weights those up.
    fn thin(&mut self, class: &str, share: f64, inputs: &[Input], terms: &Terms) -> Result<Description, Unsound> {
        require(self.classes.is_none() && terms.spec.rows.sample_negatives == Some(share), OUT_OF_TURN.0)?;
        self.description.notices.clear();
        let class = self.description.classes.iter().position(|own| category_key(own) == category_key(class));
        let is_thinned = |label: u8| class == Some(label.into());
        self.side.weights.resize(self.labels.len(), 1.0);
        let rows = self.side.weights.iter_mut().zip(&self.labels);
        rows.filter(|(_, label)| is_thinned(**label)).for_each(|(weight, _)| *weight /= share);
        let (keys, salt) = (row_keys(self, inputs, false, terms), salt(terms.spec.seed, "negatives"));
        let is_drawn = |row: usize| f64::from(mix(keys[row] ^ salt)) < share * 2f64.powi(32);
        self.retain(|raw, row| !is_thinned(raw.labels[row]) || is_drawn(row), terms);
        Ok(self.description.clone())
    }

    pub(super) fn slices(&self, cut: TimeCut) -> Vec<Slice> {
        let (SideColumns { times, groups, .. }, delay) = (&self.side, cut.cut_off - cut.gap_from);
        let mut caught_at = HashMap::new();
        for ((&group, &time), &label) in groups.iter().zip(times).zip(&self.labels) {
            if Some(label) == cut.caught_class && group != SideColumns::NO_GROUP {
                caught_at.entry(group).and_modify(|first: &mut f64| *first = first.min(time)).or_insert(time);
            }
        }
        let is_caught = |row: usize| {
            let known_before = if delay > 0.0 { times[row] - delay } else { cut.cut_off };
            groups.get(row).and_then(|group| caught_at.get(group)).is_some_and(|&first| first < known_before)
        };
        // The period moves the cut, so that may part no run either.
        let widen =
            |runs: &TimeRuns| TimeCut { gap_from: runs.until(cut.gap_from), cut_off: runs.since(cut.cut_off), ..cut };
        let widened = self.dates.runs.as_ref().map_or(cut, widen);
        let slice = |(row, &time): (usize, &f64)| match widened.slice_of(time) {
            Slice::HeldOut if is_caught(row) => Slice::Gap,
            slice => slice,
        };
        times.iter().enumerate().map(slice).collect()
    }

    /// For each [`Slice`] in turn, the rows of each class.
    fn count_slices(&self, cut: TimeCut) -> Result<Vec<i64>, Unsound> {
        let classes = self.classes.ok_or(OUT_OF_TURN)?;
        let mut counts = vec![0; 3 * classes];
        for (slice, &label) in self.slices(cut).into_iter().zip(&self.labels) {
            counts[slice as usize * classes + usize::from(label)] += 1;
        }
        Ok(counts)
    }
}

#[cfg(test)]
mod tests {
    use jam_table::Column;

    use super::*;
    use crate::{JobSpec, Policy};

    /// The numbers of held-out rows that any cut-off can give, at a site with a row a second.
    fn sizes_held_out(sums: SumKind) -> Vec<usize> {
        let mut spec = JobSpec { label: "fraud".into(), ..JobSpec::default() };
        spec.rows.side.time = Some("when".into());
        let terms = Terms { name: "north".into(), spec, policy: Policy { sums, ..Policy::default() } };
        let labels = Values::Categories((0..20).map(|row| Some(["no", "yes"][row % 2])).collect());
        let columns =
            [("when", Values::Empty), ("fraud", labels)].map(|(name, values)| Column { name: name.into(), values });
        let side = SideColumns { times: (0..20).map(f64::from).collect(), ..SideColumns::default() };
        let mut raw =
            RawRows::new(Table { rows: 20, columns: columns.into(), side, ..Table::default() }, &terms).unwrap();
        raw.narrow("when", Period::default(), &terms).unwrap();
        let held_out = |cut_off: f64| {
            let slices = raw.slices(TimeCut { gap_from: cut_off, cut_off, caught_class: None });
            slices.into_iter().filter(|&slice| slice == Slice::HeldOut).count()
        };
        let mut sizes: Vec<usize> = (0..=20).rev().map(f64::from).map(held_out).collect();
        sizes.dedup();
        sizes
    }

    #[test]
    fn moving_the_cut_off_moves_whole_cohorts_at_a_guarded_site() {
        assert_eq!(sizes_held_out(SumKind::Guarded), [0, 5, 10, 15, 20]);
        assert_eq!(sizes_held_out(SumKind::Exact), Vec::from_iter(0..=20));
    }
}
