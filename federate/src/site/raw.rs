//! A site's labelled rows before they are binned: what it says of them, and their counts.

use std::collections::{BTreeMap, HashMap, HashSet};

use jam_learn::agreement::grid::{Counter, Grid};
use jam_learn::guard::{Cohorts, person_of};
use jam_learn::hash::derive_seed;
use jam_model::{MAX_CLASSES, Unsound, require};
use jam_table::bins::{Input, TimePart};
use jam_table::{
    Categories, Column, Identifiers, Role, SideColumns, Table, Values, Zone, category_key, did_you_mean, is_among,
    name_key, other_cases, suspect_columns,
};
use rayon::prelude::*;

use super::binning::add_cell_hashes;
use super::choice::{Dates, settle_side_columns};
use super::{SiteError, Terms, tally};
use crate::protocol::{ColumnDescription, Description, Schema};
use crate::{Policy, RowSpec, SumKind};

pub struct RawRows {
    pub description: Description,
    /// By [`name_key`]. Only the columns that may be features.
    columns: HashMap<String, Values>,
    zones: BTreeMap<String, Zone>,
    /// Positions among the description's classes, and after [`RawRows::count`] among the agreed ones.
    pub labels: Vec<u8>,
    pub side: SideColumns,
    pub dates: Dates,
    /// How many classes were agreed.
    pub classes: Option<usize>,
    /// The serving model's loss on each row, or none if the site was not sent it.
    pub rival_losses: Vec<f32>,
    counters: Vec<(Input, Option<TimePart>, Counter)>,
}

impl RawRows {
    pub fn new(mut table: Table, terms: &Terms) -> Result<Self, SiteError> {
        let Terms { spec, policy, .. } = terms;
        let label = position_of(&table, &spec.label)?;
        if policy.group.as_ref().is_some_and(|group| name_key(group) == name_key(&spec.label)) {
            return Err(SiteError::new("the label is its owner's --group, whose values never leave"));
        }
        let notices = settle_side_columns(&mut table, terms)?;
        let dates = drop_unlabelled(&mut table, label, &spec.rows);
        let description = Description {
            tag: derive_seed(0, &terms.name),
            sums: policy.sums,
            share: policy.share,
            cohort: policy.cohort,
            min_peers: 0,
            rows: 0,
            classes: Vec::new(),
            columns: Vec::new(),
            notices,
        };
        let mut raw = Self {
            description,
            columns: HashMap::new(),
            zones: std::mem::take(&mut table.zones),
            labels: Vec::new(),
            side: SideColumns::default(),
            dates,
            classes: None,
            rival_losses: Vec::new(),
            counters: Vec::new(),
        };
        if table.rows >= least_rows(policy) {
            raw.description.notices.extend(blank_unused_columns(&mut table, label, terms));
            raw.description.notices.extend(suspect_columns(&table, label));
            (raw.description.classes, raw.labels) = classes_of(table.columns.remove(label))?;
            let names = table.columns.iter().map(|column| column.name.clone()).collect();
            raw.columns.extend(table.columns.into_iter().map(|column| (name_key(&column.name), column.values)));
            raw.side = table.side;
            raw.describe(names, policy);
            if !raw.side.weights.is_empty() {
                raw.retain(|raw, row| raw.side.weights[row] > 0.0, terms);
            }
        }
        Ok(raw)
    }

    /// Changes with any cell that a job can use.
    pub fn digest(&self) -> ring::digest::Digest {
        let mut cells = vec![0u32; self.labels.len()];
        self.columns.iter().for_each(|(key, values)| add_cell_hashes(&mut cells, key, values));
        let SideColumns { times, groups, weights, amounts, .. } = &self.side;
        let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
        digest.update(bytemuck::cast_slice(&cells));
        digest.update(&self.labels);
        digest.update(bytemuck::cast_slice(groups));
        let numbers = [times, weights, amounts].into_iter().chain(self.dates.unlabelled());
        numbers.for_each(|numbers| digest.update(bytemuck::cast_slice(numbers)));
        digest.finish()
    }

