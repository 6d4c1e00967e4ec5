//! Reads the [side columns](SideColumns) of one part, block by block.

use std::collections::HashMap;

use super::block::Block;
use super::dictionary::Spellings;
use super::part::{Layout, Rows, column_key};
use super::reading::{CellReader, Piece, Reading};
use super::survey::Survey;
use super::{ReadError, ReadOptions, Scan};
use crate::bins::Input;
use crate::cell::trim;
use crate::{ColumnType, SideColumns, SideNames, category_key, epoch_seconds, parse_category, parse_number};

/// How many rows of a block show whether its times are dates or numbers.
const SAMPLE_ROWS: usize = 200;
/// How many blocks may be held while looking for the first time.
const MOST_BLOCKS_AHEAD: usize = 256;

pub(crate) struct SideReader<'a> {
    names: &'a SideNames,
    reader: CellReader,
    /// It takes no sound weight for missing. The error would tell whoever chose `--missing` that a row has that weight.
    weight_reader: CellReader,
    label: Option<usize>,
    group: Option<usize>,
    time: Option<(usize, Reading)>,
    weight: Option<(usize, Reading)>,
    amount: Option<(usize, Reading)>,
}

impl<'a> SideReader<'a> {
    /// Adds its columns to those that are `wanted` of the rows, so it comes before any row is read.
    pub fn open(options: &'a ReadOptions, layout: &Layout, rows: &mut Rows) -> Result<Self, ReadError> {
        let names = &options.side;
        let positions = if names.flagged().next().is_some() { layout.positions()? } else { HashMap::new() };
        let find = |name: &Option<String>| positions.get(&column_key(name.as_ref()?)).copied();
        let [time, group, weight, amount] = [&names.time, &names.group, &names.weight, &names.amount].map(find);
        let label = weight.and(find(&options.label));
        [time, group, weight, amount, label].into_iter().flatten().for_each(|column| rows.wanted[column] = true);

        let reader = CellReader::new(options, false);
        let time_type = time.map(|column| time_type(layout, rows, column, &reader)).transpose()?;
        let mut reading = |column: Option<usize>, column_type| -> Result<_, ReadError> {
            let Some(column) = column else { return Ok(None) };
            let inputs = &[Input { name: String::new(), column_type }];
            let readings = Scan { options, inputs, verbatim: &[] }.readings(layout, rows, &[column], &reader)?;
            Ok(Some((column, readings[0])))
        };
        let time = reading(time, time_type.unwrap_or(ColumnType::Time))?;
        let (weight, amount) = (reading(weight, ColumnType::Number)?, reading(amount, ColumnType::Number)?);
        let mut for_weights = options.clone();
        for_weights.missing.retain(|text| !parse_number(trim(text)).is_some_and(|number| number >= 0.0));
        Ok(Self {
            names,
            reader,
            weight_reader: CellReader::new(&for_weights, false),
            label,
            group,
            time,
            weight,
            amount,
        })
    }

    pub fn read(&self, layout: &Layout, block: &Block) -> Result<SideColumns, ReadError> {
        let mut side = SideColumns::absent(self.names, block.rows());
        let numbers = |(column, reading): (usize, Reading)| self.reader.precise(layout, block, column, reading);
        match self.time {
            Some((column, reading @ Reading::Time(_))) => {
                if let Piece::Times(times) = self.reader.read(layout, block, column, reading, 0)? {
                    (side.times, side.has_dates) = (times, true);
                }
            }
            Some(time) => side.times = numbers(time)?.into_iter().map(epoch_seconds).map(finite).collect(),
            None => {}
        }
        if let Some(column) = self.group {
            let cells = layout.cells(block, column, usize::MAX);
            let spellings = Spellings::of(&cells, usize::MAX, 0, &self.reader.missing);
            side.groups = spellings.cells.map(SideColumns::NO_GROUP, group_hash);
        }
        if let Some(weight) = self.weight {
            side.weights = self.weight_reader.precise(layout, block, weight.0, weight.1)?;
            self.check_weights(layout, block, weight.0, &mut side.weights)?;
        }
        if let Some(amount) = self.amount {
            side.amounts = numbers(amount)?.into_iter().map(finite).collect();
        }
        Ok(side)
    }

    /// A row without a label needs no weight, and gets 0.
    fn check_weights(
        &self,
        layout: &Layout,
        block: &Block,
        column: usize,
        weights: &mut [f64],
    ) -> Result<(), ReadError> {
        let is_sound = |weight: &f64| (0.0..=SideColumns::MAX_WEIGHT).contains(weight);
        if weights.iter().all(is_sound) {
            return Ok(());
        }
        let cells = layout.cells(block, column, usize::MAX);
        let labels = self.label.map(|label| layout.cells(block, label, usize::MAX));
        let is_missing =
            |label: &str| parse_category(label).is_none() || self.reader.missing.iter().any(|text| text == label);
        for (row, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| !is_sound(weight)) {
            if !labels.as_ref().is_some_and(|labels| is_missing(trim(labels.get(row)))) {
                let error = match weight.is_nan() {
                    true => ReadError::new("the row has no weight; give it one, such as 1"),
                    false => {
                        ReadError::about_cell(trim(cells.get(row)), "is not a weight; give a number from 0 to 1e9")
                    }
                };
                return Err(error.at_line(cells.line(row)).in_column(&layout.headings[column].name));
            }
            *weight = 0.0;
        }
        Ok(())
    }
}

fn finite(number: f64) -> f64 {
    if number.is_finite() { number } else { f64::NAN }
}

/// Numbers if its first filled cells are, and otherwise dates.
fn time_type(layout: &Layout, rows: &mut Rows, column: usize, reader: &CellReader) -> Result<ColumnType, ReadError> {
    let type_of = |block: &Block, rows: usize| {
        Survey::of(&Spellings::of(&layout.cells(block, column, rows), rows, 0, &reader.missing).cells).column_type()
    };
    let found = match rows.head(1)?.first().and_then(|block| type_of(block, SAMPLE_ROWS)) {
        None => rows.head(MOST_BLOCKS_AHEAD)?.iter().find_map(|block| type_of(block, usize::MAX)),
        found => found,
    };
    Ok(found.filter(|&found| found == ColumnType::Number).unwrap_or(ColumnType::Time))
}

/// FNV-1a, of the value as a class would be matched.
fn group_hash(text: &str) -> u64 {
    let Some(name) = parse_category(text).filter(|name| name != "NA") else { return SideColumns::NO_GROUP };
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    category_key(&name).bytes().fold(0xcbf2_9ce4_8422_2325, step).max(1)
}
