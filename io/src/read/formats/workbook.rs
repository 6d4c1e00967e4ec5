//! Excel workbooks. The sheet becomes a temporary CSV file, so that its header is found as any file's is.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use jam_table::printable;

use super::{Request, header};
use crate::read::{ReadError, limits};

type Workbook = Xlsx<BufReader<File>>;

/// Stands for a formula that a program wrote and nothing has computed. XML cannot hold this text.
const NO_VALUE: &str = "\0";

fn unreadable(cause: impl std::fmt::Display) -> ReadError {
    ReadError::caused("this is not a sound .xlsx workbook; save it again, or unpack it if it is a zip archive", cause)
}

pub(super) fn to_csv(mut file: File, request: Request<'_>, notices: &mut Vec<String>) -> Result<File, ReadError> {
    let stored_bytes = file.metadata()?.len();
    check_unpacked_size(&file, stored_bytes)?;
    file.rewind()?;
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(unreadable)?;
    let sheet = choose_sheet(&mut workbook, request, notices)?;
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(tempfile::tempfile()?);
    let mut written = 0;
    let mut merges = Merges::of(&mut workbook, &sheet)?;
    let day = if request.options.predates_conventions { 1.0 } else { 86_400.0 };
    for_each_row(&mut workbook, &sheet, day, |cells| {
        let cells = &merges.fill(cells);
        if let Some(column) = cells.iter().position(|cell| cell == NO_VALUE) {
            let problem = format!(
                "the formula in column {} has no stored value; open the workbook in a spreadsheet and save it again",
                column + 1
            );
            return Err(ReadError::new(problem).at_line(merges.row.into()).counting_rows());
        }
        written += cells.iter().map(|cell| cell.len() as u64 + 1).sum::<u64>();
        limits::check_expansion(stored_bytes, written)?;
        writer.write_record(cells).map_err(io::Error::from)?;
        Ok(true)
    })?;
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// Cells that are merged down a column. Only the first holds the value that stands for them all.
struct Merges {
    /// By its first row and column, each one's last row.
    last_rows: HashMap<(u32, u32), u32>,
    /// By column, the value and the last row of those that have begun.
    open: BTreeMap<usize, (String, u32)>,
    row: u32,
}

impl Merges {
    fn of(workbook: &mut Workbook, sheet: &str) -> Result<Self, ReadError> {
        let regions = workbook.merge_cells_by_sheet_name(sheet).map_err(unreadable)?.into_iter();
        let last_rows =
            regions.filter(|region| region.end.0 > region.start.0).map(|region| (region.start, region.end.0));
        Ok(Self { last_rows: last_rows.collect(), open: BTreeMap::new(), row: 0 })
    }

    /// To be called for every row in turn. An empty row stays empty.
    fn fill(&mut self, cells: &[String]) -> Vec<String> {
        let (row, mut cells) = (self.row, cells.to_vec());
        self.row += 1;
        self.open.retain(|_, (_, last_row)| *last_row >= row);
        if !self.last_rows.is_empty() {
            let begun = |(column, cell): (usize, &String)| {
                Some((column, (cell.clone(), *self.last_rows.get(&(row, column as u32))?)))
            };
            self.open.extend(cells.iter().enumerate().filter_map(begun));
        }
        let is_empty = cells.is_empty();
        for (&column, (value, _)) in self.open.iter().filter(|_| !is_empty) {
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column].clone_from(value);
        }
        cells
    }
}

/// The reader holds all shared text in memory, and an archive's stated sizes can lie, so unpack it once to nowhere.
fn check_unpacked_size(file: &File, stored_bytes: u64) -> Result<(), ReadError> {
    let mut archive = zip::ZipArchive::new(file).map_err(unreadable)?;
    let mut unpacked = 0;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(unreadable)?;
        while let count @ 1.. = io::copy(&mut entry.by_ref().take(1 << 20), &mut io::sink()).map_err(unreadable)? {
            unpacked += count;
            limits::check_expansion(stored_bytes, unpacked)?;
        }
    }
    Ok(())
}

fn choose_sheet(workbook: &mut Workbook, request: Request<'_>, notices: &mut Vec<String>) -> Result<String, ReadError> {
    let sheets = workbook.sheets_metadata().to_vec();
    if let Some(wanted) = &request.options.sheet {
        let found = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let absent = format!("there is no sheet `{}`", printable(wanted));
            let names: Vec<String> = sheets.iter().map(|sheet| format!("`{}`", printable(&sheet.name))).collect();
            ReadError::new(&absent).privately(format_args!("{absent}; the sheets are {}", names.join(", ")))
        });
    }
    let (mut filled, mut fitting) = (Vec::new(), Vec::new());
    for (position, sheet) in sheets.iter().enumerate() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let (mut rows, mut fits) = (0, false);
        for_each_row(workbook, &sheet.name, 1.0, |cells| {
            rows += usize::from(!cells.is_empty());
            fits = cells.len() > 1 && header::names_expected(cells.iter().map(String::as_str), request.expected);
            Ok(!fits && rows < header::HEAD_ROWS)
        })?;
        filled.extend((rows > 0).then_some(position));
        fitting.extend(fits.then_some(position));
    }
    if fitting.len() > 1 {
        let (first, second) = (printable(&sheets[fitting[0]].name), printable(&sheets[fitting[1]].name));
        return Err(ReadError::new("several sheets have the columns; choose one with --sheet").privately(
            format_args!("sheets `{first}` and `{second}` both have the columns; choose one with --sheet"),
        ));
    }
    let chosen = *fitting.first().or(filled.first()).ok_or_else(|| ReadError::new("every sheet is empty"))?;
    if filled.len() > 1 {
        notices.push(format!("read sheet {} of {}; --sheet chooses another", chosen + 1, sheets.len()));
    }
    Ok(sheets[chosen].name.clone())
}

/// Calls `visit` on each row from the first, up to its last filled cell, for as long as it returns true.
fn for_each_row(
    workbook: &mut Workbook,
    sheet: &str,
    day: f64,
    mut visit: impl FnMut(&[String]) -> Result<bool, ReadError>,
) -> Result<(), ReadError> {
    const MOST_ROWS: u32 = 1 << 24;
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut cells, mut current) = (Vec::new(), 0);
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
        let (row, column) = cell.pos;
        let Some(text) = text_of(&cell.value, day).or_else(|| cell.formula.map(|_| NO_VALUE.into())) else { continue };
        if !(current..MOST_ROWS).contains(&row) {
            return Err(unreadable("its rows are out of order"));
        }
        while current < row {
            if !visit(&cells)? {
                return Ok(());
            }
            cells.clear();
            current += 1;
        }
        limits::check_columns(column as usize + 1)?;
        cells.resize(cells.len().max(column as usize + 1), String::new());
        cells[column as usize] = text;
    }
    visit(&cells).map(drop)
}

/// `day` is what a duration of one day is written as.
fn text_of(value: &DataRef<'_>, day: f64) -> Option<String> {
    let on_one_line = |text: &str| text.replace("\r\n", "\r").replace('\n', "\r");
    Some(match value {
        DataRef::Empty => return None,
        DataRef::Error(_) => "#N/A".to_owned(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => on_one_line(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => on_one_line(text),
        DataRef::DateTime(time) if time.is_duration() => ((time.as_f64() * day) as f32).to_string(),
        DataRef::DateTime(time) if !(0.0..3e6).contains(&time.as_f64()) => time.as_f64().to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let (date, clock) =
                (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
            match time.as_f64() {
                ..1.0 => clock,
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {clock}"),
            }
        }
    })
}
