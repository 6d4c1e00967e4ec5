//! Members, and how their scores become one. A single detector is an ensemble of one.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Form, Ladder};
use crate::forms::multiply;
use crate::points::{FARTHEST, LANES, Lanes, Points, Standard, greater};
use crate::{Unsound, math, require, require_finite};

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
    Rank(Ladder),
}

impl Ensemble {
    /// Far above any real score, and low enough for differences of scores to be finite.
    const HIGHEST: f32 = 1e30;

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.parts.iter().flat_map(|part| &part.members)
    }

    /// Runs on the calling thread.
    pub fn scores(&self, points: &Points) -> Vec<f32> {
        let of_group = |index| {
            let (group, rows) = points.group(index);
            self.group_scores(&group).into_iter().take(rows)
        };
        (0..points.group_count()).flat_map(of_group).collect()
    }

    pub fn group_scores(&self, group: &[Lanes]) -> Lanes {
        let mut totals = [if self.takes_maximum { f32::MIN } else { 0.0 }; LANES];
        for Part { lens, points, members } in &self.parts {
            let seen = lens.show(group);
            for Member { dimensions, form, output, weight } in members {
                for (total, score) in totals.iter_mut().zip(form.scores(points, dimensions, &seen)) {
                    let say = weight * output.of(score);
                    *total = if self.takes_maximum { greater(*total, say) } else { *total + say };
                }
            }
        }
        totals.map(|total| if total.is_nan() { 0.0 } else { total.clamp(-Self::HIGHEST, Self::HIGHEST) })
    }

    /// Whether an ensemble from a file or a peer is safe for rows of `width` dimensions.
    pub fn check(&self, width: usize) -> Result<(), Unsound> {
        require(self.members().next().is_some(), "its detector has no members")?;
        for Part { lens, points, members } in &self.parts {
            let seen_width = lens.check(width)?;
            require(points.is_sound() && points.width == seen_width, "a detector's points do not fit its columns")?;
            for Member { dimensions, form, output, weight } in members {
                form.check(points, dimensions)?;
                output.check()?;
                require_finite([weight])?;
            }
        }
        Ok(())
    }
}

impl Lens {
    pub fn show<'a>(&self, group: &'a [Lanes]) -> Cow<'a, [Lanes]> {
        let rescaled = |standards: &[Standard]| -> Vec<Lanes> {
            group.iter().zip(standards).map(|(lanes, standard)| lanes.map(|value| standard.apply(value))).collect()
        };
        match self {
            Self::Plain => group.into(),
            Self::Rescaled(standards) => rescaled(standards).into(),
            Self::Compressed(standards) => {
                let mut seen = rescaled(standards);
                for value in seen.as_flattened_mut() {
                    *value = math::ln(value.abs() + (*value * *value + 1.0).sqrt()).copysign(*value);
                }
                seen.into()
            }
            Self::Projected { origin, directions } => {
                let offsets = group.iter().zip(origin).map(|(lanes, origin)| lanes.map(|value| value - origin));
                let (offsets, mut seen) = (offsets.collect::<Vec<Lanes>>(), vec![[0.0; LANES]; directions.rows()]);
                multiply(&directions.values, offsets.as_flattened(), LANES, seen.as_flattened_mut());
                seen.as_flattened_mut().iter_mut().for_each(|value| *value = value.clamp(-FARTHEST, FARTHEST));
                seen.into()
            }
        }
    }

    /// The width that a row of `width` dimensions is seen to have.
    pub fn seen_width(&self, width: usize) -> usize {
        if let Self::Projected { directions, .. } = self { directions.rows() } else { width }
    }

    /// The same bits as [`Lens::show`] gives, so that a row still equals its own reference point.
    pub fn show_points(&self, points: &Points) -> Points {
        let width = self.seen_width(points.width);
        let mut values = Vec::with_capacity(points.rows() * width);
        for (group, rows) in (0..points.group_count()).map(|index| points.group(index)) {
            let seen = self.show(&group);
            (0..rows).for_each(|lane| values.extend(seen.iter().map(|lanes| lanes[lane])));
        }
        Points { width, values }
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

impl Output {
    #[inline]
    pub fn of(&self, score: f32) -> f32 {
        match self {
            Self::Raw => score,
            Self::Standardised(standard) => standard.apply(score),
            Self::Chance(standard) => erf(greater(standard.apply(score), 0.0) * std::f32::consts::FRAC_1_SQRT_2),
            Self::Rank(ladder) => ladder.share_below(score),
        }
    }

    fn check(&self) -> Result<(), Unsound> {
        match self {
            Self::Raw => Ok(()),
            Self::Standardised(standard) | Self::Chance(standard) => {
                require(standard.is_sound(), "a detector's scale is unsound")
            }
            Self::Rank(ladder) => ladder.check(),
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
