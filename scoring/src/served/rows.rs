//! The one scoring path. Every API hands its cells to [`Rows`], and writes its reply from [`Scores`].

use std::borrow::Cow;
use std::sync::Arc;

use jam_model::text::listed;
use jam_model::{Answer, Answers, Decision, Prepared};
use jam_table::ColumnType;
use jam_table::bins::Cell;
use serde_json::value::RawValue;

use crate::refusal::{Refusal, quoted};
use crate::served::Served;
use crate::served::warnings::Warning;

/// A cell as a client sent it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Missing,
    Number(f64),
    /// Kept apart, since a long code used as a category does not survive as a float.
    Integer(i128),
    Truth(bool),
    Text(Cow<'a, str>),
}

impl<'a> Value<'a> {
    /// Reads a number from its own digits, so that it is rounded as a file's would be. `None` for a list or an object.
    pub fn from_json(json: &'a RawValue) -> Option<Self> {
        let json = json.get();
        match json.as_bytes().first()? {
            b'n' => Some(Self::Missing),
            b't' | b'f' => Some(Self::Truth(json == "true")),
            b'"' if !json.contains('\\') => Some(Self::Text(json[1..json.len() - 1].into())),
            b'"' => serde_json::from_str(json).ok().map(Self::Text),
            _ if json.bytes().any(|byte| byte == b'.') => json.parse().map(Self::Number).ok(),
            _ => json.parse().map(Self::Integer).or_else(|_| json.parse().map(Self::Number)).ok(),
        }
    }
}

/// The rows of one call. Numbers are binned a column at a time once all are read, and other cells as they come.
pub struct Rows {
    model: Arc<Served>,
    cells: Prepared,
    /// Input by input, and empty unless it is a number.
    numbers: Vec<Vec<f32>>,
    warnings: Vec<Warning>,
    ids: Vec<Option<Box<RawValue>>>,
}

impl Rows {
    pub fn new(model: Arc<Served>, count: usize) -> Self {
        let numbers = vec![Vec::new(); model.scorer.inputs().len()];
        Self { cells: model.scorer.blank(count), numbers, model, warnings: Vec::new(), ids: Vec::new() }
    }

    pub fn model(&self) -> &Arc<Served> {
        &self.model
    }

    /// For each column, the input that it is. Every input must be there once.
    pub fn match_columns<'a>(&self, columns: impl Iterator<Item = &'a str>) -> Result<Vec<Option<usize>>, Refusal> {
        let mut attendance = Attendance::new(&self.model);
        let inputs = columns.map(|column| attendance.mark(column)).collect::<Result<_, _>>();
        inputs.and_then(|inputs| attendance.finish().map(|()| inputs)).map_err(Refusal::Unfit)
    }

    /// An input's cells must come in the order of their rows.
    #[inline]
    pub fn set(&mut self, row: usize, input: usize, value: Value<'_>) -> Result<(), Refusal> {
        match (self.model.scorer.inputs()[input].column_type, value) {
            (ColumnType::Number, Value::Number(number)) if number.is_finite() => {
                self.numbers[input].push(number as f32)
            }
            (column_type, value) => return self.convert_and_set(row, input, column_type, value),
        }
        Ok(())
    }

    fn convert_and_set(
        &mut self,
        row: usize,
        input: usize,
        column_type: ColumnType,
        value: Value<'_>,
    ) -> Result<(), Refusal> {
        let parser = &self.model.parsers[input];
        if matches!(&value, Value::Text(text) if parser.doubts_zone(text)) {
            self.warnings.push(Warning { row: row as u32, input: input as u32, oddity: jam_model::Oddity::OtherZone });
        }
        let mut put = |cell: Cell<'_>| match (column_type, cell) {
            (_, Cell::Number(number)) => self.numbers[input].push(number),
            (ColumnType::Number, _) => self.numbers[input].push(f32::NAN),
            _ => {
                self.model.scorer.set(&mut self.cells, row, input, cell);
                self.warnings.extend(warning(&self.model, &self.cells, row, input, cell));
            }
        };
        let declared_missing = &self.model.scorer.summary().missing;
        let done = match value {
            Value::Text(text) if declared_missing.iter().any(|spelling| spelling.trim() == text.trim()) => {
                put(Cell::Missing);
                Some(())
            }
            Value::Text(text) => parser.parse(&text, put),
            Value::Truth(truth) => parser.parse(if truth { "true" } else { "false" }, put),
            // A date such as 20240325.
            Value::Integer(number) if column_type == ColumnType::Time => parser.parse(&number.to_string(), put),
            value => cell_of(column_type, value, &mut String::new()).map(&mut put),
        };
        done.ok_or_else(|| self.wrong_type(row, input))
    }

    pub fn wrong_type(&self, row: usize, input: usize) -> Refusal {
        let (name, wanted) = (quoted(self.model.input_name(input)), self.model.parsers[input].wanted());
        Refusal::Unfit(format!("row {row}: column {name} must be {wanted}, or missing"))
    }

    /// Kept as JSON, so that a number comes back as the number it was.
    pub fn set_id(&mut self, row: usize, id: &impl serde::Serialize) {
        self.ids.resize(self.cells.bins.rows(), None);
        self.ids[row] = serde_json::value::to_raw_value(id).ok();
    }

    /// Finding reasons is slow, so it stops if `is_abandoned`.
    pub fn score(mut self, reasons: usize, is_abandoned: &dyn Fn() -> bool) -> Result<Scores, Refusal> {
        let scorer = &self.model.scorer;
        for (input, numbers) in self.numbers.into_iter().enumerate().filter(|(_, numbers)| !numbers.is_empty()) {
            scorer.set_numbers(&mut self.cells, input, &numbers);
            let warn = |(row, number)| warning(&self.model, &self.cells, row, input, Cell::Number(number));
            self.warnings.extend(numbers.into_iter().enumerate().filter_map(warn));
        }
        let (count, mut explanations) = (if reasons > 0 { self.cells.bins.rows() } else { 0 }, Vec::new());
        // A row costs most when it is alone, so that is the cost to go by.
        let first = (count > 0).then(|| self.model.reasons_cost.measure(|| scorer.explain(&self.cells, 0)));
        for found in first.into_iter().chain(scorer.explain_each(&self.cells, 1..count)) {
            if is_abandoned() {
                return Err(tonic::Status::cancelled("the caller left").into());
            }
            explanations.push(Explanation { baseline: found.baseline, strongest: found.strongest(reasons) });
        }
        self.warnings.sort_unstable();
        self.model.drift.observe(&self.cells.bins);
        let answers = scorer.answer(&self.cells);
        Ok(Scores { model: self.model, answers, explanations, warnings: self.warnings, ids: self.ids })
    }
}

