//! What was understood of each source, and how the sources differ.

use std::collections::{BTreeMap, HashMap};

use jam_io::{Loaded, Source, read_table};
use jam_model::text::listed;
use jam_table::{
    Categories, Column, ColumnType, ReadOptions, Role, Spread, Values, category_key, is_among, name_key, printable,
    suspect_columns,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;

const COMMONEST_SHOWN: usize = 3;
const MOST_NAMED: usize = 12;

#[derive(Serialize)]
pub struct Description {
    pub files: Vec<FileFacts>,
    pub differences: Vec<String>,
}

#[derive(Serialize)]
pub struct FileFacts {
    /// The site's name, or the whole path if files share that.
    pub name: String,
    pub rows: usize,
    pub columns: Vec<ColumnFacts>,
    /// With a label, the rows of each class.
    pub classes: Option<BTreeMap<String, u64>>,
    pub notices: Vec<String>,
}

#[derive(Serialize)]
pub struct ColumnFacts {
    pub name: String,
    /// `None` if every cell is missing.
    #[serde(rename = "type")]
    pub column_type: Option<ColumnType>,
    pub missing: usize,
    #[serde(flatten)]
    pub range: Option<Range>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Range {
    Numbers { min: f32, mean: f32, max: f32 },
    Times { earliest: String, latest: String },
    Categories { distinct: usize, commonest: Vec<String> },
}

/// Each source is one site's data.
pub fn describe(sources: &[impl Source], options: &ReadOptions) -> Result<Description> {
    let mut namesakes = HashMap::<String, usize>::new();
    sources.iter().for_each(|source| *namesakes.entry(source.site_name()).or_default() += 1);
    let mut files = Vec::new();
    for source in sources {
        let whole_path = source.path().filter(|path| namesakes[&source.site_name()] > 1 && path.exists());
        let name = whole_path.map_or_else(|| source.site_name(), |path| path.display().to_string());
        files.push(FileFacts::new(name, read_table(&[source], options)?, options));
    }
    Ok(Description { differences: differences(&files), files })
}

impl FileFacts {
    fn new(name: String, Loaded { table, mut notices }: Loaded, options: &ReadOptions) -> Self {
        let label = options.label.as_deref().and_then(|label| table.position(label));
        for (position, column) in table.columns.iter().enumerate() {
            let role = Role::of(&column.name, &column.values, table.rows, options.declared());
            if Some(position) != label {
                notices.extend(role.why_left_out(&column.name, true));
            } else if role != Role::Feature {
                notices.push(format!(
                    "the label `{}` has too many distinct values to be classes",
                    printable(&column.name)
                ));
            }
        }
        notices.extend(label.into_iter().flat_map(|label| suspect_columns(&table, label)));
        let absent = options.ignore.iter().filter(|name| table.position(name).is_none());
        notices.extend(absent.map(|name| format!("--ignore names `{}`, which is not a column", printable(name))));
        let classes = label.map(|position| match &table.columns[position].values {
            Values::Categories(categories) => class_rows(categories),
            _ => BTreeMap::new(),
        });
        let shown =
            table.columns.into_par_iter().with_max_len(1).filter(|column| !is_among(&column.name, &options.ignore));
        let columns = shown.map(|column| ColumnFacts::new(&column, table.rows)).collect();
        Self { name, rows: table.rows, columns, classes, notices }
    }
}

/// Classes match without regard to case, and go by their first spelling.
fn class_rows(label: &Categories) -> BTreeMap<String, u64> {
    let mut by_key = HashMap::new();
    for (name, rows) in label.names.iter().zip(label.counts()) {
        by_key.entry(category_key(name)).or_insert_with(|| (name.clone(), 0)).1 += rows;
    }
    by_key.into_values().collect()
}

/// Of names that are equally common, the earlier comes first.
fn commonest(categories: &Categories, counts: &[u64]) -> Vec<String> {
    let mut codes: Vec<usize> = Vec::new();
    for (code, &count) in counts.iter().enumerate() {
        let rank = codes.iter().take_while(|&&other| counts[other] >= count).count();
        if rank < COMMONEST_SHOWN {
            codes.insert(rank, code);
            codes.truncate(COMMONEST_SHOWN);
        }
    }
    codes.into_iter().map(|code| categories.names[code].clone()).collect()
}

impl ColumnFacts {
    fn new(column: &Column, rows: usize) -> Self {
        let (filled, range) = match &column.values {
            Values::Empty | Values::Spilled(_) => (0, None),
            Values::Numbers(numbers) => {
                let Spread { count, least: min, sum, most: max } = Spread::of_numbers(numbers);
                (count, Some(Range::Numbers { min: min as f32, mean: (sum / count as f64) as f32, max: max as f32 }))
            }
            Values::Times(times) => {
                let Spread { count, least: earliest, most: latest, .. } = Spread::of_times(times);
                let has_dates = earliest < 0.0 || latest >= 86_400.0;
                (
                    count,
                    Some(Range::Times {
                        earliest: time_text(earliest, has_dates),
                        latest: time_text(latest, has_dates),
                    }),
                )
            }
            Values::Categories(categories) => {
                let counts = categories.counts();
                let filled = counts.iter().sum::<u64>() as usize;
                (filled, Some(Range::Categories { distinct: counts.len(), commonest: commonest(categories, &counts) }))
            }
        };
        let (name, column_type) = (column.name.clone(), column.values.column_type());
        Self { name, column_type, missing: rows - filled, range: range.filter(|_| filled > 0) }
    }
}

fn time_text(seconds: f64, has_date: bool) -> String {
    let format = if has_date { "%F %T" } else { "%T" };
    let text = jiff::Timestamp::from_second(seconds.floor() as i64).map(|time| time.strftime(format).to_string());
    text.unwrap_or_else(|_| "9999-12-31".to_owned()).trim_end_matches(" 00:00:00").to_owned()
}

/// For each name that any file has, in order of appearance, what each file has under it.
fn align<'a, T: Clone>(
    files: impl ExactSizeIterator<Item = impl Iterator<Item = (&'a String, T)>>,
    key: fn(&str) -> String,
) -> Vec<(String, Vec<Option<T>>)> {
    let (mut aligned, mut positions, count) = (Vec::new(), HashMap::new(), files.len());
    for (file, items) in files.enumerate() {
        for (name, item) in items {
            let position = *positions.entry(key(name)).or_insert_with(|| {
                aligned.push((printable(name), vec![None; count]));
                aligned.len() - 1
            });
            aligned[position].1[file] = Some(item);
        }
    }
    aligned
}

fn differences(files: &[FileFacts]) -> Vec<String> {
    fn those_with<T: PartialEq>(files: &[FileFacts], found: &[T], wanted: T) -> Option<String> {
        let names =
            files.iter().zip(found).filter(|(_, found)| **found == wanted).map(|(file, _)| printable(&file.name));
        found.contains(&wanted).then(|| listed(names, MOST_NAMED))
    }
    let mut differences = Vec::new();
    let types = files.iter().map(|file| file.columns.iter().map(|column| (&column.name, column.column_type)));
    for (name, found) in align(types, name_key) {
        let kinds = [ColumnType::Number, ColumnType::Category, ColumnType::Time];
        let where_it_is = |kind| Some(format!("a {kind} in {}", those_with(files, &found, Some(Some(kind)))?));
        let kinds: Vec<String> = kinds.into_iter().filter_map(where_it_is).collect();
        if kinds.len() > 1 {
            let kinds = kinds.join(" but ");
            differences.push(format!("column `{name}` is {kinds}; training needs one type, --categorical or --ignore"));
        }
        differences
            .extend(those_with(files, &found, None).map(|files| format!("column `{name}` is absent from {files}")));
        let empty = those_with(files, &found, Some(None)).filter(|_| !kinds.is_empty());
        differences.extend(empty.map(|files| format!("column `{name}` is empty in {files}")));
    }
    let classes = files.iter().map(|file| file.classes.iter().flatten().map(|(name, _)| (name, ())));
    for (name, found) in align(classes, category_key).into_iter().take(jam_model::MAX_CLASSES) {
        differences
            .extend(those_with(files, &found, None).map(|files| format!("class `{name}` has no rows in {files}")));
    }
    differences
}
