//! Judges the shares of one data set together, so that its classes, column types and categories do not depend on how
//! it was divided. Each description gives up its categories as it arrives, so they are held once.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jam_learn::protocol::Description;
use jam_proto::federation::Malformed;
use jam_table::{Categories, ColumnType, category_key, name_key, printable};

#[derive(Default)]
pub struct Pool<'a> {
    /// By position.
    descriptions: BTreeMap<usize, Description>,
    /// By [`name_key`].
    columns: BTreeMap<String, Pooled<'a>>,
}

#[derive(Default)]
struct Pooled<'a> {
    /// The position of each shard that gives it a type, with that shard's name, the column's name there, and the type.
    types: BTreeMap<usize, (&'a str, String, ColumnType)>,
    rows: BTreeMap<String, u64>,
    is_declared: bool,
    has_too_many: bool,
}

/// A column that two shards took for different types. As text it fits both.
pub struct Dispute {
    pub column: String,
    problem: String,
}

impl Pooled<'_> {
    fn is_identifier(&self) -> bool {
        let filled = || self.rows.values().fold(0, |sum: u64, &rows| sum.saturating_add(rows)) as usize;
        self.has_too_many || (!self.is_declared && Categories::are_identifiers(self.rows.len(), filled))
    }
}

impl<'a> Pool<'a> {
    pub fn add(&mut self, shard: &'a str, position: usize, mut description: Description) -> Result<(), Malformed> {
        for column in &mut description.columns {
            let pooled = self.columns.entry(name_key(&column.name)).or_default();
            if let Some(tally) = column.tally.take() {
                if tally.rows.len() != column.categories.len() {
                    return Err(Malformed("its counts do not match its categories"));
                }
                for (name, rows) in std::mem::take(&mut column.categories).into_iter().zip(tally.rows) {
                    let total = pooled.rows.entry(name).or_default();
                    *total = total.saturating_add(rows);
                }
                pooled.is_declared |= tally.is_declared;
                pooled.has_too_many |= column.column_type.replace(ColumnType::Category).is_none();
            }
            pooled.types.extend(column.column_type.map(|kind| (position, (shard, column.name.clone(), kind))));
        }
        self.descriptions.insert(position, description);
        Ok(())
    }

    pub fn disputes(&self) -> Vec<Dispute> {
        let dispute = |pooled: &Pooled<'_>| {
            let (first, column, first_type) = pooled.types.values().next()?;
            let (other, _, other_type) = pooled.types.values().find(|(_, _, kind)| kind != first_type)?;
            let problem =
                format!("column `{}` is a {first_type} at {first} but a {other_type} at {other}", printable(column));
            Some(Dispute { column: column.clone(), problem })
        };
        self.columns.values().filter_map(dispute).collect()
    }

    /// The descriptions, in order. The columns of `disputes` have since been read again, as text.
    pub fn settle(mut self, disputes: &[Dispute]) -> Result<Vec<Description>, String> {
        let mut notices = Vec::new();
        for Dispute { column, problem } in disputes {
            // Dropping it could lose a column of amounts over a few words.
            if self.columns.get(&name_key(column)).is_some_and(Pooled::is_identifier) {
                return Err(format!(
                    "{problem}, with too many values for categories; \
                     fix the data, blank its words with --missing TEXT, or --ignore it"
                ));
            }
            notices.push(format!("{problem}, so all shards read it as categories"));
        }
        let mut descriptions: Vec<Description> = std::mem::take(&mut self.descriptions).into_values().collect();
        let cohort = u64::from(descriptions.iter().map(|description| description.cohort).max().unwrap_or(1));
        if descriptions.iter().map(|description| description.rows).sum::<u64>() < cohort {
            descriptions.iter_mut().for_each(|description| description.rows = 0);
        }
        let spellings: BTreeSet<&String> = descriptions.iter().flat_map(|description| &description.classes).collect();
        let mut seen = HashSet::new();
        let classes: Vec<String> =
            spellings.into_iter().filter(|class| seen.insert(category_key(class))).cloned().collect();
        for description in descriptions.iter_mut().filter(|description| description.rows > 0) {
            description.classes.clone_from(&classes);
            description.notices.append(&mut notices);
            for column in &mut description.columns {
                // The first shard that lists a column speaks for all.
                let Some(pooled) = self.columns.remove(&name_key(&column.name)) else {
                    column.column_type = None;
                    continue;
                };
                column.column_type =
                    pooled.types.values().next().map(|(_, _, kind)| *kind).filter(|_| !pooled.is_identifier());
                if pooled.is_identifier() {
                    description.notices.push(format!(
                        "column `{}` looks like an identifier, so it is left out; \
                         the shards can declare it --categorical",
                        printable(&column.name)
                    ));
                } else {
                    column
                        .categories
                        .extend(pooled.rows.into_iter().filter(|(_, rows)| *rows >= cohort).map(|(name, _)| name));
                }
            }
        }
        Ok(descriptions)
    }
}
