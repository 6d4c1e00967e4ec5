//! One agent's share of a data set.
//!
//! The parts are laid end to end by their stored size, and cut into equal lengths. Each agent works out the cuts for
//! itself, from the listing alone, so agents that see the same listing take every row exactly once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use jam_table::DataShare;

use super::ReadError;
use super::block::{Block, Grid};
use super::part::{Chunk, Chunks};
use super::stored_part::StoredPart;

/// A cut may move by this fraction of a share, to spare a file or a row group from being divided.
const SLACK: u128 = 10;

/// The parts that a share has rows of.
pub(crate) fn take(share: DataShare, sources: Vec<StoredPart>) -> Result<Vec<StoredPart>, ReadError> {
    if share.listing.is_some_and(|listing| listing != digest(&sources)) {
        return Err(ReadError::new("the data's files changed as the job began; try again once they are complete"));
    }
    let sizes: Vec<u64> = sources.iter().map(|source| source.listed.bytes).collect();
    let take = |(mut source, portion): (StoredPart, Option<Portion>)| {
        source.portion = Some(portion?).filter(|portion| portion.start > 0 || portion.end < portion.whole);
        Some(source)
    };
    Ok(sources.into_iter().zip(portions(share, &sizes)).filter_map(take).collect())
}

/// Lengths are counted in `count`ths of a byte, so that every share is as long as any other and none is empty.
fn portions(share: DataShare, sizes: &[u64]) -> Vec<Option<Portion>> {
    let mut bounds = vec![0];
    for &size in sizes {
        bounds.push(bounds[bounds.len() - 1] + u128::from(size.max(1)) * u128::from(share.count));
    }
    let length = bounds[sizes.len()] / u128::from(share.count);
    let slack = length / SLACK;
    let [start, end] = [share.index, share.index + 1].map(|cut| snap(length * u128::from(cut), &bounds, slack));
    let portion = |part: &[u128]| {
        let [start, end] = [start, end].map(|cut| cut.clamp(part[0], part[1]) - part[0]);
        (start < end).then_some(Portion { start, end, whole: part[1] - part[0], slack })
    };
    bounds.windows(2).map(portion).collect()
}

/// The nearest of the ascending `bounds`, if it is within `slack`.
fn snap(cut: u128, bounds: &[u128], slack: u128) -> u128 {
    let nearest = bounds.iter().copied().min_by_key(|bound| bound.abs_diff(cut));
    nearest.filter(|bound| bound.abs_diff(cut) <= slack).unwrap_or(cut)
}

/// Leaves out the folders above each part, since machines may mount one data set in different places.
pub(super) fn digest(sources: &[StoredPart]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for source in sources {
        (source.name.rsplit('/').next(), &source.partition, &source.listed).hash(&mut hasher);
    }
    hasher.finish()
}

/// What a share has of a part that it does not have whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Portion {
    start: u128,
    end: u128,
    whole: u128,
    slack: u128,
}

impl Portion {
    /// Which of `count` things it has. The portions of one part meet without gap or overlap.
    pub fn of(self, count: u64) -> Range<u64> {
        self.scaled(self.start, count) as u64..self.scaled(self.end, count) as u64
    }

    /// Which rows it has, of groups that have so many each. It has whole groups where that is nearly fair.
    pub fn of_groups(self, groups: &[u64]) -> Range<u64> {
        let mut bounds = vec![0];
        groups.iter().for_each(|&rows| bounds.push(bounds[bounds.len() - 1] + u128::from(rows)));
        let rows = bounds[groups.len()] as u64;
        let cut = |place| snap(self.scaled(place, rows), &bounds, self.scaled(self.slack, rows)) as u64;
        cut(self.start)..cut(self.end)
    }

    pub fn is_first(self) -> bool {
        self.start == 0
    }

    pub fn is_last(self) -> bool {
        self.end == self.whole
    }

    fn scaled(self, place: u128, count: u64) -> u128 {
        place * u128::from(count) / self.whole
    }
}

/// The portion of a part that can only be read from its start. A hash of each row's cells decides, not its position,
/// since a database may give each agent the rows in another order.
pub(super) struct Sieve {
    pub chunks: Box<dyn Chunks>,
    /// The columns that the part itself holds.
    pub width: usize,
    pub portion: Portion,
}

impl Chunks for Sieve {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let (width, hashes) = (self.width, self.portion.of(1 << 32));
        let chunk = self.chunks.next(&vec![true; width])?;
        Ok(chunk.map(|chunk| Box::new(move || Ok(sift(&chunk()?, width, hashes))) as Chunk))
    }

    fn notices(&self) -> Vec<String> {
        self.chunks.notices()
    }
}

fn sift(block: &Block, width: usize, hashes: Range<u64>) -> Block {
    let columns: Vec<_> = (0..width).map(|column| block.cells(column, usize::MAX)).collect();
    let mut kept = Grid::new(width);
    for row in 0..block.rows() {
        let (cells, mut hasher) = (columns.iter().map(|cells| cells.get(row)), DefaultHasher::new());
        cells.clone().for_each(|cell| cell.hash(&mut hasher));
        if hashes.contains(&(hasher.finish() >> 32)) {
            kept.push_row(columns[0].line(row), cells);
        }
    }
    Block::Rows(kept)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn portions(sizes: &[u64], count: u32) -> Vec<Vec<Option<Portion>>> {
        (0..count).map(|index| super::portions(DataShare { index, count, listing: None }, sizes)).collect()
    }

    #[test]
    fn files_of_about_a_shares_size_are_not_divided() {
        let ranges =
            |share: &Vec<Option<Portion>>| Vec::from_iter(share.iter().map(|part| part.map(|part| part.of(10))));
        let shares: Vec<_> = portions(&[104, 97, 199], 4).iter().map(ranges).collect();
        let expected =
            [[Some(0..10), None, None], [None, Some(0..10), None], [None, None, Some(0..4)], [None, None, Some(4..10)]];
        assert_eq!(shares, expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn shares_meet_end_to_end_and_are_nearly_equal(
            sizes in prop::collection::vec(prop_oneof![0..4u64, 0..1000u64, 0..1u64 << 40], 1..30),
            groups in prop::collection::vec(prop_oneof![0..3u64, 0..100_000u64], 0..12),
            count in 1..300u32,
        ) {
            let shares = portions(&sizes, count);
            for part in 0..sizes.len() {
                let mut next = 0;
                for rows in shares.iter().filter_map(|share| share[part]).map(|portion| portion.of_groups(&groups)) {
                    prop_assert!(rows.start == next && rows.end >= next);
                    next = rows.end;
                }
                prop_assert_eq!(next, groups.iter().sum::<u64>());
            }
            let fair = u128::from(sizes.iter().map(|&size| size.max(1)).sum::<u64>());
            for share in shares {
                let length: u128 = share.iter().flatten().map(|portion| portion.end - portion.start).sum();
                prop_assert!(length > 0 && length.abs_diff(fair) <= fair / 5);
            }
        }
    }
}
