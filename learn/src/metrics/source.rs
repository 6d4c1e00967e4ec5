//! Where figures get their totals: from rows at hand, or from sums over sites.

use std::convert::Infallible;

use super::noisy::NoisyReader;
use super::scored::{Ask, Limits, Scored};
use super::{Group, cells, ranking};
use crate::agreement::noisy::Noise;
use crate::fixed::from_fixed;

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
            Ask::Cards { day, previous, .. } => {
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

/// Asks sites for totals, in multiples of `unit`.
pub struct Tallying {
    pub ask: Ask,
    pub unit: f64,
    pub limits: Option<Limits>,
}

/// The totals of rows at sites.
pub struct Summed<F> {
    exchange: Exchange<F>,
    /// In a guarded job.
    reader: Option<NoisyReader>,
}

pub(super) struct Exchange<F> {
    sum: F,
    unit: f64,
    pub limits: Option<Limits>,
}

impl<E, F: FnMut(Tallying) -> Result<Vec<i64>, E>> Exchange<F> {
    pub fn totals(&mut self, ask: Ask) -> Result<Vec<f64>, E> {
        let Self { unit, limits, .. } = *self;
        Ok((self.sum)(Tallying { ask, unit, limits })?.into_iter().map(|sum| from_fixed(sum) * unit).collect())
    }
}

impl<E, F: FnMut(Tallying) -> Result<Vec<i64>, E>> Summed<F> {
    /// `sum` gives the total of the sites' answers, and `weight_unit` is about what a row weighs.
    pub fn new(sum: F, weight_unit: f64, noise: Noise) -> Result<Self, E> {
        // It keeps weights within the range of fixed point, and counts of rows exact.
        let unit = 2f64.powi((weight_unit.log2() as i32).clamp(-10, if noise.is_some() { 16 } else { 24 }));
        let mut exchange = Exchange { sum, unit, limits: None };
        let reader = noise.is_some().then(|| NoisyReader::new(&mut exchange, weight_unit, noise)).transpose()?;
        Ok(Self { exchange, reader })
    }
}

impl<E, F: FnMut(Tallying) -> Result<Vec<i64>, E>> Source for Summed<F> {
    type Error = E;

    fn totals(&mut self, ask: Ask) -> Result<Vec<f64>, E> {
        match &mut self.reader {
            Some(reader) => reader.totals(ask, &mut self.exchange),
            None => self.exchange.totals(ask),
        }
    }
}
