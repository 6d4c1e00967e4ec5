//! `jam describe`: what was understood of each file, and how the files differ.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;

use jam_api::describe::{ColumnFacts, Description, FileFacts, Range, describe};
use jam_table::{ReadOptions, printable};

use crate::flags::ReadFlags;
use crate::print::plain_table;
use crate::threads::{thread_count, use_threads};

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

impl Describe {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.threads)?;
        let options = ReadOptions { label: self.label.clone(), ignore: self.ignore.clone(), ..self.read.options() };
        let description = describe(&self.files, &options)?;
        let text = if self.json { serde_json::to_string_pretty(&description)? } else { in_words(&description) };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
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

fn cells(column: &ColumnFacts, rows: usize) -> Vec<String> {
    let number = |number: f32| {
        if number == 0.0 || (1e-4..1e12).contains(&number.abs()) { format!("{number}") } else { format!("{number:e}") }
    };
    let values = match &column.range {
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
    let column_type = column.column_type.map_or("empty".to_owned(), |column_type| column_type.to_string());
    vec![printable(&column.name), column_type, share(column.missing as u64, rows as u64), values]
}

fn in_words(description: &Description) -> String {
    let mut text = String::new();
    for FileFacts { name, rows, columns, classes, notices } in &description.files {
        let table = plain_table(
            &["column", "type", "missing", "values"],
            2..3,
            columns.iter().map(|column| cells(column, *rows)),
        );
        let _ = writeln!(text, "{}: {rows} rows, {} columns\n\n{table}\n", printable(name), columns.len());
        if let Some(classes) = classes.as_ref().filter(|classes| !classes.is_empty()) {
            let labelled = classes.values().sum();
            let class =
                |(name, &rows): (&String, &u64)| format!("`{}` {rows} ({})", printable(name), share(rows, labelled));
            let _ = writeln!(text, "classes: {}\n", listed(classes.iter().map(class)));
        }
        text.extend(notices.iter().map(|notice| format!("note: {notice}\n")));
        text.extend((!notices.is_empty()).then_some('\n'));
    }
    if !description.differences.is_empty() {
        let _ = writeln!(text, "How the files differ:\n- {}", description.differences.join("\n- "));
    } else if description.files.len() > 1 {
        let classes = if description.files[0].classes.is_some() { " and classes" } else { "" };
        let _ = writeln!(text, "The files have the same columns, of the same types{classes}.");
    }
    text
}
