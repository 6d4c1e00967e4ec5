//! The rows that a detector's listing has: kept columns, `score`, `flagged`, and the reasons of flagged rows.

use std::collections::HashSet;

use jam_io::{Batch, Encoded, Format, Kind, ReadError, Scan, Sink, Source, Writer, column_names};
use jam_model::Model;
use jam_model::detect::Detector;
use jam_table::bins::Input;
use jam_table::{ReadOptions, Values, name_key};
use rayon::prelude::*;

use crate::columns::{check_kept_names, reason_columns};
use crate::{Error, Result};

const ROWS_AT_ONCE: usize = 1024;

#[derive(Default, serde::Serialize)]
pub struct Tally {
    pub scored: u64,
    pub flagged: u64,
    /// From reading the rows that were scored.
    #[serde(skip)]
    pub notices: Vec<String>,
}

pub struct Listing<'a> {
    layout: Layout<'a>,
    options: &'a ReadOptions,
    pub tally: Tally,
}

#[derive(Clone, Copy)]
struct Layout<'a> {
    detector: &'a Detector,
    inputs: &'a [Input],
    keep: &'a [String],
    reasons: usize,
}

/// Consecutive rows, ready to be written.
struct Listed {
    encoded: Encoded,
    rows: usize,
    flagged: usize,
}

fn columns(keep: &[String], reasons: usize) -> Vec<(String, Kind)> {
    let mut columns: Vec<_> = keep.iter().map(|name| (name.trim().to_owned(), Kind::Text)).collect();
    columns.extend([("score".to_owned(), Kind::Number), ("flagged".to_owned(), Kind::Whole)]);
    columns.extend(reason_columns(reasons));
    columns
}

impl<'a> Listing<'a> {
    pub fn check_keep(keep: &[String], reasons: usize) -> Result<()> {
        check_kept_names(&columns(keep, reasons.min(Detector::MOST_REASONS)))
    }

    pub fn new(model: &'a Model, keep: &'a [String], reasons: usize, options: &'a ReadOptions) -> Self {
        let (detector, inputs) = (model.detector.as_ref().expect("the job asked for one"), &model.encoding.inputs);
        let reasons = reasons.min(inputs.len()).min(Detector::MOST_REASONS);
        Self { layout: Layout { detector, inputs, keep, reasons }, options, tally: Tally::default() }
    }

    /// Scores the files' rows as they are read. A column may be absent from a file only if that was one of the sites.
    pub fn score_files(&mut self, files: &[impl Source], are_sites: bool, sink: Sink<'_>) -> Result<()> {
        let Self { layout, options, tally } = self;
        let format = sink.format();
        let mut writer = Writer::new(sink, &columns(layout.keep, layout.reasons))?;
        for file in files.chunks(1) {
            let names = if are_sites { Some(column_names(file, options)?) } else { None };
            let keys: Option<HashSet<String>> = names.map(|names| names.iter().map(|name| name_key(name)).collect());
            let has = |input: &Input| keys.as_ref().is_none_or(|keys| keys.contains(&name_key(&input.name)));
            let is_there: Vec<bool> = layout.inputs.iter().map(has).collect();
            let list = |batch: Batch<'_>| {
                let mut read = batch.values.iter();
                let column = |&is_there: &bool| is_there.then(|| read.next()).flatten().unwrap_or(&Values::Empty);
                let points =
                    layout.detector.scaling.points(&is_there.iter().map(column).collect::<Vec<_>>(), 0..batch.rows);
                let keep =
                    |row, encoded: &mut Encoded| batch.verbatim.iter().for_each(|cells| encoded.text(cells.get(row)));
                layout.list(&layout.detector.scores(&points), format, keep, |row| points.row(row).to_vec())
            };
            let inputs: Vec<Input> = layout.inputs.iter().filter(|input| has(input)).cloned().collect();
            let scan = Scan { options, inputs: &inputs, verbatim: layout.keep };
            let notices = scan.run(file, list, |listed| tally.append(listed, &mut writer))?;
            tally.notices.extend(notices);
        }
        Ok(writer.finish()?)
    }

    /// Lists rows that are in memory and have their scores. Kept columns are read again, to have them as written.
    pub fn list_scores(
        &mut self,
        files: &[impl Source],
        values: &[Values],
        scores: &[f32],
        sink: Sink<'_>,
    ) -> Result<()> {
        let (layout, kept) = (self.layout, self.kept_cells(files)?);
        if kept.len() != scores.len() * layout.keep.len() {
            return Err(Error::Data("the data changed while it was read; try again".into()));
        }
        let format = sink.format();
        let values: Vec<&Values> = values.iter().collect();
        let list = |(index, scores): (usize, &[f32])| {
            let (first, width) = (index * ROWS_AT_ONCE, layout.keep.len());
            let keep = |row: usize, encoded: &mut Encoded| {
                kept[(first + row) * width..][..width].iter().for_each(|cell| encoded.text(cell));
            };
            let point = |row: usize| layout.detector.scaling.points(&values, std::iter::once(first + row)).values;
            layout.list(scores, format, keep, point)
        };
        let batches: Vec<Listed> = scores.par_chunks(ROWS_AT_ONCE).enumerate().map(list).collect();
        let mut writer = Writer::new(sink, &columns(layout.keep, layout.reasons))?;
        batches.into_iter().try_for_each(|listed| self.tally.append(listed, &mut writer))?;
        Ok(writer.finish()?)
    }

    /// Row by row.
    fn kept_cells(&self, files: &[impl Source]) -> Result<Vec<String>, ReadError> {
        let mut kept = Vec::new();
        if !self.layout.keep.is_empty() {
            let copy = |batch: Batch<'_>| -> Vec<String> {
                (0..batch.rows)
                    .flat_map(|row| batch.verbatim.iter().map(move |cells| cells.get(row).to_owned()))
                    .collect()
            };
            Scan { options: self.options, inputs: &[], verbatim: self.layout.keep }.run(files, copy, |cells| {
                kept.extend(cells);
                Ok::<(), ReadError>(())
            })?;
        }
        Ok(kept)
    }
}

impl Layout<'_> {
    /// `keep` writes a row's kept cells, and `point` gives its coordinates.
    fn list(
        self,
        scores: &[f32],
        format: Format,
        keep: impl Fn(usize, &mut Encoded),
        point: impl Fn(usize) -> Vec<f32>,
    ) -> Listed {
        let mut listed = Listed { encoded: format.batch(2 * scores.len()), rows: scores.len(), flagged: 0 };
        let encoded = &mut listed.encoded;
        for (row, &score) in scores.iter().enumerate() {
            let is_flagged = self.detector.flags(score);
            listed.flagged += usize::from(is_flagged);
            keep(row, encoded);
            encoded.number(score);
            encoded.whole(u64::from(is_flagged));
            let reasons = (is_flagged && self.reasons > 0).then(|| self.detector.reasons(&point(row)));
            let strongest = reasons.map(|reasons| reasons.strongest(self.reasons)).unwrap_or_default();
            for rank in 0..self.reasons {
                let reason = strongest.get(rank);
                encoded.text(reason.map_or("", |&(input, _)| &self.inputs[input].name));
                encoded.number(reason.map_or(f32::NAN, |&(_, contribution)| contribution));
            }
            encoded.end_row();
        }
        listed
    }
}

impl Tally {
    fn append(&mut self, listed: Listed, writer: &mut Writer<'_>) -> Result<()> {
        self.scored += listed.rows as u64;
        self.flagged += listed.flagged as u64;
        Ok(writer.append(listed.encoded)?)
    }
}
