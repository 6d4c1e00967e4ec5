//! The flags that say how data files are read, shared by every command that reads them.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jam_table::{DateOrder, DecimalMark, ReadOptions, Zone};

const DECIMAL_MARKS: [(&str, DecimalMark); 2] = [("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];
const DATE_ORDERS: [(&str, DateOrder); 3] =
    [("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst), ("year-first", DateOrder::YearFirst)];

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Reading data")]
pub struct ReadFlags {
    /// The first line is data; columns are named 1, 2, ...
    #[arg(long, env = "JAM_NO_HEADER", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_header: bool,
    /// Columns to read as categories, whatever they hold
    #[arg(long, env = "JAM_CATEGORICAL", value_name = "A,B", value_delimiter = ',')]
    pub categorical: Vec<String>,
    /// Columns to use as numbers, even if they look like ids, codes or times
    #[arg(long, env = "JAM_NUMERIC", value_name = "A,B", value_delimiter = ',')]
    pub numeric: Vec<String>,
    /// Text that stands for a missing cell, such as -999 (repeatable)
    #[arg(long, env = "JAM_MISSING", value_name = "TEXT", allow_negative_numbers = true)]
    pub missing: Vec<String>,
    /// What separates cells: one character, `tab` or `space` [default: detected]
    #[arg(long, env = "JAM_DELIMITER", value_name = "CHARACTER", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// The decimal mark, for numbers such as 1,234 [default: detected]
    #[arg(long, env = "JAM_DECIMAL", value_name = "MARK", value_parser = one_of(DECIMAL_MARKS))]
    pub decimal: Option<DecimalMark>,
    /// The order of dates such as 01/02/2024 [default: detected]
    #[arg(long, env = "JAM_DATES", value_name = "ORDER", value_parser = one_of(DATE_ORDERS))]
    pub dates: Option<DateOrder>,
    /// What 1 stands for in times that are numbers: 1d for a spreadsheet's dates [default: a second, or the fraction that
    /// a Unix time shows]
    #[arg(long, env = "JAM_TIME_UNIT", value_name = "SPAN", value_parser = crate::duration::duration)]
    pub time_unit: Option<Duration>,
    /// The zone on whose clock to read times that state theirs, such as Europe/Oslo [default: as in training, else as written]
    #[arg(long, env = "JAM_ZONE", value_name = "NAME", value_parser = zone)]
    pub zone: Option<String>,
    /// The text encoding, such as windows-1252 [default: detected]
    #[arg(long, env = "JAM_ENCODING", value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet of a workbook [default: the first that has the columns]
    #[arg(long, env = "JAM_SHEET", value_name = "NAME")]
    pub sheet: Option<String>,
    /// The SELECT to run when the data is a postgres:// address; the password comes from PGPASSWORD
    #[arg(long, env = "JAM_QUERY", value_name = "SQL")]
    pub query: Option<String>,
}

impl ReadFlags {
    /// Callers add the label and the ignored columns.
    pub fn options(&self) -> ReadOptions {
        let Self {
            no_header,
            categorical,
            numeric,
            missing,
            delimiter,
            decimal,
            dates,
            time_unit,
            zone,
            encoding,
            sheet,
            query,
        } = self.clone();
        ReadOptions {
            no_header,
            categorical,
            numeric,
            missing,
            delimiter,
            decimal,
            dates,
            time_unit: time_unit.map(|unit| unit.as_secs_f64()),
            zone: zone.map(Zone::Named),
            encoding,
            sheet,
            query,
            ..ReadOptions::default()
        }
    }

    /// These flags as a user would type them. An agent stores them in its terms, so each must parse back the same.
    pub fn to_arguments(&self) -> Vec<String> {
        let Self {
            no_header,
            categorical,
            numeric,
            missing,
            delimiter,
            decimal,
            dates,
            time_unit,
            zone,
            encoding,
            sheet,
            query,
        } = self;
        let mut arguments = Vec::from_iter(no_header.then(|| "--no-header".to_owned()));
        arguments.extend(categorical.iter().map(|column| format!("--categorical={column}")));
        arguments.extend(numeric.iter().map(|column| format!("--numeric={column}")));
        arguments.extend(time_unit.map(|unit| format!("--time-unit={}s", unit.as_secs())));
        arguments.extend(zone.iter().map(|name| format!("--zone={name}")));
        arguments.extend(missing.iter().map(|text| format!("--missing={text}")));
        arguments.extend(delimiter.map(|byte| format!("--delimiter={}", char::from(byte))));
        arguments.extend(name_of(*decimal, DECIMAL_MARKS).map(|name| format!("--decimal={name}")));
        arguments.extend(name_of(*dates, DATE_ORDERS).map(|name| format!("--dates={name}")));
        arguments.extend(encoding.iter().map(|name| format!("--encoding={name}")));
        arguments.extend(sheet.iter().map(|name| format!("--sheet={name}")));
        arguments.extend(query.iter().map(|query| format!("--query={query}")));
        arguments
    }
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let chosen = move |name: String| choices.iter().find(|(known, _)| *known == name).expect("clap has checked it").1;
    PossibleValuesParser::new(choices.map(|(name, _)| name)).map(chosen)
}

fn zone(name: &str) -> Result<String, &'static str> {
    Zone::named(name).map(|_| name.to_owned()).ok_or("write it like Europe/Oslo, UTC or +05:30")
}

fn name_of<T: PartialEq, const N: usize>(value: Option<T>, choices: [(&'static str, T); N]) -> Option<&'static str> {
    choices.into_iter().find(|(_, choice)| Some(choice) == value.as_ref()).map(|(name, _)| name)
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) && !byte.is_ascii_alphanumeric() => Ok(byte),
        _ => Err("give one punctuation character, `tab` or `space`"),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Call {
        #[command(flatten)]
        flags: ReadFlags,
    }

    #[test]
    fn flags_written_as_arguments_parse_back_the_same() {
        let line = "jam --no-header --categorical a,b --missing -200 --missing x,y --delimiter tab --decimal comma \
                    --dates month-first --encoding latin1 --sheet 2024 --query select --numeric n --time-unit 1d --zone Europe/Oslo";
        let flags = Call::parse_from(line.split_whitespace()).flags;
        assert_eq!(flags.missing, ["-200", "x,y"]);
        assert_eq!(Call::parse_from([vec!["jam".to_owned()], flags.to_arguments()].concat()).flags, flags);
    }
}
