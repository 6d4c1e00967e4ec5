//! Members, and how their scores become one. A single detector is an ensemble of one.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{EmpiricalCdf, Form};
use crate::forms::multiply;
use crate::points::{FARTHEST, Groups, Index, LANES, Lanes, Points, Standard, greater};
use crate::{Unsound, math, require, require_finite, vectorised};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    pub parts: Vec<Part>,
    /// Whether a score is the largest of the members' weighted outputs, and not their sum.
    pub takes_maximum: bool,
}

/// Members that share a lens and reference points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub lens: Lens,
    /// As seen through the lens. There may be none.
    pub points: Points,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Those in which it measures distances.
    pub dimensions: Vec<u32>,
    pub form: Form,
    pub output: Output,
    pub weight: f32,
    #[serde(skip)]
    index: Kept,
}

/// Made when a member first scores, after which its form, dimensions and points must stay as they are.
#[derive(Clone, Debug, Default)]
struct Kept(OnceLock<Index>);

/// It follows from the rest of the member.
impl PartialEq for Kept {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Member {
    /// Its scores count once, as they are.
    pub fn new(dimensions: Vec<u32>, form: Form) -> Self {
        Self { dimensions, form, output: Output::Raw, weight: 1.0, index: Kept::default() }
    }

    /// Before its output and weight. `points` are those of its part, and `rows` are seen through that part's lens.
    pub fn raw_scores(&self, points: &Points, rows: &Groups) -> Vec<f32> {
        self.form.scores((points, &self.dimensions, &self.index.0), rows)
    }
}

/// How a row is seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lens {
    Plain,
    /// With a standard for each dimension.
    Rescaled(Vec<Standard>),
    /// The same, and then through asinh, which leaves the middle as it is and draws long tails in.
    Compressed(Vec<Standard>),
    /// As its offset from `origin` along each direction.
    Projected {
        origin: Vec<f32>,
        directions: Points,
    },
}

/// What puts a member's scores on a common scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    Raw,
    Standardised(Standard),
    /// max(0, erf(z / √2)), the Gaussian scaling of Kriegel et al. (2011).
    Chance(Standard),
    Rank(EmpiricalCdf),
}

impl Ensemble {
    /// Far above any real score, and low enough for differences of scores to be finite.
    const HIGHEST: f32 = 1e30;

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.parts.iter().flat_map(|part| &part.members)
    }

    /// How many rows of `width` numbers are best scored together. More make a search quicker, until they leave the cache.
    pub fn batch_rows(width: usize) -> usize {
        ((1 << 19) / width).clamp(LANES, 1 << 14).next_multiple_of(LANES)
    }

    /// Runs on the calling thread.
    pub fn scores(&self, Points { width, values }: &Points) -> Vec<f32> {
        let batches = values.chunks(Self::batch_rows(*width) * width);
        batches.flat_map(|values| self.batch_scores(&Groups::of(values, *width))).collect()
    }

    pub fn batch_scores(&self, rows: &Groups) -> Vec<f32> {
        let mut totals = self.empty_totals(rows.rows);
        for parts in self.parts.chunk_by(|a, b| a.lens == b.lens) {
            // A lens may widen the rows many times over.
            let at_once = Self::batch_rows(parts[0].points.width);
            for (totals, lanes) in totals.chunks_mut(at_once).zip(rows.lanes.chunks(at_once / LANES * rows.width)) {
                let some = || Cow::Owned(Groups { width: rows.width, rows: totals.len(), lanes: lanes.to_vec() });
                let rows = if totals.len() == rows.rows { Cow::Borrowed(rows) } else { some() };
                let seen = parts[0].lens.show(&rows);
                for Part { points, members, .. } in parts {
                    members.iter().for_each(|member| self.add(member, &member.raw_scores(points, &seen), totals));
                }
            }
        }
        totals.into_iter().map(Self::finite).collect()
    }

    /// The same bits, from each member's raw scores of the rows.
    pub fn scores_from(&self, raw_scores: &[Vec<f32>]) -> Vec<f32> {
        let mut totals = self.empty_totals(raw_scores[0].len());
        self.members().zip(raw_scores).for_each(|(member, scores)| self.add(member, scores, &mut totals));
        totals.into_iter().map(Self::finite).collect()
    }

    fn empty_totals(&self, rows: usize) -> Vec<f32> {
        vec![if self.takes_maximum { f32::MIN } else { 0.0 }; rows]
    }

    fn add(&self, member: &Member, raw_scores: &[f32], totals: &mut [f32]) {
        for (total, &score) in totals.iter_mut().zip(raw_scores) {
            let say = member.weight * member.output.of(score);
            *total = if self.takes_maximum { greater(*total, say) } else { *total + say };
        }
    }

    fn finite(total: f32) -> f32 {
        if total.is_nan() { 0.0 } else { total.clamp(-Self::HIGHEST, Self::HIGHEST) }
    }

    /// Whether an ensemble from a file or a peer is safe for rows of `width` dimensions.
    pub fn check(&self, width: usize) -> Result<(), Unsound> {
        require(self.members().next().is_some(), "its detector has no members")?;
        for Part { lens, points, members } in &self.parts {
            let seen_width = lens.check(width)?;
            require(points.is_sound() && points.width == seen_width, "a detector's points do not fit its columns")?;
            for Member { dimensions, form, output, weight, .. } in members {
                form.check(points, dimensions)?;
                output.check()?;
                require_finite([weight])?;
            }
        }
        Ok(())
    }
}

