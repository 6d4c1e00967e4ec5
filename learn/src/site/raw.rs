//! A site's labelled rows before they are binned: what it says of them, and their counts.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use jam_model::{MAX_CLASSES, Unsound, require};
use jam_table::bins::{Input, TimePart};
use jam_table::{
    Categories, Column, SideColumns, Table, Values, category_key, name_key, nearest_name, other_cases, suspect_columns,
};
use rayon::prelude::*;

use super::{SiteError, Terms, tally};
use crate::agreement::grid::Counter;
use crate::agreement::schema::Schema;
use crate::protocol::{ColumnDescription, Description};

pub struct RawRows {
    pub description: Description,
    /// By [`name_key`]. Only the columns that may be features.
    columns: HashMap<String, Values>,
    /// Positions among the description's classes, and after [`RawRows::count`] among the agreed ones.
    pub labels: Vec<u8>,
    pub side: SideColumns,
    /// How many classes were agreed.
    pub classes: Option<usize>,
    /// The serving model's loss on each row, or none if the site was not sent it.
    pub rival_losses: Vec<f32>,
    counters: Vec<(Input, Option<TimePart>, Counter)>,
}

impl RawRows {
    pub fn new(mut table: Table, Terms { spec, policy, .. }: &Terms) -> Result<Self, SiteError> {
        let label = label_position(&table, &spec.label)?;
        drop_unlabelled(&mut table, label);
        let mut description = Description {
            share: policy.share,
            cohort: policy.cohort,
            min_peers: 0,
            rows: 0,
            classes: Vec::new(),
            columns: Vec::new(),
            notices: Vec::new(),
        };
        let (mut columns, mut labels) = (HashMap::new(), Vec::new());
        if table.rows >= if policy.pools_shares { 1 } else { policy.cohort.max(1) as usize } {
            let keys = |names: &[String]| names.iter().map(|name| name_key(name)).collect::<HashSet<_>>();
            let (ignored, declared) = (keys(&spec.ignore), keys(&policy.categorical));
            for (position, Column { name, values }) in table.columns.iter_mut().enumerate() {
                if position == label {
                    continue;
                }
                if ignored.contains(&name_key(name)) {
                    *values = Values::Empty;
                } else if let Values::Categories(categories) = values
                    && !policy.pools_shares
                    && categories.looks_like_identifier()
                    && !declared.contains(&name_key(name))
                {
                    description.notices.push(format!(
                        "column `{name}` looks like an identifier, so it stays home; the site's owner can declare it --categorical"
                    ));
                    *values = Values::Empty;
                }
            }
            description.notices.extend(suspect_columns(&table, label));
            description.rows = table.rows as u64;
            (description.classes, labels) = classes_of(table.columns.remove(label))?;
            let describe = |column: &Column| match &column.values {
                Values::Categories(text) if policy.pools_shares => tally::describe(
                    &column.name,
                    &text.names,
                    text.counts(),
                    declared.contains(&name_key(&column.name)),
                ),
                _ => describe(column, policy.cohort),
            };
            description.columns = table.columns.iter().map(describe).collect();
            columns.extend(table.columns.into_iter().map(|column| (name_key(&column.name), column.values)));
        }
        Ok(Self {
            description,
            columns,
            labels,
            side: table.side,
            classes: None,
            rival_losses: Vec::new(),
            counters: Vec::new(),
        })
    }

    /// The site's column for an agreed input, or an empty one.
    pub fn column(&self, input: &Input) -> &Values {
        column_for(&self.columns, input)
    }

    pub fn free_column(&mut self, input: &Input) {
        self.columns.remove(&name_key(&input.name));
    }

