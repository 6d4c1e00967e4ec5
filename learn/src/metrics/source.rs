//! Where figures get their totals: from rows at hand, or from sums over sites.

use std::convert::Infallible;

use super::scored::{Ask, Scored};
use super::{Group, cells, ranking};
use crate::JobError;
use crate::fixed::from_fixed;
use crate::protocol::Step;

pub trait Source {
    type Error;

    fn totals(&mut self, ask: Ask) -> Result<Vec<f64>, Self::Error>;

    /// The answer to [`Ask::Cells`] or [`Ask::Cards`].
    fn groups(&mut self, ask: Ask) -> Result<Vec<Group>, Self::Error> {
        Ok(cells::groups(&self.totals(ask)?))
    }

    /// The mean score of the group that starts at `score`.
    fn mean_score(score: f32) -> f64 {
        cells::middle(score)
    }
}

/// Rows at hand need no grid, so their figures are exact.
impl Source for Scored {
    type Error = Infallible;

    fn totals(&mut self, ask: Ask) -> Result<Vec<f64>, Infallible> {
        Ok(Self::totals(self, &ask))
    }

    fn groups(&mut self, ask: Ask) -> Result<Vec<Group>, Infallible> {
        Ok(match ask {
            Ask::Cards { day, previous } => {
                let cards = self.cards(day, previous);
                ranking::grouped(cards.len(), |card| cards[card].score, |card| cards[card])
            }
            Ask::Cells { review_cost, .. } => {
                ranking::grouped(self.rows.len(), |row| self.rows[row].score, |row| self.rows[row].group(review_cost))
            }
            _ => Vec::new(),
        })
    }

    fn mean_score(score: f32) -> f64 {
        score.into()
    }
}

pub struct Summed<F> {
    /// Gives the total of the sites' answers, which have the given length.
    pub sum: F,
    /// About what a row weighs.
    pub weight_unit: f64,
}

impl<F: FnMut(Step, usize) -> Result<Vec<i64>, JobError>> Source for Summed<F> {
    type Error = JobError;

    /// In a unit that keeps weights within the range of fixed point, and counts of rows exact.
    fn totals(&mut self, ask: Ask) -> Result<Vec<f64>, JobError> {
        let (length, unit) = (ask.length(), 2f64.powi((self.weight_unit.log2() as i32).clamp(-10, 24)));
        let sums = (self.sum)(Step::Figures { ask, unit }, length)?;
        Ok(sums.into_iter().map(|sum| from_fixed(sum) * unit).collect())
    }
}
