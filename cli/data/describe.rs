//! `jam describe`: what was understood of each file, and how the files differ.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use jam_table::{
    Categories, Column, ColumnType, Loaded, ReadOptions, Role, Spread, Values, category_key, is_among, name_key,
    printable, read_table, site_name, suspect_columns,
};
use rayon::prelude::*;
use serde::Serialize;

use super::ReadFlags;
use crate::print::plain_table;
use crate::threads::{thread_count, use_threads};

const COMMONEST_SHOWN: usize = 3;
const MOST_NAMED: usize = 12;

#[derive(clap::Args)]
pub struct Describe {
    /// Each is one site's data: a file, a folder of parts, - for standard input, or an s3:// or postgres:// address
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column of classes, to count them and to look for columns that give them away
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Columns to leave unread
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Serialize)]
struct Description {
    files: Vec<FileFacts>,
    differences: Vec<String>,
}

#[derive(Serialize)]
struct FileFacts {
    /// The site's name, or the whole path if files share that.
    name: String,
    rows: usize,
    columns: Vec<ColumnFacts>,
    /// With `--label`, the rows of each class.
    classes: Option<BTreeMap<String, u64>>,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct ColumnFacts {
    name: String,
    /// `None` if every cell is missing.
    #[serde(rename = "type")]
    column_type: Option<ColumnType>,
    missing: usize,
    #[serde(flatten)]
    range: Option<Range>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Range {
    Numbers { min: f32, mean: f32, max: f32 },
    Times { earliest: String, latest: String },
    Categories { distinct: usize, commonest: Vec<String> },
}

impl Describe {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.threads)?;
        let options = ReadOptions { label: self.label.clone(), ignore: self.ignore.clone(), ..self.read.options() };
        let mut namesakes = HashMap::<String, usize>::new();
        self.files.iter().for_each(|path| *namesakes.entry(site_name(path)).or_default() += 1);
        let facts = |path: &Path| {
            let loaded = read_table(&[path], &options)?;
            let is_shared = namesakes[&site_name(path)] > 1 && path.exists();
            let name = if is_shared { path.display().to_string() } else { site_name(path) };
            anyhow::Ok(FileFacts::new(name, loaded, &options))
        };
        let files = self.files.iter().map(|path| facts(path)).collect::<Result<Vec<_>, _>>()?;
        let description = Description { differences: differences(&files), files };
        let text = if self.json { serde_json::to_string_pretty(&description)? } else { description.text() };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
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

    fn cells(&self, rows: usize) -> Vec<String> {
        let number = |number: f32| {
            if number == 0.0 || (1e-4..1e12).contains(&number.abs()) {
                format!("{number}")
            } else {
                format!("{number:e}")
            }
        };
        let values = match &self.range {
            None => String::new(),
            Some(Range::Numbers { min, mean, max }) => {
                let mean = format!("{mean:.3e}").parse().unwrap_or(*mean);
                format!("{} to {}, mean {}", number(*min), number(*max), number(mean))
            }
            Some(Range::Times { earliest, latest }) => format!("{earliest} to {latest}"),
            Some(Range::Categories { distinct, commonest }) => {
                let names: Vec<String> = commonest.iter().map(|name| printable(name)).collect();
                format!("{distinct}: {}{}", names.join(", "), if *distinct > names.len() { ", …" } else { "" })
            }
        };
        let column_type = self.column_type.map_or("empty".to_owned(), |column_type| column_type.to_string());
        vec![printable(&self.name), column_type, share(self.missing as u64, rows as u64), values]
    }
}

fn time_text(seconds: f64, has_date: bool) -> String {
    let format = if has_date { "%F %T" } else { "%T" };
    let text = jiff::Timestamp::from_second(seconds.floor() as i64).map(|time| time.strftime(format).to_string());
    text.unwrap_or_else(|_| "9999-12-31".to_owned()).trim_end_matches(" 00:00:00").to_owned()
}

fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part == 0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        99.9.. if part < whole => ">99.9%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

fn listed(names: impl Iterator<Item = String>) -> String {
    jam_model::text::listed(names, MOST_NAMED)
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
        found.contains(&wanted).then(|| listed(names))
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

impl Description {
    fn text(&self) -> String {
        let mut text = String::new();
        for FileFacts { name, rows, columns, classes, notices } in &self.files {
            let table = plain_table(
                &["column", "type", "missing", "values"],
                2..3,
                columns.iter().map(|column| column.cells(*rows)),
            );
            let _ = writeln!(text, "{}: {rows} rows, {} columns\n\n{table}\n", printable(name), columns.len());
            if let Some(classes) = classes.as_ref().filter(|classes| !classes.is_empty()) {
                let labelled = classes.values().sum();
                let class = |(name, &rows): (&String, &u64)| {
                    format!("`{}` {rows} ({})", printable(name), share(rows, labelled))
                };
                let _ = writeln!(text, "classes: {}\n", listed(classes.iter().map(class)));
            }
            text.extend(notices.iter().map(|notice| format!("note: {notice}\n")));
            text.extend((!notices.is_empty()).then_some('\n'));
        }
        if !self.differences.is_empty() {
            let _ = writeln!(text, "How the files differ:\n- {}", self.differences.join("\n- "));
        } else if self.files.len() > 1 {
            let classes = if self.files[0].classes.is_some() { " and classes" } else { "" };
            let _ = writeln!(text, "The files have the same columns, of the same types{classes}.");
        }
        text
    }
}
