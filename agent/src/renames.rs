//! A site's own spellings of columns and classes, turned into those that the federation uses.

use std::collections::HashSet;

use jam_table::{Categories, Table, Values, category_key, name_key, parse_category, printable};
use serde::{Deserialize, Serialize};

use crate::Refusal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    /// As the data names it.
    pub column: String,
    /// If set, this value of the column is renamed, and not the column.
    pub category: Option<String>,
    pub to: String,
}

impl Rename {
    /// From `COLUMN=NEW` or `COLUMN:CLASS=NEW`. The data's `names` settle where a colon belongs.
    pub fn parse(text: &str, names: &[String]) -> Result<Self, String> {
        let advice = "write COLUMN=NEW or COLUMN:CLASS=NEW, with the column as the data names it";
        let (from, to) = text.rsplit_once('=').filter(|(_, to)| !to.trim().is_empty()).ok_or(advice)?;
        let splits = from.match_indices(':').map(|(at, _)| (&from[..at], Some(from[at + 1..].trim().to_owned())));
        let rename = |(column, category): (&str, Option<String>)| {
            let column = names.iter().find(|name| name_key(name) == name_key(column))?.clone();
            Some(Self { column, category, to: to.trim().to_owned() })
        };
        let found = std::iter::once((from, None)).chain(splits).find_map(rename);
        found.ok_or_else(|| format!("the data has no column `{}`; {advice}", printable(from)))
    }

    /// For the owner alone, since it quotes a value.
    pub(crate) fn idle_warning(&self) -> String {
        printable(&format!("--rename {self} changes nothing, as column `{}` has no such value", self.column))
    }
}

impl std::fmt::Display for Rename {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let category = self.category.as_ref().map(|category| format!(":{category}")).unwrap_or_default();
        write!(formatter, "{}{category}={}", self.column, self.to)
    }
}

#[derive(Clone, Copy)]
pub struct Renames<'a>(pub &'a [Rename]);

impl Renames<'_> {
    fn of_columns(&self) -> impl Iterator<Item = &Rename> {
        self.0.iter().filter(|rename| rename.category.is_none())
    }

    /// The data's name for a column.
    pub fn original(self, name: &str) -> String {
        let rename = self.of_columns().find(|rename| name_key(&rename.to) == name_key(name));
        rename.map_or(name, |rename| &rename.column).to_owned()
    }

    /// The federation's name for a column.
    pub fn renamed(self, name: &str) -> String {
        let rename = self.of_columns().find(|rename| name_key(&rename.column) == name_key(name));
        rename.map_or(name, |rename| &rename.to).to_owned()
    }

    /// These must be read as categories.
    pub fn columns_of_categories(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|rename| rename.category.is_some()).map(|rename| rename.column.clone())
    }

    /// The renames of values that their columns lack.
    pub fn idle(self, table: &Table) -> Vec<Rename> {
        let is_idle = |rename: &&Rename| {
            let values = table.position(&rename.column).map(|position| &table.columns[position].values);
            let Some(from) = &rename.category else { return false };
            let Some(categories) = values.and_then(Values::categories) else { return false };
            let from = category_key(from);
            !categories.names.iter().any(|name| category_key(name) == from)
        };
        self.0.iter().filter(is_idle).cloned().collect()
    }

    pub fn apply(self, table: &mut Table) -> Result<(), Refusal> {
        let mut taken = HashSet::new();
        let zones = std::mem::take(&mut table.zones).into_iter();
        table.zones = zones.map(|(key, zone)| (name_key(&self.renamed(&key)), zone)).collect();
        for column in &mut table.columns {
            let key = name_key(&column.name);
            let of_column = self.0.iter().filter(|rename| name_key(&rename.column) == key);
            let values: Vec<_> =
                of_column.filter_map(|rename| Some((category_key(rename.category.as_ref()?), &*rename.to))).collect();
            let renamed = || Some(renamed_categories(&*column.values.categories()?, &values));
            if let Some(renamed) = (!values.is_empty()).then(renamed).flatten() {
                column.values = Values::Categories(renamed);
            }
            column.name = self.renamed(&column.name);
            if !taken.insert(name_key(&column.name)) {
                let name = printable(&column.name);
                return Err(Refusal::Terms(format!("its --rename gives two columns the name `{name}`")));
            }
        }
        Ok(())
    }
}

/// Values that get the same name become one.
fn renamed_categories(categories: &Categories, renames: &[(String, &str)]) -> Categories {
    let rename = |name: &str| {
        let key = category_key(name);
        let new = renames.iter().find(|(from, _)| *from == key).map_or(name, |(_, to)| to);
        parse_category(new).map(std::borrow::Cow::into_owned)
    };
    let names: Vec<Option<String>> = categories.names.iter().map(|name| rename(name)).collect();
    let Categories { codes: new_codes, names } = names.iter().map(Option::as_deref).collect();
    let recode = |&code: &u32| new_codes.get(code as usize).copied().unwrap_or(Categories::MISSING);
    Categories { codes: categories.codes.iter().map(recode).collect(), names }
}
