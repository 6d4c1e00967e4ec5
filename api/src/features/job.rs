//! Writes rows with their features, as they come or all at once.

use std::ops::Range;

use jam_io::{Arrival, Cells, Encoded, Format, Kind, ReadError, Writer};
use jam_stream::features::{Feature, Features, Order, Plan};
use rayon::prelude::*;

use super::reader::{Names, Reader};
use crate::Result;

/// How many batches are encoded at a time, when a whole file is in memory.
const ENCODED_AT_ONCE: usize = 64;

pub struct Job<'a> {
    pub reader: Reader,
    features: Features,
    encoder: Encoder,
    writer: Writer<'a>,
}

impl<'a> Job<'a> {
    /// `kinds` are those of the input's columns.
    pub fn new(plan: &Plan, reader: Reader, kinds: Vec<Kind>, format: Format, writer: Writer<'a>) -> Self {
        let encoder = Encoder { format, kinds, features: plan.columns() };
        Self { features: Features::new(plan, reader.keys.len()), reader, encoder, writer }
    }

    /// Answers rows that come in time order. The inner error is a bad row's, and every row above it has its answer.
    pub fn follow(
        &mut self,
        mut order: Order,
        mut next_wave: impl FnMut() -> Result<Option<Vec<Arrival>>, ReadError>,
    ) -> Result<Result<(), ReadError>> {
        loop {
            let wave = match next_wave() {
                Ok(Some(wave)) => wave,
                end => return Ok(end.map(drop)),
            };
            let mut encoded: Vec<Option<Encoded>> = wave.iter().map(|_| None).collect();
            let outcome = self.encode_in_order(&wave, &mut order, &mut encoded);
            encoded.into_iter().flatten().try_for_each(|encoded| self.writer.append(encoded))?;
            self.writer.flush()?;
            if outcome.is_err() {
                return Ok(outcome);
            }
        }
    }

    /// A key column's history moves on one thread, so the others encode each batch meanwhile.
    fn encode_in_order(
        &mut self,
        wave: &[Arrival],
        order: &mut Order,
        encoded: &mut [Option<Encoded>],
    ) -> Result<(), ReadError> {
        let (reader, features, encoder) = (&mut self.reader, &mut self.features, &self.encoder);
        let cells: Vec<_> = wave.par_iter().map(|rows| reader.cells(rows)).collect();
        let names: Vec<_> = wave.par_iter().zip(&cells).map(|(rows, cells)| reader.names(rows, cells)).collect();
        rayon::in_place_scope(|scope| {
            for ((rows, names), encoded) in wave.iter().zip(&names).zip(encoded) {
                let mut payments = Vec::new();
                let outcome = reader.read(rows, names, Some(&mut *order), &mut payments);
                let (count, values) = (payments.len(), features.add_in_order(&payments, &names[..reader.keys.len()]));
                if count > 0 {
                    scope.spawn(move |_| *encoded = Some(encoder.encode(rows, 0..count, &values)));
                }
                outcome?;
            }
            Ok(())
        })
    }

    /// Answers all the rows that there are, in whatever order they are.
    pub fn add_unordered(&mut self, all: &[Arrival]) -> Result<()> {
        self.reader.check_times_have_dates(all)?;
        let cells: Vec<_> = all.par_iter().map(|rows| self.reader.cells(rows)).collect();
        let mut keys: Names<'_> = vec![Vec::new(); self.reader.keys.len()];
        let (mut payments, mut batches) = (Vec::new(), Vec::new());
        for (rows, cells) in all.iter().zip(&cells) {
            let (names, first) = (self.reader.names(rows, cells), payments.len());
            self.reader.read(rows, &names, None, &mut payments)?;
            keys.iter_mut().zip(names).for_each(|(keys, names)| keys.extend(names));
            batches.push((rows, first..payments.len()));
        }
        let (values, encoder) = (self.features.add(&payments, &keys), &self.encoder);
        for batches in batches.chunks(ENCODED_AT_ONCE) {
            let encoded: Vec<_> =
                batches.par_iter().map(|(rows, places)| encoder.encode(rows, places.clone(), &values)).collect();
            encoded.into_iter().try_for_each(|encoded| self.writer.append(encoded))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.writer.finish()?)
    }
}

struct Encoder {
    format: Format,
    kinds: Vec<Kind>,
    features: Vec<(Feature, Option<usize>)>,
}

impl Encoder {
    /// The batch's first rows, which have these `places` among the rows that `features` are for.
    fn encode(&self, rows: &Arrival, places: Range<usize>, features: &[Vec<f32>]) -> Encoded {
        let width = self.features.len();
        let texts: Vec<Cells<'_>> =
            self.kinds.iter().enumerate().map(|(place, &kind)| rows.copy(place, kind != Kind::Text)).collect();
        let mut encoded = self.format.batch(places.len() * (texts.len() + features.len() * width));
        for (row, place) in places.enumerate() {
            texts.iter().zip(&self.kinds).for_each(|(cells, &kind)| encoded.cell(cells.get(row), kind));
            for values in features {
                for (&value, (feature, _)) in values[place * width..].iter().zip(&self.features) {
                    match feature {
                        Feature::Count => encoded.whole((!value.is_nan()).then_some(value as u64)),
                        _ => encoded.number(value),
                    }
                }
            }
            encoded.end_row();
        }
        encoded
    }
}