    /// Leaves out the other rows, and describes the rest. The classes must not have been agreed.
    pub(super) fn retain(&mut self, keeps: impl Fn(&Self, usize) -> bool, Terms { policy, .. }: &Terms) {
        let mut rows: Vec<u32> = (0..self.labels.len() as u32).filter(|&row| keeps(self, row as usize)).collect();
        if rows.len() == self.labels.len() {
            return;
        } else if rows.len() < least_rows(policy) {
            rows.clear();
            self.description.columns.clear();
        }
        self.columns.values_mut().for_each(|values| values.retain(&rows));
        self.side = self.side.select(&rows);
        (self.description.classes, self.labels) = remaining_classes(&self.description.classes, &self.labels, &rows);
        let names = self.description.columns.drain(..).map(|column| column.name).collect();
        self.describe(names, policy);
    }

    fn describe(&mut self, names: Vec<String>, policy: &Policy) {
        let describe = |name: String| {
            let values = &self.columns[&name_key(&name)];
            match policy.pools_shares.then(|| values.categories()).flatten() {
                Some(text) => tally::describe(&name, &text.names, text.counts(), is_among(&name, &policy.categorical)),
                None => ColumnDescription {
                    zone: self.zones.get(&name_key(&name)).filter(|_| matches!(values, Values::Times(_))).cloned(),
                    ..describe(name, values, &self.side.groups, policy)
                },
            }
        };
        self.description.columns = names.into_iter().map(describe).collect();
        self.description.rows = self.labels.len() as u64;
    }

    /// Where each of the site's classes is among the agreed ones.
    pub(super) fn class_positions(&self, agreed: &[String]) -> Result<Vec<u8>, Unsound> {
        require(self.classes.is_none() && !agreed.is_empty(), "the classes cannot be agreed now")?;
        let keys: Vec<String> = agreed.iter().map(|class| category_key(class)).collect();
        let position =
            |class: &String| keys.iter().position(|key| *key == category_key(class)).map(|position| position as u8);
        let positions = self.description.classes.iter().map(position).collect::<Option<Vec<u8>>>();
        positions.filter(|_| keys.len() <= MAX_CLASSES).ok_or(Unsound("it lacks one of the site's classes"))
    }

    /// The site's column for an agreed input, or an empty one.
    pub fn column(&self, input: &Input) -> &Values {
        column_for(&self.columns, input)
    }

    /// The memory that binning will free.
    pub fn held_bytes(&self) -> usize {
        self.columns.values().map(Values::held_bytes).sum()
    }

    pub fn free_column(&mut self, input: &Input) {
        self.columns.remove(&name_key(&input.name));
    }

    /// The [named counts](Schema::named_counts), and then the first level of each run of numbers.
    pub fn count(&mut self, schema: &Schema, grid: Grid) -> Result<Vec<i64>, Unsound> {
        let (positions, mut sums) = (self.class_positions(&schema.classes)?, vec![0; schema.classes.len()]);
        for label in &mut self.labels {
            *label = positions[usize::from(*label)];
            sums[usize::from(*label)] += 1;
        }
        self.classes = Some(schema.classes.len());
        for column in &schema.columns {
            let parts = column.number_parts().into_iter();
            self.counters.extend(parts.map(|part| (column.input.clone(), part, Counter::default())));
        }
        let count = |(input, part, counter): &mut (_, _, Counter)| {
            counter.count_root(grid, (column_for(&self.columns, input), *part))
        };
        let roots: Vec<Vec<i64>> = self.counters.par_iter_mut().map(count).collect();
        let mut first_run = 0;
        for column in &schema.columns {
            match column.number_parts().len() {
                0 => sums.extend(count_categories(self.column(&column.input), &column.categories)),
                runs => {
                    sums.push(roots[first_run].iter().sum());
                    first_run += runs;
                }
            }
        }
        Ok(std::iter::once(sums).chain(roots).collect::<Vec<_>>().concat())
    }

