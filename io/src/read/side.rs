//! Reads the [side columns](SideColumns) of one part, block by block.

use std::collections::HashMap;

use jam_table::bins::Input;
use jam_table::cell::{column_key, trim};
use jam_table::zone::Offsets;
use jam_table::{ColumnType, ReadOptions, SideColumns, SideNames, category_key, parse_category, parse_number};

use super::block::Block;
use super::clock::Clock;
use super::dictionary::Spellings;
use super::part::{Layout, Rows};
use super::reading::{CellReader, Piece, Reading};
use super::scan::{MOST_BLOCKS_AHEAD, survey_first_rows};
use super::survey::Habits;
use super::{ReadError, Scan};

pub(crate) struct SideReader<'a> {
    names: &'a SideNames,
    reader: CellReader,
    /// It takes no sound weight for missing. The error would tell whoever chose `--missing` that a row has that weight.
    weight_reader: CellReader,
    label: Option<usize>,
    group: Option<usize>,
    time: Option<(usize, Clock)>,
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
        let time =
            time.map(|column| clock_of(layout, rows, column, &reader).map(|clock| (column, clock))).transpose()?;
        let mut reading = |column: Option<usize>| -> Result<_, ReadError> {
            let Some(column) = column else { return Ok(None) };
            let inputs = &[Input { name: String::new(), column_type: ColumnType::Number }];
            let readings = Scan { options, inputs, verbatim: &[] }.readings(layout, rows, &[column], &reader)?;
            Ok(Some((column, readings[0])))
        };
        let (weight, amount) = (reading(weight)?, reading(amount)?);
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

    /// Also gives the offsets that the times state.
    pub fn read(&self, layout: &Layout, block: &Block) -> Result<(SideColumns, Offsets), ReadError> {
        let (mut side, mut offsets) = (SideColumns::absent(self.names, block.rows()), Offsets::default());
        match self.time {
            Some((column, clock)) if clock.gives_dates() => {
                if let Piece::Times(times, stated) = self.reader.read(layout, block, column, Reading::Time(clock), 0)? {
                    (side.times, side.has_dates, offsets) = (times, true, stated);
                }
            }
            Some((column, clock)) => {
                let stamps = self.reader.stamps(layout, block, column, clock, |_, _, error| Err(error))?;
                side.times = stamps.written.into_iter().map(finite).collect();
            }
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
        if let Some((column, reading)) = self.amount {
            // A statement writes debits as negative, and as much is at stake.
            let amounts = self.reader.precise(layout, block, column, reading)?;
            side.amounts = amounts.into_iter().map(f64::abs).map(finite).collect();
        }
        Ok((side, offsets))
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

/// From the first rows, or from many if those leave a doubt.
fn clock_of(layout: &Layout, rows: &mut Rows, column: usize, reader: &CellReader) -> Result<Clock, ReadError> {
    let survey = |blocks: &[Block]| survey_first_rows(layout, blocks, column, &reader.missing, usize::MAX);
    let mut found = survey(rows.head(1)?);
    if found.is_empty() || (reader.options.dates.is_none() && found.has_open_dates()) {
        found = survey(rows.head(MOST_BLOCKS_AHEAD)?);
    }
    let mut habits = Habits::default();
    habits.observe(&found, layout.locale);
    Ok(found.clock(&habits, &reader.options))
}

/// FNV-1a, of the value as a class would be matched.
fn group_hash(text: &str) -> u64 {
    let Some(name) = parse_category(text).filter(|name| name != "NA") else { return SideColumns::NO_GROUP };
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    category_key(&name).bytes().fold(0xcbf2_9ce4_8422_2325, step).max(1)
}
