//! Files to typed columns. Every command reads through this module.

mod error;
mod options;

use std::io::Read;
use std::path::Path;

pub use error::{ReadError, printable};
pub use options::ReadOptions;

use crate::{Categories, Column, Table, Values, name_key, parse_category, parse_number, parse_time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub table: Table,
    /// What the data's owner should know about how it was read. These name files and columns, never values.
    pub notices: Vec<String>,
}

/// The name of the site that a file or folder stands for: `north` for `data/north.csv.gz`.
pub fn site_name(source: &Path) -> String {
    let mut name = Path::new(source.file_name().unwrap_or("site".as_ref()));
    if name.extension().is_some_and(|end| end == "gz") {
        name = Path::new(name.file_stem().unwrap_or_default());
    }
    name.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Reads `sources` as one data set.
pub fn read_table(sources: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Loaded, ReadError> {
    let (mut names, mut records) = (csv::StringRecord::new(), Vec::new());
    for source in sources.iter().map(AsRef::as_ref) {
        let place = |error: ReadError| error.in_file(&source.to_string_lossy());
        let mut input: Box<dyn Read> = Box::new(std::fs::File::open(source).map_err(|error| place(error.into()))?);
        if source.extension().is_some_and(|end| end == "gz") {
            input = Box::new(flate2::read::MultiGzDecoder::new(input));
        }
        let mut reader = csv::ReaderBuilder::new().has_headers(!options.no_header).from_reader(input);
        let malformed = |error| place(ReadError::caused("the file is malformed", error));
        names = reader.headers().map_err(malformed)?.clone();
        records.extend(reader.records().collect::<Result<Vec<_>, _>>().map_err(malformed)?);
    }
    let column = |(index, name): (usize, &str)| {
        let name = if options.no_header { (index + 1).to_string() } else { name.trim().to_owned() };
        let is_named = |other: &String| name_key(other) == name_key(&name);
        let cells = || records.iter().map(|record| &record[index]);
        let inferred = !options.categorical.iter().chain(&options.label).any(is_named);
        let values = if options.ignore.iter().any(is_named) || cells().all(|cell| parse_category(cell).is_none()) {
            Values::Empty
        } else if let Some(numbers) = cells().map(parse_number).collect::<Option<_>>().filter(|_| inferred) {
            Values::Numbers(numbers)
        } else if let Some(times) = cells().map(parse_time).collect::<Option<_>>().filter(|_| inferred) {
            Values::Times(times)
        } else {
            let names: Vec<_> = cells().map(parse_category).collect();
            Values::Categories(names.iter().map(Option::as_deref).collect::<Categories>())
        };
        Column { name, values }
    };
    let table = Table { rows: records.len(), columns: names.iter().enumerate().map(column).collect() };
    Ok(Loaded { table, notices: Vec::new() })
}