    /// With a `cohort`, a cell that many rows fill, but fewer people than that, counts as empty. Noise hides one row,
    /// and would not hide one person's postcode on each of their payments.
    pub fn refine(&mut self, crowded: &[Vec<u32>], cohort: Option<u32>) -> Result<Vec<i64>, Unsound> {
        require(crowded.len() == self.counters.len(), "it refines the wrong number of columns")?;
        let (groups, cohort) = (&self.side.groups, cohort.filter(|_| !self.side.groups.is_empty()));
        let count = |((input, part, counter), crowded): (&mut (_, _, Counter), &Vec<u32>)| {
            let numbers = (column_for(&self.columns, input), *part);
            let mut counts = counter.count_children(crowded, numbers)?;
            if let Some(cohort) = cohort.filter(|_| !counts.is_empty()) {
                let mut people = Cohorts::new(counts.len(), cohort);
                counter.for_each_row(numbers, |row, cell| people.add(cell, person_of(groups, row)));
                let few = counts
                    .iter_mut()
                    .enumerate()
                    .filter(|(cell, rows)| **rows >= cohort.into() && !people.is_full(*cell));
                few.for_each(|(_, rows)| *rows = 0);
            }
            Some(counts)
        };
        let counts: Option<Vec<Vec<i64>>> = self.counters.par_iter_mut().zip(crowded).map(count).collect();
        Ok(counts.ok_or(Unsound("it refines a cell that does not exist"))?.concat())
    }
}

fn column_for<'a>(columns: &'a HashMap<String, Values>, input: &Input) -> &'a Values {
    let column = columns.get(&name_key(&input.name));
    column.filter(|values| values.column_type() == Some(input.column_type)).unwrap_or(&Values::Empty)
}

fn count_categories(values: &Values, names: &[String]) -> Vec<i64> {
    let Some(categories) = values.categories() else { return vec![0; 1 + names.len()] };
    let mut uncounted: HashMap<&String, u64> = categories.names.iter().zip(categories.counts()).collect();
    let filled = uncounted.values().sum();
    let mut named: Vec<u64> = names.iter().map(|name| uncounted.remove(name).unwrap_or(0)).collect();
    for (name, count) in names.iter().zip(&mut named) {
        *count += other_cases(name).iter().filter_map(|spelling| uncounted.remove(spelling)).sum::<u64>();
    }
    std::iter::once(filled).chain(named).map(|count| count as i64).collect()
}

pub(super) fn position_of(table: &Table, wanted: &str) -> Result<usize, SiteError> {
    table.position(wanted).ok_or_else(|| {
        let hint = did_you_mean(wanted, table.columns.iter().map(|column| column.name.as_str())).unwrap_or_default();
        SiteError(format!("it has no column `{wanted}`{hint}"))
    })
}

fn least_rows(policy: &Policy) -> usize {
    if policy.pools_shares { 1 } else { policy.cohort.max(1) as usize }
}

/// Empties the ignored columns and those that are no features, and returns notices of the latter.
fn blank_unused_columns(table: &mut Table, label: usize, Terms { spec, policy, .. }: &Terms) -> Vec<String> {
    let (ignored, rows) = (spec.ignore.iter().map(|name| name_key(name)).collect::<HashSet<_>>(), table.rows);
    let blank = |(_, Column { name, values }): (usize, &mut Column)| {
        if ignored.contains(&name_key(name)) {
            *values = Values::Empty;
        }
        let stays_home = |sign: String| {
            format!(
                "column `{name}` looks like an identifier, as {sign}, so it stays home; the site's owner can declare it --categorical"
            )
        };
        let notice = match (Role::of(name, values, rows, policy.declared()), values.categories()) {
            (_, Some(_)) if is_among(name, &policy.categorical) => None,
            // The coordinator judges the text of one owner's shares together.
            (_, Some(_)) if policy.pools_shares => None,
            (Role::Identifier(sign), _) => Some(stays_home(sign.to_string())),
            (_, Some(text)) => why_guarded(&text).filter(|_| policy.sums == SumKind::Guarded).map(stays_home),
            (role, None) => role.why_left_out(name, true),
        }?;
        *values = Values::Empty;
        Some(notice)
    };
    table.columns.par_iter_mut().enumerate().filter(|(position, _)| *position != label).filter_map(blank).collect()
}

/// Why a column's texts may be people's names or accounts.
fn why_guarded(text: &Categories) -> Option<String> {
    let names = || text.names.iter().zip(text.counts()).filter(|(_, rows)| *rows > 0).map(|(name, _)| name);
    if names().count() > Policy::MOST_GUARDED_NAMES {
        return Some(format!("it has over {} values", Policy::MOST_GUARDED_NAMES));
    }
    let is_long_number = |name: &String| name.len() >= 8 && name.bytes().all(|byte| byte.is_ascii_digit());
    names().all(is_long_number).then(|| "it holds codes of 8 digits or more".into())
}

