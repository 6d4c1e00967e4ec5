//! Labelled points in a numeric view, of which the nearest vote.

use jam_table::bins::Block;
use serde::{Deserialize, Serialize};

use super::{Fitted, Layer, Plan, View, multiply};
use crate::{ScoreLane, Shape, Unsound, math, require, require_finite, vectorised};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prototype {
    pub point: Vec<f32>,
    pub class: u8,
    pub vote: f32,
}

/// Distances are squared. A prototype's vote fades in a straight line from all of it, at the nearest one's distance, to
/// none at the reach, which lies a little past the distance of the `neighbours`-th nearest. Ties therefore all vote,
/// and a score never jumps with a rounding error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prototypes {
    pub view: View,
    pub prototypes: Vec<Prototype>,
    pub neighbours: u32,
    /// The votes that each class starts with.
    pub base: Vec<f32>,
}

impl Prototypes {
    pub const MAX_NEIGHBOURS: u32 = 100;
    /// The reach is the distance of the last neighbour times this, plus [`Prototypes::REACH_MARGIN`].
    pub(crate) const REACH_FACTOR: f32 = 1.1;
    pub(crate) const REACH_MARGIN: f32 = 0.05;

    /// Gives each prototype's distance from a point, less the point's own squared length.
    pub(crate) fn distance_layer(&self) -> Layer {
        let points = || self.prototypes.iter().map(|prototype| &prototype.point);
        Layer {
            weights: points().flatten().map(|coordinate| -2.0 * coordinate).collect(),
            biases: points().map(|point| point.iter().map(|coordinate| coordinate * coordinate).sum()).collect(),
        }
    }
}

impl Fitted for Prototypes {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        self.view.check(shape)?;
        let most_neighbours = self.prototypes.len().min(Self::MAX_NEIGHBOURS as usize);
        require((1..=most_neighbours).contains(&(self.neighbours as usize)), "it has too few or too many neighbours")?;
        require(self.base.len() == shape.classes, "prototypes have the wrong number of classes")?;
        let votes = || self.base.iter().chain(self.prototypes.iter().map(|prototype| &prototype.vote));
        require(votes().all(|vote| vote.is_normal() && *vote > 0.0), "a vote is not positive")?;
        self.prototypes.iter().try_for_each(|Prototype { point, class, .. }| {
            require(usize::from(*class) < shape.classes, "a prototype has an unknown class")?;
            require(point.len() == self.view.width(), "a prototype does not fit its view")?;
            require_finite(point)
        })
    }

    fn operations(&self) -> f64 {
        let each = self.view.width() + 2 * self.neighbours as usize + 8;
        self.view.width() as f64 + (self.prototypes.len() * each) as f64 / 12.0
    }

    fn compile(&self) -> Box<dyn Plan> {
        Box::new(PrototypesPlan { distances: self.distance_layer(), form: self.clone() })
    }
}

struct PrototypesPlan {
    distances: Layer,
    form: Prototypes,
}

/// Rows that are scored together: few enough that their distances stay in the nearest cache.
const GROUP: usize = 32;
type Group = [f32; GROUP];

impl Plan for PrototypesPlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        let numbers = self.form.view.project(block);
        let mut points = vec![[0.0; GROUP]; self.form.view.width()];
        let mut distances = vec![[0.0; GROUP]; self.form.prototypes.len()];
        let mut votes = vec![[0.0; GROUP]; out.len()];
        for first in (0..block.rows).step_by(GROUP) {
            let rows = GROUP.min(block.rows - first);
            for (point, numbers) in points.iter_mut().zip(numbers.chunks(block.rows)) {
                point[..rows].copy_from_slice(&numbers[first..][..rows]);
            }
            distances.iter_mut().zip(&self.distances.biases).for_each(|(group, &bias)| *group = [bias; GROUP]);
            multiply(&self.distances.weights, points.as_flattened(), GROUP, distances.as_flattened_mut());
            log_votes(&self.form, &points, &distances, &mut votes);
            out.iter_mut().zip(&votes).for_each(|(lane, votes)| lane[first..][..rows].copy_from_slice(&votes[..rows]));
        }
    }
}

vectorised! {
    /// `distances` come from [`Prototypes::distance_layer`].
    fn log_votes(form: &Prototypes, points: &[Group], distances: &[Group], votes: &mut [Group]) {
        // These compile to one instruction each, which `f32::min` and `f32::max` do not.
        let lesser = |a: f32, b: f32| if a < b { a } else { b };
        let greater = |a: f32, b: f32| if a > b { a } else { b };

        let mut nearest = [[f32::INFINITY; GROUP]; Prototypes::MAX_NEIGHBOURS as usize];
        let nearest = &mut nearest[..form.neighbours as usize];
        for mut sinking in distances.iter().copied() {
            for place in nearest.iter_mut() {
                for (held, sinking) in place.iter_mut().zip(&mut sinking) {
                    (*held, *sinking) = (lesser(*held, *sinking), greater(*held, *sinking));
                }
            }
        }
        let mut lengths = [0.0; GROUP];
        for point in points {
            lengths.iter_mut().zip(point).for_each(|(length, number)| *length += number * number);
        }
        let (mut reaches, mut slopes) = (nearest[nearest.len() - 1], [0.0; GROUP]);
        for row in 0..GROUP {
            let last = greater(reaches[row] + lengths[row], 0.0);
            reaches[row] += (Prototypes::REACH_FACTOR - 1.0) * last + Prototypes::REACH_MARGIN;
            slopes[row] = 1.0 / greater(reaches[row] - nearest[0][row], Prototypes::REACH_MARGIN);
        }
        votes.iter_mut().zip(&form.base).for_each(|(votes, &base)| *votes = [base; GROUP]);
        for (prototype, distances) in form.prototypes.iter().zip(distances) {
            let votes = &mut votes[usize::from(prototype.class)];
            for row in 0..GROUP {
                votes[row] += prototype.vote * greater((reaches[row] - distances[row]) * slopes[row], 0.0);
            }
        }
        votes.as_flattened_mut().iter_mut().for_each(|votes| *votes = math::ln(*votes));
    }
}

#[cfg(test)]
mod tests {
    use jam_table::bins::{BLOCK_ROWS, Lane};

    use super::*;
    use crate::forms::Scale;

    #[test]
    fn votes_fade_with_distance_as_worked_by_hand() {
        let prototype = |(at, class)| Prototype { point: vec![at], class, vote: 2.0 };
        let form = Prototypes {
            view: View { scales: vec![Scale { feature: 0, values: vec![9.0, 1.0] }], one_hots: Vec::new() },
            prototypes: [(2.0, 0), (3.0, 1), (-1.0, 1), (4.0, 0)].map(prototype).into(),
            neighbours: 2,
            base: vec![0.5, 0.25],
        };
        // From 1 the distances are 1, 4, 4 and 9, so the reach is 4.45 and both tied prototypes vote.
        let expected = [0.5 + 2.0, 0.25 + 2.0 * 2.0 * 0.45 / 3.45];
        let (lanes, mut out): ([Lane; 1], _) = ([[1; BLOCK_ROWS]], [[0.0; BLOCK_ROWS]; 2]);
        form.compile().logits(Block { lanes: &lanes, rows: 40 }, &mut out);
        for (lane, expected) in out.iter().zip(expected) {
            assert!(lane[..40].iter().all(|logit| (logit.exp() - expected).abs() < 1e-5), "{}", lane[0].exp());
        }
    }
}
