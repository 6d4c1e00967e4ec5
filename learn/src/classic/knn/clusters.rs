//! Divides points into tight clusters of a least size, by halving them again and again across their widest direction.

/// Coordinates come in chunks of this many, padded with zeros, so that sums over them vectorise.
pub(crate) const CHUNK: usize = 8;
pub(crate) type Chunk = [f32; CHUNK];

/// A distinct row.
#[derive(Clone, Copy)]
pub(crate) struct Point<'a> {
    pub coordinates: &'a [Chunk],
    pub row: u32,
    /// Of all its copies.
    pub weight: f32,
}

/// Calls `found` with each of `count` clusters of at least `least` points. There must be enough points for that.
pub(crate) fn divide(points: &mut [Point<'_>], count: usize, least: usize, found: &mut impl FnMut(&[Point<'_>])) {
    if count == 1 {
        return found(points);
    }
    let centre = mean(points);
    let direction = widest_direction(points, &centre);
    let mut placed: Vec<_> = points.iter().map(|&point| (along(point, &centre, &direction), point)).collect();
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    points.iter_mut().zip(&placed).for_each(|(point, placed)| *point = placed.1);

    let below = placed.partition_point(|(place, _)| *place < 0.0);
    let lower_count = ((2 * below * count + points.len()) / (2 * points.len())).clamp(1, count - 1);
    let cut = below.clamp(lower_count * least, points.len() - (count - lower_count) * least);
    let (lower, upper) = points.split_at_mut(cut);
    divide(lower, lower_count, least, found);
    divide(upper, count - lower_count, least, found);
}

/// Each point counts once, so that no heavy one can pull the mean onto itself.
pub fn mean(points: &[Point<'_>]) -> Vec<Chunk> {
    let mut sums = vec![[0.0; CHUNK]; points[0].coordinates.len()];
    for point in points {
        sums.as_flattened_mut().iter_mut().zip(point.coordinates.as_flattened()).for_each(|(sum, x)| *sum += x);
    }
    sums.as_flattened_mut().iter_mut().for_each(|sum| *sum /= points.len() as f32);
    sums
}

/// Roughly the first principal component: two power iterations over some of the points, from the farthest of them.
fn widest_direction(points: &[Point<'_>], centre: &[Chunk]) -> Vec<Chunk> {
    let offset = |point: &Point<'_>| -> Vec<Chunk> {
        let chunks = point.coordinates.iter().zip(centre);
        chunks.map(|(own, centre)| std::array::from_fn(|index| own[index] - centre[index])).collect()
    };
    let offsets: Vec<Vec<Chunk>> = points.iter().step_by(points.len().div_ceil(48)).map(offset).collect();
    let lengths = offsets.iter().map(|offset| (dot(offset, offset), offset));
    let mut direction = lengths.max_by(|a, b| a.0.total_cmp(&b.0)).map_or_else(Vec::new, |(_, offset)| offset.clone());
    for _ in 0..2 {
        let mut next = vec![[0.0; CHUNK]; centre.len()];
        for offset in &offsets {
            let share = dot(offset, &direction);
            next.as_flattened_mut().iter_mut().zip(offset.as_flattened()).for_each(|(sum, x)| *sum += share * x);
        }
        direction = next;
    }
    direction
}

fn along(point: Point<'_>, centre: &[Chunk], direction: &[Chunk]) -> f32 {
    dot(point.coordinates, direction) - dot(centre, direction)
}

fn dot(a: &[Chunk], b: &[Chunk]) -> f32 {
    let mut sums = [0.0; CHUNK];
    for (a, b) in a.iter().zip(b) {
        (0..CHUNK).for_each(|index| sums[index] += a[index] * b[index]);
    }
    sums.iter().sum()
}
