//! Text, JSON and tables for the terminal.

use std::io::Write;
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};

pub fn print_text(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(document: &impl serde::Serialize) -> anyhow::Result<()> {
    print_text(&(serde_json::to_string_pretty(document)? + "\n"))
}

pub fn print_notices(notices: &[String]) {
    notices.iter().for_each(|notice| eprintln!("note: {notice}"));
}

/// Columns without borders, in which those at `numeric` line up on the right.
fn borderless(header: &[&str], numeric: Range<usize>, rows: impl Iterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut().take(numeric.end).skip(numeric.start) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

/// A [`borderless`] table, set in by a space, which keeps its header if there are no rows.
pub fn plain_table(header: &[&str], numeric: Range<usize>, rows: impl Iterator<Item = Vec<String>>) -> String {
    borderless(header, numeric, rows).trim_fmt()
}

/// A [`borderless`] table at the margin, or nothing if there are no rows.
pub fn aligned(header: &[&str], numeric: Range<usize>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = borderless(header, numeric, rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

/// Other parties' text, aligned on the left, or `None` if there are no rows.
pub fn text_table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Option<String> {
    let rows = rows.map(|row| row.map(|cell| jam_proto::federation::one_line(&cell)).into());
    Some(aligned(&header, 0..0, rows)).filter(|table| !table.is_empty())
}
