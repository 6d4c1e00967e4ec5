//! From rows to episodes. A row is one event with two coordinates, or a whole matrix of counts.

use jam_table::printable;
use serde::{Deserialize, Serialize};

use crate::watch::chain::normalise;
use crate::watch::{Row, RowFault, Setup, WatchError, call};

/// The decomposition's cost grows with the cube of this.
const MOST_CELLS: usize = 400;

pub struct Episode {
    /// Of the events, for each cell.
    pub shares: Vec<f64>,
    pub events: f64,
    /// Each column's mean, or NaN.
    pub auxiliary: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Grid {
    /// Between the bins of each coordinate, if rows are events.
    edges: Option<[Vec<f64>; 2]>,
    cells: usize,
    auxiliary: usize,
    /// In an episode.
    rows: u64,
}

/// An episode so far.
#[derive(Serialize, Deserialize)]
pub struct Tally {
    counts: Vec<f64>,
    /// Each auxiliary column's sum, and how many values it has had.
    auxiliary: Vec<(f64, f64)>,
    rows: u64,
}

impl Grid {
    pub fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let (cells, auxiliary) = (setup.recipe.columns.len(), setup.recipe.auxiliary.len());
        let (bins, events) = (setup.setting("bins"), setup.setting("events"));
        if !(2..=MOST_CELLS).contains(&cells) || (cells > 2 && bins.or(events).is_some()) {
            return call(format!(
                "foom takes two columns that place each event on a grid, or up to {MOST_CELLS} that hold an episode's \
                 counts and need no foom.bins or foom.events; name them with --columns"
            ));
        } else if auxiliary > MOST_CELLS {
            return call(format!("--auxiliary takes at most {MOST_CELLS} columns"));
        } else if cells > 2 {
            return Ok(Self { edges: None, cells, auxiliary, rows: 1 });
        }
        let (bins, normal) = (bins.unwrap_or(6.0) as usize, setup.normal()?);
        let edges = [0, 1].map(|axis| {
            let mut values: Vec<f64> =
                normal.sound_rows().map(|row| row.numbers[axis]).filter(|value| !value.is_nan()).collect();
            values.sort_by(f64::total_cmp);
            let mut edges: Vec<f64> =
                (1..bins).filter_map(|edge| values.get(edge * values.len() / bins).copied()).collect();
            edges.dedup();
            edges
        });
        Ok(Self { edges: Some(edges), cells: bins * bins, auxiliary, rows: events.unwrap_or(200.0) as u64 })
    }

    pub fn start(&self) -> Tally {
        Tally { counts: vec![0.0; self.cells], auxiliary: vec![(0.0, 0.0); self.auxiliary], rows: 0 }
    }

    pub fn tally_bytes(&self) -> usize {
        8 * self.cells + 16 * self.auxiliary
    }

    /// The episode that the row ends, unless that has no events.
    pub fn add(&self, tally: &mut Tally, row: Row<'_>) -> Result<Option<Episode>, RowFault> {
        let (own, auxiliary) = row.numbers.split_at(row.numbers.len() - self.auxiliary);
        if let Some(edges) = &self.edges {
            let bin = |axis: usize| edges[axis].iter().filter(|&&edge| edge < own[axis]).count();
            tally.counts[bin(0) * self.cells.isqrt() + bin(1)] += f64::from(!own[0].is_nan() && !own[1].is_nan());
        } else if let Some(place) = own.iter().position(|&count| count < 0.0) {
            return Err(RowFault::Number(
                place,
                format!("{} is not a count; name the counts with --columns", own[place]),
            ));
        } else {
            tally.counts.iter_mut().zip(own).for_each(|(total, count)| *total = count.max(0.0));
        }
        for ((sum, count), value) in tally.auxiliary.iter_mut().zip(auxiliary).filter(|(_, value)| !value.is_nan()) {
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        tally.rows += 1;
        if tally.rows < self.rows {
            return Ok(None);
        }
        let Tally { counts: mut shares, auxiliary, .. } = std::mem::replace(tally, self.start());
        let events = normalise(&mut shares);
        Ok((events > 0.0).then(|| Episode {
            shares,
            events,
            auxiliary: auxiliary.iter().map(|(sum, count)| sum / count).collect(),
        }))
    }

    /// The normal rows' episodes: those with no row labelled as a fault, and the others.
    pub fn episodes(&self, setup: &Setup<'_>) -> Result<(Vec<Episode>, Vec<Episode>), WatchError> {
        let unusable = |fault| match fault {
            RowFault::Number(place, problem) => {
                format!("column `{}`: {problem}", printable(&setup.recipe.columns[place]))
            }
            RowFault::BackInTime => unreachable!("a grid reads no times"),
        };
        let (mut sound, mut faulty) = (Vec::new(), Vec::new());
        for series in setup.normal()?.series() {
            for rows in series.chunks_exact(self.rows as usize) {
                let mut tally = self.start();
                let kind = if rows.iter().any(|row| row.is_fraud == Some(true)) { &mut faulty } else { &mut sound };
                for &row in rows {
                    kind.extend(self.add(&mut tally, row).map_err(unusable).map_err(WatchError::Normal)?);
                }
            }
        }
        Ok((sound, faulty))
    }
}
