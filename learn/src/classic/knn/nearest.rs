//! The nearest-neighbour rule on a table's own rows.

use jam_model::points::{LANES, Metric, Points, Space};
use rayon::prelude::*;

use super::clusters::{self, CHUNK, Point};
use super::{project, relevance};
use crate::Examples;
use crate::classic::histogram::Row;
use crate::hash::mix;

/// Up to this many rows the search is exact.
const EXACT_ROWS: usize = 8_192;
/// More are divided into tight clusters of about this many, and a row's neighbour is sought in its own.
const CLUSTER_ROWS: usize = 2_048;
/// Neighbours that tie for nearest all vote, up to this many.
const MOST_TIES: usize = 8;

/// For each row, the class of the nearest other one.
pub(crate) fn labels_of_nearest(examples: &Examples<'_>) -> Vec<u8> {
    let view = relevance::relevant_view(examples, &Row::all(examples), 1);
    let (mut found, chunks) = (examples.labels.clone(), view.width().div_ceil(CHUNK));
    if chunks == 0 {
        return found;
    }
    let coordinates = project(&view, &examples.bins);
    let point = |(coordinates, row)| Point { coordinates, row, weight: 1.0 };
    let mut points: Vec<Point<'_>> = coordinates.chunks(chunks).zip(0..).map(point).collect();
    // Ties go to the earlier rows, and a file may be sorted by class.
    points.sort_unstable_by_key(|point| mix(point.row));
    let count = if points.len() <= EXACT_ROWS { 1 } else { points.len() / CLUSTER_ROWS };
    let mut sizes = Vec::new();
    clusters::divide(&mut points, count, CLUSTER_ROWS / 2, &mut |cluster| sizes.push(cluster.len()));
    let mut rest = points.as_slice();
    let clusters: Vec<&[Point<'_>]> = sizes.into_iter().filter_map(|size| rest.split_off(..size)).collect();
    let votes: Vec<u8> =
        clusters.par_iter().flat_map(|cluster| vote_within(cluster, view.width(), &examples.labels)).collect();
    points.iter().zip(votes).for_each(|(point, vote)| found[point.row as usize] = vote);
    found
}

fn vote_within(cluster: &[Point<'_>], width: usize, labels: &[u8]) -> Vec<u8> {
    let values = cluster.iter().flat_map(|point| &point.coordinates.as_flattened()[..width]).copied().collect();
    let (points, dimensions) = (Points { width, values }, (0..width as u32).collect::<Vec<_>>());
    let space = Space { points: &points, dimensions: &dimensions, metric: Metric::Euclidean };
    let label = |place: usize| labels[cluster[place].row as usize];
    let vote_of_group = |index: usize| {
        let (group, rows) = points.group(index);
        let ranks = space.search(&group, (MOST_TIES + 1).min(cluster.len()));
        (0..rows).map(move |lane| {
            let own = index * LANES + lane;
            let others = || {
                ranks
                    .iter()
                    .map(|rank| (rank.indices[lane] as usize, rank.distances[lane]))
                    .filter(|other| other.0 != own)
            };
            let least = others().next().map_or(0.0, |nearest| nearest.1);
            let tied = || others().filter(|other| other.1 <= least).map(|other| label(other.0));
            // A draw counts for the row's own label.
            let votes = |&class: &u8| (tied().filter(|&other| other == class).count(), class == label(own));
            tied().max_by_key(votes).unwrap_or(label(own))
        })
    };
    (0..points.group_count()).into_par_iter().flat_map_iter(vote_of_group).collect()
}
