//! Nearest neighbours among prototypes. Each is the mean of at least `cohort` distinct rows of one class, so with a
//! cohort of 1 and few rows the prototypes are the rows themselves.

pub(crate) mod clusters;
mod nearest;
mod relevance;

use clusters::{CHUNK, Chunk, Point};
use jam_model::forms::{Form, Prototype, Prototypes, View};
use jam_table::bins::{BLOCK_ROWS, BinMatrix};
pub(crate) use nearest::labels_of_nearest;

use super::histogram::Row;
use super::{direct, prior, rows_within};
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "knn",
    about: "nearest neighbours among the means of small groups of rows",
    settings: &[Setting {
        key: "k",
        about: "how many neighbours vote (5)",
        least: 1.0,
        most: Prototypes::MAX_NEIGHBOURS as f64,
        whole: true,
    }],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(2_000_000, shape), |shape| rows_within(1_000_000, shape).min(4000)),
};

const DEFAULT_NEIGHBOURS: f64 = 5.0;
/// About how many prototypes a large site offers. Every site scores them all, so they are few.
const PROTOTYPES: usize = 256;
/// But a cohort below the usual one keeps this many rows as finely as it allows.
const FINELY_KEPT_ROWS: usize = 1280;
/// And a site that learns from many rows has one for this many of them.
const ROWS_A_PROTOTYPE: usize = 16;
const LEAST_PROTOTYPES_A_CLASS: usize = 4;
/// The classes' overall shares vote like this much of a prototype. Votes fade, so five neighbours cast only two or
/// three, and a whole one would draw every chance to the middle.
const PRIOR_VOTE: f32 = 0.4;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let cohort = context.cohort.max(1) as usize;
    let mut by_class = vec![Vec::new(); examples.shape.classes];
    Row::all(examples).into_iter().for_each(|row| by_class[usize::from(row.class)].push(row));
    // A class that is too small for a prototype must not shape the view either.
    by_class.iter_mut().filter(|rows| rows.len() < cohort).for_each(Vec::clear);
    let view = relevance::relevant_view(examples, &by_class.concat(), context.cohort);
    if view.width() == 0 {
        return None;
    }
    let coordinates = project(&view, &examples.bins);
    let coordinates: Vec<&[Chunk]> = coordinates.chunks(view.width().div_ceil(CHUNK)).collect();
    let by_class: Vec<Vec<Point<'_>>> = by_class.iter().map(|rows| distinct_points(rows, &coordinates)).collect();

    let all = by_class.iter().map(Vec::len).sum::<usize>();
    let most = PROTOTYPES.max(FINELY_KEPT_ROWS / cohort).max(all / ROWS_A_PROTOTYPE);
    let mut prototypes = Vec::new();
    for (mut points, class) in by_class.into_iter().zip(0..=u8::MAX).filter(|(points, _)| points.len() >= cohort) {
        let count = (points.len() * most / all).max(LEAST_PROTOTYPES_A_CLASS).min(points.len() / cohort);
        clusters::divide(&mut points, count, cohort, &mut |cluster| {
            let point = clusters::mean(cluster).as_flattened()[..view.width()].to_vec();
            prototypes.push(Prototype { point, class, vote: cluster.iter().map(|point| point.weight).sum() });
        });
    }
    if prototypes.iter().all(|prototype| prototype.class == prototypes[0].class) {
        return None;
    }
    let mean_vote = prototypes.iter().map(|prototype| prototype.vote).sum::<f32>() / prototypes.len() as f32;
    let neighbours = context.settings.get("knn", "k").unwrap_or(DEFAULT_NEIGHBOURS) as u32;
    let base = prior(&examples.class_weights()).iter().map(|share| share * PRIOR_VOTE * mean_vote).collect();
    Some(Form::Prototypes(Prototypes { view, neighbours: neighbours.min(prototypes.len() as u32), prototypes, base }))
}

/// Row by row.
fn project(view: &View, bins: &BinMatrix) -> Vec<Chunk> {
    let chunks = view.width().div_ceil(CHUNK);
    let mut coordinates = vec![[0.0; CHUNK]; bins.rows() * chunks];
    for (index, rows) in coordinates.chunks_mut(BLOCK_ROWS * chunks).enumerate() {
        let block = bins.block(index);
        for (dimension, numbers) in view.project(block).chunks(block.rows).enumerate() {
            rows.chunks_mut(chunks).zip(numbers).for_each(|(row, &number)| row.as_flattened_mut()[dimension] = number);
        }
    }
    coordinates
}

fn distinct_points<'a>(rows: &[Row], coordinates: &[&'a [Chunk]]) -> Vec<Point<'a>> {
    let point =
        |row: &Row| Point { coordinates: coordinates[row.index as usize], row: row.index, weight: row.weight() };
    let mut points: Vec<Point<'a>> = rows.iter().map(point).collect();
    points.sort_by(|a, b| a.coordinates.partial_cmp(b.coordinates).unwrap_or(std::cmp::Ordering::Equal));
    points.dedup_by(|copy, first| {
        let is_copy = copy.coordinates == first.coordinates;
        first.weight += if is_copy { copy.weight } else { 0.0 };
        is_copy
    });
    points
}
