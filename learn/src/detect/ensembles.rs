//! Ensembles of a neighbour detector whose members' z-scores are averaged, or of which the highest counts.

use jam_model::detect::{Ensemble, Lens, Member, Output, Part};
use jam_model::points::{Groups, Points};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::neighbours::Base;
use super::{Fitted, Fitting, sum_of};
use crate::points::{by_batch, sample, standard};

const USUAL_MEMBER_ROWS: usize = 4000;
pub(super) const VARIABLE_ROWS: std::ops::RangeInclusive<usize> = 50..=1000;
const MEAN_VARIABLE_ROWS: usize = 525;
/// The rows on which members' scores are measured, to put them on one scale.
pub(super) const PROBE_ROWS: usize = 2048;
pub(super) const FEWEST_MEMBERS: usize = 10;

/// How many times every row can be compared with `coordinates` numbers.
pub(super) fn affordable(fitting: &Fitting<'_>, coordinates: usize) -> usize {
    /// Some twenty seconds of one core.
    const AFFORDABLE: f64 = 1e12;
    (AFFORDABLE / (fitting.rows as f64 * coordinates as f64)) as usize
}

/// The setting, or else as many as `usual` if scoring every row with them is affordable. A member compares each row
/// with `coordinates` numbers.
pub(super) fn member_count(fitting: &Fitting<'_>, usual: usize, coordinates: usize) -> usize {
    fitting.count("members").unwrap_or(affordable(fitting, coordinates).clamp(FEWEST_MEMBERS, usual))
}

/// From half of the dimensions to all but one.
pub(super) fn some_dimensions(width: usize, seed: u64) -> Vec<u32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    sample(random.random_range((width / 2).max(1)..width.max(2)), width, random.random())
}

/// A sample whose size is itself drawn.
pub(super) fn variable_sample(fitting: &Fitting<'_>, base: Base, index: usize) -> Points {
    let [least, most] = [VARIABLE_ROWS.start(), VARIABLE_ROWS.end()].map(|&rows| rows.min(fitting.points.rows()));
    let rows = Xoshiro256PlusPlus::seed_from_u64(fitting.seed_for("size", index)).random_range(least..=most);
    fitting.sample(rows.max(base.k(fitting) + 1), "member", index)
}

/// Members that share the reference rows `drawn`, one for each list of dimensions.
pub(super) fn part_over(
    fitting: &Fitting<'_>,
    base: Base,
    lens: Lens,
    drawn: &Points,
    dimensions: Vec<Vec<u32>>,
) -> Part {
    let points = lens.show_points(drawn);
    let fit = |dimensions: Vec<u32>| {
        let (form, _) = base.form(&points, &dimensions, fitting);
        Member::new(dimensions, form)
    };
    Part { lens, members: dimensions.into_par_iter().map(fit).collect(), points }
}

/// Member by member, each row's score before the member's output.
pub(super) fn raw_scores(parts: &[Part], rows: &Points) -> Vec<Vec<f32>> {
    let is_crowd = parts.iter().flat_map(|part| &part.members).count() >= 4 * rayon::current_num_threads();
    let groups = rows.groups();
    let of_part = |part: &Part| -> Vec<Vec<f32>> {
        let of_member = |member: &Member| {
            let scores = |rows: &Groups| member.raw_scores(&part.points, &part.lens.show(rows));
            // Many members keep the threads busy by themselves.
            if is_crowd { scores(&groups) } else { by_batch(rows, scores) }
        };
        part.members.par_iter().map(of_member).collect()
    };
    parts.par_iter().flat_map_iter(of_part).collect()
}

pub(super) fn members_of(parts: &mut [Part]) -> impl Iterator<Item = &mut Member> {
    parts.iter_mut().flat_map(|part| &mut part.members)
}

