//! Reads labelled rows, and scores them.

use std::collections::BTreeSet;

use jam_io::{Batch, Scan, Source};
use jam_learn::metrics::{Outcomes, ScoredRow};
use jam_model::{OddityCounter, OddityCounts, Scorer, Summary};
use jam_table::bins::{BinMatrix, Input};
use jam_table::{ColumnType, Period, ReadOptions, SideColumns, SideNames, Values, name_key, printable};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How many classes a message names.
const MOST_NAMED: usize = 5;

/// Which rows to measure a model on, and what their columns mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowOptions {
    /// The column of true classes, if it is not the one that the model was trained on.
    pub label: Option<String>,
    /// The sources must have these. Where none is named, the model's own is used if they have it.
    pub side: SideNames,
    pub period: Period,
    pub read: ReadOptions,
}

pub struct LabelledRows<'a, S> {
    sources: &'a [S],
    pub label: &'a str,
    read: &'a ReadOptions,
    side: SideNames,
    period: Period,
    /// Of the model whose choices stand where the options make none.
    trained: &'a Summary,
}

#[derive(Clone, Copy)]
enum Truth {
    Class(u8),
    Unlabelled,
    /// A class that the model never saw.
    Unknown,
}

pub struct Labelled {
    /// The rows whose class the model knows, twice over: for the figures of every class, and of the positive one.
    pub outcomes: Outcomes,
    pub scored: Vec<ScoredRow>,
    pub unlabelled_rows: u64,
    pub unknown_class_rows: u64,
    /// Outside the period, or with a weight of 0.
    pub left_out_rows: u64,
    /// The columns that the files turned out to have.
    pub side: SideNames,
    pub notices: Vec<String>,
    /// The first few, in order.
    unknown_classes: BTreeSet<String>,
}

impl<'a, S: Source> LabelledRows<'a, S> {
    pub fn new(sources: &'a [S], options: &'a RowOptions, trained: &'a Summary) -> Self {
        let RowOptions { label, side, period, read } = options;
        Self {
            sources,
            label: label.as_ref().unwrap_or(&trained.label),
            read,
            side: side.clone(),
            period: *period,
            trained,
        }
    }

    pub fn options(&self, scorer: &Scorer) -> Result<ReadOptions> {
        let split = &self.trained.split;
        let own_amount = self.trained.cost().map(|cost| &cost.amount).or(split.amount.as_ref());
        let (mut optional, mut side) = (Vec::new(), self.side.clone());
        let parts = [
            (&mut side.time, split.time.as_ref()),
            (&mut side.group, split.group.as_ref()),
            (&mut side.weight, split.weight.as_ref()),
            (&mut side.amount, own_amount),
        ];
        for (name, own) in parts.into_iter().filter(|(name, _)| name.is_none()) {
            *name = own.cloned();
            optional.extend(own.cloned());
        }
        if self.period.is_bounded() {
            let needed = || Error::Options("--since and --until need --time, the column that dates the rows".into());
            let time = side.time.as_ref().ok_or_else(needed)?;
            optional.retain(|name| name != time);
        }
        let deciding = scorer.thresholds().and_then(|thresholds| thresholds.by_amount.as_ref());
        if let Some(cost) = deciding.filter(|cost| side.amount.as_deref().map(name_key) != Some(name_key(&cost.amount)))
        {
            return Err(Error::Options(format!(
                "a model decides by `{}`, so that must be --amount",
                printable(&cost.amount)
            )));
        }
        let label = side.weight.as_ref().map(|_| self.label.to_owned());
        Ok(ReadOptions { label, side, optional_side: optional, ..scorer.read_options(self.read.clone()) })
    }

    /// Shows `see` those of a batch's rows that lie in the period.
    pub fn show(&self, bins: &BinMatrix, side: &SideColumns, see: &mut dyn FnMut(&BinMatrix)) {
        if !self.period.is_bounded() {
            return see(bins);
        }
        let within = (0..).zip(&side.times).filter(|(_, time)| self.period.contains(**time));
        see(&bins.select(&Vec::from_iter(within.map(|(row, _)| row))));
    }

