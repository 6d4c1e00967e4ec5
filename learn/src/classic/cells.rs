//! A coarse grid over a feature's bins. It comes from the agreed encoding alone, so it tells nothing about a site.

use jam_table::bins::Feature;

use crate::numeric_view::normal_scores;

/// The cell of each bin, in ascending order. The missing bin is cell 0, each category has its own, and numbers share
/// cells about `width` normal scores wide, which makes those in the tails the finest.
pub(super) fn cells_of_bins(feature: &Feature, width: f32) -> Vec<usize> {
    if !feature.is_ordered() {
        return (0..feature.bin_count()).collect();
    }
    let (mut cells, mut previous) = (vec![0], None);
    for step in normal_scores(&feature.shares[1..]).into_iter().map(|score| (score / width).floor()) {
        cells.push(cells[cells.len() - 1] + usize::from(previous != Some(step)));
        previous = Some(step);
    }
    cells
}