fn drop_unlabelled(table: &mut Table, label: usize, spec: &RowSpec) -> Dates {
    let codes: &[u32] = match &table.columns[label].values {
        Values::Categories(Categories { codes, .. }) if codes.contains(&Categories::MISSING) => codes,
        Values::Empty => &[],
        _ => return Dates::default(),
    };
    let is_labelled = |row: usize| codes.get(row).is_some_and(|&code| code != Categories::MISSING);
    let dates = Dates::of_unlabelled(table, is_labelled, spec);
    let labelled: Vec<u32> = (0..table.rows as u32).filter(|&row| is_labelled(row as usize)).collect();
    (table.rows, table.side) = (labelled.len(), table.side.select(&labelled));
    table.columns.iter_mut().for_each(|column| column.values.retain(&labelled));
    dates
}

/// The classes that `rows` still have, and the position of each row's among them.
fn remaining_classes(classes: &[String], labels: &[u8], rows: &[u32]) -> (Vec<String>, Vec<u8>) {
    let labels = || rows.iter().map(|&row| usize::from(labels[row as usize]));
    let mut remains = vec![false; classes.len()];
    labels().for_each(|label| remains[label] = true);
    let positions: Vec<u8> =
        (0..classes.len()).map(|class| remains[..class].iter().map(|&is| u8::from(is)).sum()).collect();
    let classes = classes.iter().zip(remains).filter(|(_, remains)| *remains).map(|(class, _)| class.clone());
    (classes.collect(), labels().map(|label| positions[label]).collect())
}

/// The classes, each in its commonest spelling, and each row's position among them.
fn classes_of(Column { name, values }: Column) -> Result<(Vec<String>, Vec<u8>), SiteError> {
    let Values::Categories(categories) = values else {
        return Err(SiteError(format!("the label `{name}` was not read as categories")));
    };
    let mut spellings: Vec<(u64, &String)> = categories.counts().into_iter().zip(&categories.names).collect();
    spellings.sort_by_key(|&(rows, spelling)| (std::cmp::Reverse(rows), spelling));
    let mut seen = HashSet::new();
    spellings.retain(|&(rows, spelling)| rows > 0 && seen.insert(category_key(spelling)));
    // Class names leave the site whatever their counts, so an identifier must not pass for the label.
    let identifiers = categories.identifiers();
    if let Some(sign) = identifiers.filter(|&sign| sign != Identifiers::ManyValues) {
        return Err(SiteError(format!("the label `{name}` looks like an identifier, as {sign}; choose another")));
    } else if spellings.len() > MAX_CLASSES || identifiers.is_some() {
        let problem = format!("has {} different values, too many for classes", spellings.len());
        return Err(SiteError(format!(
            "the label `{name}` {problem}; a label has at most {MAX_CLASSES}, which repeat"
        )));
    }
    let mut classes: Vec<String> = spellings.into_iter().map(|(_, spelling)| spelling.clone()).collect();
    classes.sort();
    let positions: HashMap<String, u8> = classes.iter().map(|class| category_key(class)).zip(0..=255).collect();
    let labels = categories.map(0, |spelling| positions.get(&category_key(spelling)).copied().unwrap_or(0));
    Ok((classes, labels))
}

fn describe(name: String, values: &Values, groups: &[u64], policy: &Policy) -> ColumnDescription {
    let mut categories = Vec::new();
    if let Some(all) = values.categories() {
        let mut people = Cohorts::new(all.names.len(), policy.cohort);
        let filled = all.codes.iter().enumerate().filter(|(_, code)| **code != Categories::MISSING);
        filled.for_each(|(row, &code)| people.add(code as usize, person_of(groups, row)));
        let is_declared = is_among(&name, &policy.categorical);
        let may_leave = |&(code, text): &(usize, &String)| {
            people.is_full(code) && (is_declared || Identifiers::of_text(text).is_none())
        };
        categories.extend(all.names.iter().enumerate().filter(may_leave).map(|(_, text)| text.clone()));
        // Their order in the table would tell which came first.
        categories.sort();
    }
    ColumnDescription { name, column_type: values.column_type(), categories, tally: None, zone: None }
}