/// About a cell that has been binned.
#[inline]
fn warning(model: &Served, cells: &Prepared, row: usize, input: usize, cell: Cell<'_>) -> Option<Warning> {
    let oddity = model.expectations[input].judge(cell, |feature| cells.bins.bin(row, feature))?;
    Some(Warning { row: row as u32, input: input as u32, oddity })
}

/// The cell that a value other than text stands for, if its column can take it.
fn cell_of<'a>(column_type: ColumnType, value: Value<'_>, spelling: &'a mut String) -> Option<Cell<'a>> {
    *spelling = match (column_type, value) {
        (_, Value::Missing) => return Some(Cell::Missing),
        (_, Value::Number(number)) if !number.is_finite() => return Some(Cell::Missing),
        (ColumnType::Number, Value::Integer(number)) => return Some(Cell::Number(number as f64 as f32)),
        // 0.1 sent in 32 bits is the category `0.1`.
        (ColumnType::Category, Value::Number(number))
            if number.fract() != 0.0 && f64::from(number as f32) == number =>
        {
            (number as f32).to_string()
        }
        (ColumnType::Category, Value::Number(number)) => number.to_string(),
        (ColumnType::Category, Value::Integer(number)) => number.to_string(),
        _ => return None,
    };
    Some(Cell::Category(spelling))
}

/// Checks that the columns of a request, or of one row, name each of a model's inputs once.
pub struct Attendance<'a> {
    model: &'a Served,
    present: Vec<bool>,
}

impl<'a> Attendance<'a> {
    pub fn new(model: &'a Served) -> Self {
        Self { model, present: vec![false; model.scorer.inputs().len()] }
    }

    /// The input that `column` is, if any.
    pub fn mark(&mut self, column: &str) -> Result<Option<usize>, String> {
        let Some(input) = self.model.input(column) else { return Ok(None) };
        if std::mem::replace(&mut self.present[input], true) {
            return Err(format!("column {} is given twice", quoted(self.model.input_name(input))));
        }
        Ok(Some(input))
    }

    /// Also makes this ready for the next row.
    pub fn finish(&mut self) -> Result<(), String> {
        let absent = (0..self.present.len()).filter(|&input| !self.present[input]);
        let names: Vec<_> = absent.map(|input| quoted(self.model.input_name(input))).collect();
        self.present.fill(false);
        let subject = match names.len() {
            0 => return Ok(()),
            1 => format!("column {} is", names[0]),
            _ => format!("columns {} are", listed(names, 10)),
        };
        Err(format!("{subject} absent; send every column that the model reads, as null or empty if it has no value"))
    }
}

pub struct Scores {
    pub model: Arc<Served>,
    answers: Answers,
    /// In the order of their rows.
    pub warnings: Vec<Warning>,
    /// Empty unless reasons were asked for.
    explanations: Vec<Explanation>,
    ids: Vec<Option<Box<RawValue>>>,
}

pub struct Explanation {
    pub baseline: f32,
    /// Inputs with their contributions.
    pub strongest: Vec<(usize, f32)>,
}

pub struct RowScore<'a> {
    pub id: Option<&'a RawValue>,
    pub answer: Answer<'a>,
    pub explanation: Option<&'a Explanation>,
    pub warnings: &'a [Warning],
}

/// An answer without its probabilities, as JSON has it. Flags are 0 or 1, as in a file.
#[derive(serde::Serialize)]
pub struct Brief<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flagged: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    novelty: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    novel: Option<u8>,
}

impl<'a> From<Answer<'a>> for Brief<'a> {
    fn from(Answer { prediction, score, decision, flagged, novelty, novel, probabilities: _ }: Answer<'a>) -> Self {
        let (decision, flagged, novel) = (decision.map(Decision::name), flagged.map(u8::from), novel.map(u8::from));
        Self { prediction, score, decision, flagged, novelty, novel }
    }
}

impl Scores {
    pub fn rows(&self) -> impl ExactSizeIterator<Item = RowScore<'_>> {
        let mut warnings = self.warnings.as_slice();
        self.answers.rows(&self.model.scorer).enumerate().map(move |(row, answer)| {
            let own = warnings.iter().take_while(|warning| warning.row as usize == row).count();
            RowScore {
                id: self.ids.get(row).and_then(Option::as_deref),
                answer,
                explanation: self.explanations.get(row),
                warnings: warnings.split_off(..own).unwrap_or_default(),
            }
        })
    }
}

/// Whether a column holds rows' ids. Like any name, it matches without case or outer spaces.
pub fn is_id(column: &str) -> bool {
    column.trim().eq_ignore_ascii_case("id")
}
