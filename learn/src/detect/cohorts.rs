//! What stands in for a site's reference rows: the means of small groups of like rows.

use jam_model::detect::{Coordinates, Scaling};
use jam_model::points::Points;
use jam_model::{Unsound, require};

use crate::classic::clusters::{self, CHUNK, Chunk, Point};
use crate::points::distinct;

#[derive(Clone, Debug, PartialEq)]
pub struct Means {
    pub points: Points,
    /// How many rows each stands for.
    pub rows: Vec<u32>,
}

impl Means {
    /// Each is of at least `cohort` distinct points, so there are none if the points are fewer.
    pub fn of(points: &Points, scaling: &Scaling, cohort: usize) -> Self {
        let (width, (firsts, sets)) = (points.width, distinct(points));
        let chunks = width.div_ceil(CHUNK);
        let mut padded: Vec<Chunk> = vec![[0.0; CHUNK]; firsts.len() * chunks];
        for (out, &row) in padded.chunks_mut(chunks).zip(&firsts) {
            out.as_flattened_mut()[..width].copy_from_slice(points.row(row as usize));
        }
        let mut members: Vec<_> = padded
            .chunks(chunks)
            .zip(&firsts)
            .map(|(coordinates, &row)| Point { coordinates, row, weight: 0.0 })
            .collect();
        sets.iter().for_each(|&set| members[set as usize].weight += 1.0);

        let mut means = Self { points: Points { width, values: Vec::new() }, rows: Vec::new() };
        let (blank, count) = (scaling.blank(1).values, members.len() / cohort);
        let mut add = |group: &[Point<'_>]| {
            let mut mean = clusters::mean(group).as_flattened()[..width].to_vec();
            hide_lone_cells(&mut mean, group.len(), scaling, &blank, cohort);
            means.points.values.extend(mean);
            means.rows.push(group.iter().map(|point| point.weight as u32).sum());
        };
        if count > 0 {
            clusters::divide(&mut members, count, cohort, &mut add);
        }
        means
    }

    /// Whether a site of `site_rows` rows could have sent these.
    pub fn check(&self, width: usize, site_rows: u64) -> Result<(), Unsound> {
        let fit = self.points.is_sound() && self.points.width == width && self.points.rows() == self.rows.len();
        require(fit, "its reference points do not fit the columns")?;
        let rows = self.rows.iter().map(|&rows| u64::from(rows)).sum::<u64>();
        require(rows <= site_rows, "its reference points stand for more rows than it has")
    }

    /// All sites' means, each repeated for every `cohort` rows that it stands for, but to no more than `most` repeats.
    pub fn pooled(all: &[Self], width: usize, cohort: u32, most: usize) -> Points {
        let rows = all.iter().flat_map(|means| &means.rows).map(|&rows| rows as usize).sum::<usize>();
        let unit = (cohort as usize).max(rows.div_ceil(most));
        let each = all.iter().flat_map(|means| means.points.iter().zip(&means.rows));
        Points { width, values: each.flat_map(|(mean, &rows)| mean.repeat((rows as usize / unit).max(1))).collect() }
    }
}

/// Where fewer than `cohort` of a group's rows have a number, the mean would be theirs alone. So the number is replaced
/// by what stands in for an empty cell.
fn hide_lone_cells(mean: &mut [f32], rows: usize, scaling: &Scaling, blank: &[f32], cohort: usize) {
    let with_gaps = scaling.codings.iter().filter(|coding| coding.marks_missing);
    for coding in with_gaps.filter(|coding| matches!(coding.coordinates, Coordinates::Numbers(_))) {
        let (first, mark) = (coding.dimensions().start, coding.dimensions().end - 1);
        if ((1.0 - mean[mark]) * rows as f32).round() < cohort as f32 {
            mean[first..mark].copy_from_slice(&blank[first..mark]);
        }
    }
}
