//! Judges the shares of one data set together, so that its classes, column types and categories do not depend on how
//! it was divided. Each description gives up its categories as it arrives, so they are held once.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jam_federate::protocol::Description;
use jam_proto::federation::Malformed;
use jam_table::{ColumnType, Identifiers, category_key, name_key, printable};

#[derive(Default)]
pub struct Pool<'a> {
    /// By position.
    descriptions: BTreeMap<usize, Description>,
    /// By [`name_key`].
    columns: BTreeMap<String, Pooled<'a>>,
    notices: Vec<String>,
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
        self.has_too_many || (!self.is_declared && Identifiers::among(self.rows.keys(), filled).is_some())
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

    /// The keys of the columns that are identifiers. Those of `disputes` have since been read again, as text.
    pub fn judge(&mut self, disputes: &[Dispute]) -> Result<HashSet<String>, String> {
        let mut identifiers = HashSet::new();
        for (key, pooled) in self.columns.iter().filter(|(_, pooled)| pooled.is_identifier()) {
            identifiers.insert(key.clone());
            self.notices.extend(pooled.types.values().next().map(|(_, column, _)| {
                let remedy = "the shards can declare it --categorical";
                format!("column `{}` looks like an identifier, so it is left out; {remedy}", printable(column))
            }));
        }
        for Dispute { column, problem } in disputes {
            // Leaving it out could lose a column of amounts over a few words.
            if identifiers.contains(&name_key(column)) {
                let remedy = "fix the data, blank its words with --missing TEXT, or --ignore it";
                return Err(format!("{problem}, with too many values for categories; {remedy}"));
            }
            self.notices.push(format!("{problem}, so all shards read it as categories"));
        }
        Ok(identifiers)
    }

    /// The descriptions, in order. The first shard that lists a column gives the categories of all.
    pub fn settle(mut self, identifiers: &HashSet<String>) -> Vec<Description> {
        self.columns.retain(|key, _| !identifiers.contains(key));
        let mut descriptions: Vec<Description> = self.descriptions.into_values().collect();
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
            description.notices.append(&mut self.notices);
            for column in &mut description.columns {
                let pooled = self.columns.get_mut(&name_key(&column.name));
                column.column_type = pooled.as_ref().and_then(|pooled| Some(pooled.types.values().next()?.2));
                let rows = pooled.map(|pooled| std::mem::take(&mut pooled.rows)).unwrap_or_default();
                column.categories.extend(rows.into_iter().filter(|(_, rows)| *rows >= cohort).map(|(name, _)| name));
            }
        }
        descriptions
    }
}