impl Lens {
    pub fn show<'a>(&self, rows: &'a Groups) -> Cow<'a, Groups> {
        if matches!(self, Self::Plain) {
            return Cow::Borrowed(rows);
        }
        let width = self.seen_width(rows.width);
        let mut lanes = vec![[0.0; LANES]; rows.iter().len() * width];
        rows.iter().zip(lanes.chunks_exact_mut(width)).for_each(|(group, seen)| show(self, group, seen));
        Cow::Owned(Groups { width, rows: rows.rows, lanes })
    }

    /// The width that a row of `width` dimensions is seen to have.
    pub fn seen_width(&self, width: usize) -> usize {
        if let Self::Projected { directions, .. } = self { directions.rows() } else { width }
    }

    /// The same bits as [`Lens::show`] gives, so that a row still equals its own reference point.
    pub fn show_points(&self, points: &Points) -> Points {
        self.show(&points.groups()).to_points()
    }

    fn check(&self, width: usize) -> Result<usize, Unsound> {
        let fits = match self {
            Self::Plain => true,
            Self::Rescaled(standards) | Self::Compressed(standards) => {
                standards.len() == width && standards.iter().all(|standard| standard.is_sound())
            }
            Self::Projected { origin, directions } => {
                let is_near = origin.iter().all(|value| value.abs() <= FARTHEST);
                is_near
                    && directions.is_sound()
                    && directions.rows() > 0
                    && [origin.len(), directions.width] == [width; 2]
            }
        };
        require(fits, "a detector's lens does not fit its columns").map(|()| self.seen_width(width))
    }
}

vectorised! {
    /// `seen` starts as 0.
    fn show(lens: &Lens, group: &[Lanes], seen: &mut [Lanes]) {
        match lens {
            Lens::Plain => seen.copy_from_slice(group),
            Lens::Rescaled(standards) | Lens::Compressed(standards) => {
                for ((seen, lanes), standard) in seen.iter_mut().zip(group).zip(standards) {
                    seen.iter_mut().zip(lanes).for_each(|(seen, &value)| *seen = standard.apply(value));
                }
                if matches!(lens, Lens::Compressed(_)) {
                    for value in seen.as_flattened_mut() {
                        *value = math::ln(value.abs() + (*value * *value + 1.0).sqrt()).copysign(*value);
                    }
                }
            }
            Lens::Projected { origin, directions } => {
                let mut offsets = group.to_vec();
                for (lanes, origin) in offsets.iter_mut().zip(origin) {
                    lanes.iter_mut().for_each(|value| *value -= origin);
                }
                multiply(&directions.values, offsets.as_flattened(), LANES, seen.as_flattened_mut());
                seen.as_flattened_mut().iter_mut().for_each(|value| *value = value.clamp(-FARTHEST, FARTHEST));
            }
        }
    }
}

impl Output {
    #[inline]
    pub fn of(&self, score: f32) -> f32 {
        match self {
            Self::Raw => score,
            Self::Standardised(standard) => standard.apply(score),
            Self::Chance(standard) => erf(greater(standard.apply(score), 0.0) * std::f32::consts::FRAC_1_SQRT_2),
            Self::Rank(cdf) => cdf.share_below(score),
        }
    }

    fn check(&self) -> Result<(), Unsound> {
        match self {
            Self::Raw => Ok(()),
            Self::Standardised(standard) | Self::Chance(standard) => {
                require(standard.is_sound(), "a detector's scale is unsound")
            }
            Self::Rank(cdf) => cdf.check(),
        }
    }
}

/// For x ≥ 0, to about 3 × 10⁻⁵, after Abramowitz and Stegun's formula 7.1.25.
fn erf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.47047 * x);
    greater(1.0 - t * (0.348_024_2 + t * (-0.095_879_8 + t * 0.747_855_6)) * math::exp(-x * x), 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaussian_scaling_matches_the_normal_table() {
        let output = Output::Chance(Standard { mean: 10.0, spread: 2.0 });
        for (score, expected) in [(3.0, 0.0), (10.0, 0.0), (12.0, 0.6827), (14.0, 0.9545), (1e9, 1.0)] {
            assert!((output.of(score) - expected).abs() < 1e-4, "{score} gives {}", output.of(score));
        }
    }
}