    /// `see` is given the period's rows in order, labelled or not.
    pub fn score(&self, scorer: &Scorer, see: &mut (dyn FnMut(&BinMatrix) + Send)) -> Result<Labelled> {
        let (classes, positive) = (&scorer.summary().classes, scorer.summary().positive_class());
        let (counter, mut oddities) = (OddityCounter::new(scorer.encoder().encoding()), OddityCounts::default());
        let label = Input { name: self.label.to_owned(), column_type: ColumnType::Category };
        let (inputs, options) = ([scorer.inputs(), &[label]].concat(), self.options(scorer)?);
        let work = |batch: Batch<'_>| {
            let Some(Values::Categories(labels)) = batch.values.last() else { unreachable!("the label is a category") };
            let mut unknown = Vec::new();
            let truths = labels.map(Truth::Unlabelled, |name| match scorer.summary().class_of(name) {
                Some(class) => Truth::Class(class as u8),
                None if name == "NA" => Truth::Unlabelled,
                None => {
                    unknown.push(name.to_owned());
                    Truth::Unknown
                }
            });
            let bins = bins(scorer, &batch);
            (truths, scorer.score_bins(&bins), unknown, counter.count(&batch.values, &bins), bins, batch.side)
        };
        let (mut found, mut number) = (Labelled::new(classes.len()), 0);
        let mut span = [f64::NAN; 2];
        let keep = |(truths, probabilities, unknown, odd, bins, side): (
            Vec<Truth>,
            Vec<f32>,
            Vec<String>,
            _,
            _,
            SideColumns,
        )| {
            oddities.add(odd);
            self.show(&bins, &side, see);
            span = side.times.iter().fold(span, |[oldest, newest], &time| [oldest.min(time), newest.max(time)]);
            found.note_columns(&side, &options.side);
            for (row, (truth, probabilities)) in truths.into_iter().zip(probabilities.chunks(classes.len())).enumerate()
            {
                let weight = side.weights.get(row).copied().unwrap_or(1.0);
                let is_in_period = side.times.get(row).is_none_or(|&time| self.period.contains(time));
                match truth {
                    Truth::Unlabelled if is_in_period => found.unlabelled_rows += 1,
                    Truth::Class(class) if is_in_period && weight > 0.0 => {
                        found.outcomes.push_weighted(class, probabilities, weight as f32);
                        let scored = ScoredRow::new(probabilities, class.into(), positive, number);
                        found.scored.push(scored.beside(&side, row));
                        number += 1;
                    }
                    Truth::Unknown if is_in_period && weight > 0.0 => found.unknown_class_rows += 1,
                    _ => found.left_out_rows += 1,
                }
            }
            if found.unknown_classes.len() <= MOST_NAMED {
                found.unknown_classes.extend(unknown);
            }
            Ok::<_, Error>(())
        };
        let notices = Scan { options: &options, inputs: &inputs, verbatim: &[] }.run(self.sources, work, keep)?;
        found.notices = [notices, counter.notices(&oddities)].concat();
        if let Some(column) = options.side.time.as_ref().filter(|_| span[0].is_finite()) {
            self.period.check_kind(column, span).map_err(Error::Data)?;
        }

        let (label, unknown, rows) = (printable(self.label), quoted(&found.unknown_classes), found.unknown_class_rows);
        if rows > 0 && found.scored.is_empty() {
            let classes = quoted(classes);
            return Err(Error::Data(format!(
                "column `{label}` holds {unknown}, but the model's classes are {classes}; write them the same way"
            )));
        } else if rows > 0 {
            found
                .notices
                .push(format!("{rows} row(s) have a class that the model never saw ({unknown}); they are left out"));
        }
        Ok(found)
    }

    /// The same, with an error if no row is left.
    pub fn score_some(&self, scorer: &Scorer) -> Result<Labelled> {
        let (found, label) = (self.score(scorer, &mut |_| {})?, printable(self.label));
        Err(Error::Data(match found.left_out_rows {
            _ if !found.scored.is_empty() => return Ok(found),
            0 => format!("no row has a class in column `{label}`; `jam predict` scores rows without one"),
            _ if self.period.is_bounded() => "no labelled row lies in the period; widen --since or --until".into(),
            _ => "every labelled row has a weight of 0".into(),
        }))
    }
}

impl Labelled {
    fn new(classes: usize) -> Self {
        Self {
            outcomes: Outcomes::new(classes),
            scored: Vec::new(),
            unlabelled_rows: 0,
            unknown_class_rows: 0,
            left_out_rows: 0,
            side: SideNames::default(),
            notices: Vec::new(),
            unknown_classes: BTreeSet::new(),
        }
    }

    fn note_columns(&mut self, side: &SideColumns, names: &SideNames) {
        let is_filled = |numbers: &[f64]| numbers.iter().any(|number| number.is_finite());
        let parts = [
            (&mut self.side.time, &names.time, is_filled(&side.times)),
            (&mut self.side.group, &names.group, side.groups.iter().any(|&group| group != SideColumns::NO_GROUP)),
            (&mut self.side.weight, &names.weight, side.weights.iter().any(|&weight| weight != 1.0)),
            (&mut self.side.amount, &names.amount, is_filled(&side.amounts)),
        ];
        parts.into_iter().filter(|part| part.2).for_each(|(found, name, _)| found.clone_from(name));
    }
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter().map(|name| format!("`{}`", printable(name)));
    let shown: Vec<String> = names.by_ref().take(MOST_NAMED).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}

/// Of the model's inputs, with which the batch must start.
pub fn bins(scorer: &Scorer, batch: &Batch<'_>) -> BinMatrix {
    scorer.encoder().encode(&Vec::from_iter(&batch.values[..scorer.inputs().len()]), batch.rows)
}