/// After Aggarwal and Sathe (2015).
fn combined(fitting: &Fitting<'_>, mut parts: Vec<Part>) -> Fitted {
    let scores = raw_scores(&parts, &fitting.sample(PROBE_ROWS, "probe", 0));
    let takes_maximum = fitting.setting("maximum") == Some(1.0);
    for (member, own) in members_of(&mut parts).zip(&scores) {
        member.output = Output::Standardised(standard(own.iter().copied()));
        member.weight = if takes_maximum { 1.0 } else { 1.0 / scores.len() as f32 };
    }
    fitting.fitted(Ensemble { takes_maximum, ..sum_of(parts) }, &scores)
}

/// One member for each lens and sample that `draw` gives.
fn of_draws(fitting: &Fitting<'_>, base: Base, count: usize, draw: impl Fn(usize) -> (Lens, Points) + Sync) -> Fitted {
    let part = |index| {
        let (lens, drawn) = draw(index);
        let dimensions = (0..lens.seen_width(drawn.width) as u32).collect();
        part_over(fitting, base, lens, &drawn, vec![dimensions])
    };
    combined(fitting, (0..count).into_par_iter().map(part).collect())
}

fn most_member_rows(fitting: &Fitting<'_>) -> usize {
    fitting.count("rows").unwrap_or(USUAL_MEMBER_ROWS).min(fitting.points.rows())
}

/// After Lazarevic and Kumar (2005).
pub(super) fn feature_bagging(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let (drawn, count) =
        (fitting.sample(most_member_rows(fitting), "member", 0), fitting.count("members").unwrap_or(10));
    let dimensions = (0..count).map(|index| some_dimensions(drawn.width, fitting.seed_for("dimensions", index)));
    combined(fitting, vec![part_over(fitting, base, Lens::Plain, &drawn, dimensions.collect())])
}

/// After Zimek et al. (2013).
pub(super) fn subsampling(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let share = (fitting.setting("share").unwrap_or(0.1) * fitting.points.rows() as f64) as usize;
    let rows = share.min(most_member_rows(fitting)).max(base.k(fitting) + 1);
    let count = member_count(fitting, 25, rows * fitting.points.width);
    of_draws(fitting, base, count, |index| (Lens::Plain, fitting.sample(rows, "member", index)))
}

/// This and the next two are after Aggarwal and Sathe (2015).
pub(super) fn variable_sampling(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let count = member_count(fitting, 100, MEAN_VARIABLE_ROWS * fitting.points.width);
    of_draws(fitting, base, count, |index| (Lens::Plain, variable_sample(fitting, base, index)))
}

pub(super) fn rotated_bagging(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let rows = most_member_rows(fitting);
    let count = member_count(fitting, 100, rows * rotated_cost(fitting));
    of_draws(fitting, base, count, |index| (rotation(fitting, index), fitting.sample(rows, "member", index)))
}

pub(super) fn variable_rotated(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let count = member_count(fitting, 100, MEAN_VARIABLE_ROWS * rotated_cost(fitting));
    of_draws(fitting, base, count, |index| (rotation(fitting, index), variable_sample(fitting, base, index)))
}

fn rotated_width(width: usize) -> usize {
    (2 + ((width as f64).sqrt() / 2.0).ceil() as usize).min(width)
}

/// In so few dimensions, keeping the nearest points costs as much as measuring them.
fn rotated_cost(fitting: &Fitting<'_>) -> usize {
    2 * rotated_width(fitting.points.width)
}

/// Random directions, made orthonormal by Gram and Schmidt's method.
pub(super) fn rotation(fitting: &Fitting<'_>, index: usize) -> Lens {
    let width = fitting.points.width;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(fitting.seed_for("rotation", index));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let mut directions = Points { width, values: Vec::new() };
    while directions.rows() < rotated_width(width) {
        let mut drawn: Vec<f32> = (0..width).map(|_| random.random_range(-1.0..1.0)).collect();
        for earlier in directions.iter() {
            let along = dot(&drawn, earlier);
            drawn.iter_mut().zip(earlier).for_each(|(entry, earlier)| *entry -= along * earlier);
        }
        let length = dot(&drawn, &drawn).sqrt();
        directions.values.extend(drawn.iter().map(|entry| entry / length).filter(|_| length > 0.01));
    }
    Lens::Projected { origin: vec![0.0; width], directions }
}
