//! All that a model says of a row. Every interface writes its reply from an [`Answer`], so that all give the same.

use std::ops::Range;

use jam_table::Values;
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Cell};

use crate::points::Points;
use crate::{Decision, Reasons, Scorer, Thresholds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Prediction,
    Probabilities,
    Score,
    Decision,
    Flagged,
    Novelty,
    Novel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputType {
    Text,
    Number,
    Flag,
}

impl Output {
    pub fn name(self) -> &'static str {
        ["prediction", "probabilities", "score", "decision", "flagged", "novelty", "novel"][self as usize]
    }

    pub fn output_type(self) -> OutputType {
        match self {
            Self::Prediction | Self::Decision => OutputType::Text,
            Self::Probabilities | Self::Score | Self::Novelty => OutputType::Number,
            Self::Flagged | Self::Novel => OutputType::Flag,
        }
    }
}

/// It has exactly the [outputs](Scorer::outputs) of its model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer<'a> {
    /// The likeliest class.
    pub prediction: Option<&'a str>,
    pub probabilities: &'a [f32],
    /// The probability of the positive class, or how odd a detector finds the row.
    pub score: Option<f32>,
    pub decision: Option<Decision>,
    pub flagged: Option<bool>,
    pub novelty: Option<f32>,
    pub novel: Option<bool>,
}

impl<'a> Answer<'a> {
    pub fn text(&self, output: Output) -> Option<&'a str> {
        match output {
            Output::Prediction => self.prediction,
            Output::Decision => self.decision.map(Decision::name),
            _ => None,
        }
    }

    pub fn numbers(&self, output: Output) -> &[f32] {
        match output {
            Output::Probabilities => self.probabilities,
            Output::Score => self.score.as_slice(),
            Output::Novelty => self.novelty.as_slice(),
            _ => &[],
        }
    }

    pub fn flag(&self, output: Output) -> Option<bool> {
        match output {
            Output::Flagged => self.flagged,
            Output::Novel => self.novel,
            _ => None,
        }
    }
}

/// Rows in each form that one model reads.
pub struct Prepared {
    pub bins: BinMatrix,
    points: Option<Points>,
    amount_input: Option<usize>,
    /// Empty unless the thresholds go by amount.
    amounts: Vec<f32>,
}

/// What one model made of some rows.
pub struct Answers {
    rows: usize,
    probabilities: Vec<f32>,
    oddness: Vec<f32>,
    amounts: Vec<f32>,
}

/// The likeliest class, and the first of them in a tie.
pub fn likeliest(probabilities: &[f32]) -> usize {
    (1..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best })
}

impl Scorer {
    pub fn outputs(&self) -> Vec<Output> {
        if self.is_detector() {
            return vec![Output::Score, Output::Flagged];
        }
        let mut outputs = vec![Output::Prediction, Output::Probabilities];
        outputs.extend(self.summary().positive_class().map(|_| Output::Score));
        outputs.extend(self.thresholds().map(|_| Output::Decision));
        outputs.extend(self.detector().into_iter().flat_map(|_| [Output::Novelty, Output::Novel]));
        outputs
    }

    pub fn thresholds(&self) -> Option<&Thresholds> {
        let decisions = self.summary().thresholds.as_ref()?;
        self.summary().positive_class().map(|_| &decisions.common)
    }

    fn amount_input(&self) -> Option<usize> {
        let cost = self.thresholds()?.by_amount.as_ref()?;
        self.inputs().iter().position(|input| input.name == cost.amount)
    }

    /// From one column for each of [`Scorer::inputs`].
    pub fn prepare(&self, columns: &[&Values], rows: usize) -> Prepared {
        let amount_input = self.amount_input();
        Prepared {
            bins: self.encoder().encode(columns, rows),
            points: self.detector().map(|detector| detector.scaling.points(columns, 0..rows)),
            amount_input,
            amounts: match amount_input.map(|input| columns[input]) {
                Some(Values::Numbers(amounts)) => amounts.clone(),
                _ => Vec::new(),
            },
        }
    }

    /// Rows whose cells are missing until they are [set](Scorer::set).
    pub fn blank(&self, rows: usize) -> Prepared {
        let amount_input = self.amount_input();
        Prepared {
            bins: BinMatrix::new(rows, self.encoder().encoding().features.len()),
            points: self.detector().map(|detector| detector.scaling.blank(rows)),
            amount_input,
            amounts: amount_input.map_or_else(Vec::new, |_| vec![f32::NAN; rows]),
        }
    }