    /// The rows of each class; for each category column, its filled cells and the rows of each name; and then the
    /// first level of each run of numbers.
    pub fn count(&mut self, schema: &Schema) -> Result<Vec<i64>, Unsound> {
        require(self.classes.is_none() && !schema.classes.is_empty(), "the classes cannot be agreed now")?;
        let keys: Vec<String> = schema.classes.iter().map(|class| category_key(class)).collect();
        let agreed =
            |class: &String| keys.iter().position(|key| *key == category_key(class)).map(|position| position as u8);
        let positions = self.description.classes.iter().map(agreed).collect::<Option<Vec<u8>>>();
        let positions =
            positions.filter(|_| keys.len() <= MAX_CLASSES).ok_or(Unsound("it lacks one of the site's classes"))?;
        let mut sums = vec![0; keys.len()];
        for label in &mut self.labels {
            *label = positions[usize::from(*label)];
            sums[usize::from(*label)] += 1;
        }
        self.classes = Some(keys.len());
        for column in &schema.columns {
            let parts = column.number_parts();
            if parts.is_empty() {
                sums.extend(count_categories(self.column(&column.input), &column.categories));
            }
            self.counters.extend(parts.into_iter().map(|part| (column.input.clone(), part, Counter::default())));
        }
        let count = |(input, part, counter): &mut (_, _, Counter)| {
            counter.count_root(&numbers(column_for(&self.columns, input), *part))
        };
        let roots: Vec<Vec<i64>> = self.counters.par_iter_mut().map(count).collect();
        sums.extend(roots.into_iter().flatten());
        Ok(sums)
    }

    pub fn refine(&mut self, crowded: &[Vec<u32>]) -> Result<Vec<i64>, Unsound> {
        require(crowded.len() == self.counters.len(), "it refines the wrong number of columns")?;
        let count = |((input, part, counter), crowded): (&mut (_, _, Counter), &Vec<u32>)| match crowded.is_empty() {
            true => Some(Vec::new()),
            false => counter.count_children(crowded, &numbers(column_for(&self.columns, input), *part)),
        };
        let counts: Option<Vec<Vec<i64>>> = self.counters.par_iter_mut().zip(crowded).map(count).collect();
        Ok(counts.ok_or(Unsound("it refines a cell that does not exist"))?.concat())
    }
}

fn column_for<'a>(columns: &'a HashMap<String, Values>, input: &Input) -> &'a Values {
    let column = columns.get(&name_key(&input.name));
    column.filter(|values| values.column_type() == Some(input.column_type)).unwrap_or(&Values::Empty)
}

fn numbers(values: &Values, part: Option<TimePart>) -> Cow<'_, [f32]> {
    match (values, part) {
        (Values::Numbers(numbers), None) => numbers.into(),
        (Values::Times(times), Some(part)) => part.of_all(times).into(),
        _ => Vec::new().into(),
    }
}

fn count_categories(values: &Values, names: &[String]) -> Vec<i64> {
    let Values::Categories(categories) = values else { return vec![0; 1 + names.len()] };
    let mut uncounted: HashMap<&String, u64> = categories.names.iter().zip(categories.counts()).collect();
    let filled = uncounted.values().sum();
    let mut named: Vec<u64> = names.iter().map(|name| uncounted.remove(name).unwrap_or(0)).collect();
    for (name, count) in names.iter().zip(&mut named) {
        *count += other_cases(name).iter().filter_map(|spelling| uncounted.remove(spelling)).sum::<u64>();
    }
    std::iter::once(filled).chain(named).map(|count| count as i64).collect()
}

fn label_position(table: &Table, label: &str) -> Result<usize, SiteError> {
    table.position(label).ok_or_else(|| {
        let nearest = nearest_name(label, table.columns.iter().map(|column| column.name.as_str()));
        let hint = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        SiteError(format!("it has no column `{label}`{hint}"))
    })
}

fn drop_unlabelled(table: &mut Table, label: usize) {
    let labelled: Vec<u32> = match &table.columns[label].values {
        Values::Categories(Categories { codes, .. }) if codes.contains(&Categories::MISSING) => {
            (0..).zip(codes).filter(|(_, code)| **code != Categories::MISSING).map(|(row, _)| row).collect()
        }
        Values::Empty => Vec::new(),
        _ => return,
    };
    (table.rows, table.side) = (labelled.len(), table.side.select(&labelled));
    table.columns.iter_mut().for_each(|column| column.values = column.values.select(&labelled));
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
    if spellings.len() > MAX_CLASSES || categories.looks_like_identifier() {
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

fn describe(Column { name, values }: &Column, cohort: u32) -> ColumnDescription {
    let mut categories = Vec::new();
    if let Values::Categories(all) = values {
        let common = all.names.iter().zip(all.counts()).filter(|&(_, rows)| rows >= cohort.max(1).into());
        categories.extend(common.map(|(name, _)| name.clone()));
        // Their order in the table would tell which came first.
        categories.sort();
    }
    ColumnDescription { name: name.clone(), column_type: values.column_type(), categories, tally: None }
}