    pub fn set(&self, rows: &mut Prepared, row: usize, input: usize, cell: Cell<'_>) {
        self.encoder().encode_cell(input, cell, &mut rows.bins, row);
        self.set_unbinned(rows, row, input, self.encoder().known(cell));
    }

    /// Sets every cell of a column of numbers, several times quicker than one by one.
    pub fn set_numbers(&self, rows: &mut Prepared, input: usize, numbers: &[f32]) {
        let known =
            |&number: &f32| if self.encoder().known(Cell::Number(number)) == Cell::Missing { f32::NAN } else { number };
        let known: Vec<f32> = numbers.iter().map(known).collect();
        if rows.points.is_some() || rows.amount_input == Some(input) {
            known
                .iter()
                .enumerate()
                .for_each(|(row, &number)| self.set_unbinned(rows, row, input, Cell::Number(number)));
        }
        let column = Values::Numbers(known);
        for feature in self.encoder().encoding().features_of(input) {
            rows.bins.set_feature(feature, &self.encoder().encode_feature(feature, &column, numbers.len()));
        }
    }

    fn set_unbinned(&self, rows: &mut Prepared, row: usize, input: usize, cell: Cell<'_>) {
        if let Some((points, detector)) = rows.points.as_mut().zip(self.detector()) {
            detector.scaling.set(input, cell, points, row);
        }
        if rows.amount_input == Some(input)
            && let Cell::Number(amount) = cell
        {
            rows.amounts[row] = amount;
        }
    }

    /// Runs on the calling thread.
    pub fn answer(&self, rows: &Prepared) -> Answers {
        let oddness = self.detector().zip(rows.points.as_ref()).map(|(detector, points)| detector.scores(points));
        Answers {
            rows: rows.bins.rows(),
            probabilities: if self.is_detector() { Vec::new() } else { self.score_bins(&rows.bins) },
            oddness: oddness.unwrap_or_default(),
            amounts: rows.amounts.clone(),
        }
    }

    /// What each input did to one row's score.
    pub fn explain(&self, rows: &Prepared, row: usize) -> Reasons {
        self.explain_block(rows, row..row + 1).remove(0)
    }

    /// The same for each row of `run`, and quicker. Rows are explained a block at a time, as they are asked for.
    pub fn explain_each(&self, rows: &Prepared, run: Range<usize>) -> impl Iterator<Item = Reasons> {
        // A block holds each member's parts for every row and class.
        let size = (32 * BLOCK_ROWS / self.summary().classes.len().max(1)).min(BLOCK_ROWS);
        let blocks = run.clone().step_by(size).map(move |first| first..run.end.min(first + size));
        blocks.flat_map(move |block| self.explain_block(rows, block))
    }

    fn explain_block(&self, rows: &Prepared, block: Range<usize>) -> Vec<Reasons> {
        match self.detector().zip(rows.points.as_ref()).filter(|_| self.is_detector()) {
            Some((detector, points)) => block.map(|row| detector.reasons(points.row(row))).collect(),
            None => self.reasons_of_rows(&rows.bins.slice(block)),
        }
    }
}

impl Answers {
    /// `scorer` must be the one that gave them.
    pub fn rows<'a>(&'a self, scorer: &'a Scorer) -> impl ExactSizeIterator<Item = Answer<'a>> {
        let (classes, positive) = (&scorer.summary().classes, scorer.summary().positive_class());
        let thresholds = scorer.thresholds();
        (0..self.rows).map(move |row| {
            let oddness = self.oddness.get(row).copied();
            let is_odd = scorer.detector().zip(oddness).map(|(detector, oddness)| detector.flags(oddness));
            if scorer.is_detector() {
                return Answer { score: oddness, flagged: is_odd, ..Answer::default() };
            }
            let probabilities = &self.probabilities[row * classes.len()..][..classes.len()];
            let score = positive.map(|class| probabilities[class]);
            let amount = self.amounts.get(row).copied().unwrap_or(f32::NAN);
            Answer {
                prediction: Some(&classes[likeliest(probabilities)]),
                probabilities,
                score,
                decision: thresholds.zip(score).map(|(thresholds, score)| thresholds.decide(score, amount)),
                flagged: None,
                novelty: oddness,
                novel: is_odd,
            }
        })
    }
}
