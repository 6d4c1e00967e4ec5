//! A set of bins: the test in a tree's split or a rule's condition.

use serde::{Deserialize, Serialize};

/// Stored as the bins at which membership flips, so that a threshold takes one to three bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Flips", into = "Flips")]
pub struct BinSet([u64; 4]);

#[derive(Serialize, Deserialize)]
struct Flips(Vec<u8>);

impl BinSet {
    /// `first` and every higher bin.
    pub fn starting_at(first: u8) -> Self {
        Self(std::array::from_fn(|word| {
            let skipped = u32::from(first).saturating_sub(64 * word as u32);
            u64::MAX.checked_shl(skipped).unwrap_or(0)
        }))
    }

    #[inline]
    pub fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin >> 6)] >> (bin & 63) & 1 == 1
    }

    pub fn insert(&mut self, bin: u8) {
        self.0[usize::from(bin >> 6)] |= 1 << (bin & 63);
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|word| !word))
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        self.0.into_iter().zip([0, 64, 128, 192]).flat_map(|(word, first)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            std::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| first + bits.trailing_zeros() as u8)
        })
    }

    /// The set as runs `(first, extent)`, each holding the bins where `bin.wrapping_sub(first) <= extent`.
    /// A run may wrap from 255 to the missing bin, so a threshold is one run whichever way missing cells go.
    pub fn runs(self) -> impl Iterator<Item = (u8, u8)> {
        let everything = (self.0 == [u64::MAX; 4]).then_some((0, 255));
        let after = self.shifted(self.0[3] >> 63);
        let ends = after.intersection(self.complement());
        let runs = self.intersection(after.complement()).iter().map(move |first| {
            let end = ends.iter().find(|&end| end > first).or_else(|| ends.iter().next());
            (first, end.unwrap_or(first).wrapping_sub(first).wrapping_sub(1))
        });
        runs.chain(everything)
    }

    /// Every member one bin higher, with `lowest` as the bit for bin 0.
    fn shifted(self, lowest: u64) -> Self {
        Self(std::array::from_fn(|word| self.0[word] << 1 | if word == 0 { lowest } else { self.0[word - 1] >> 63 }))
    }

    fn toggled(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] ^ other.0[word]))
    }
}

impl FromIterator<u8> for BinSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bins: I) -> Self {
        let mut set = Self::default();
        bins.into_iter().for_each(|bin| set.insert(bin));
        set
    }
}

impl From<Flips> for BinSet {
    fn from(flips: Flips) -> Self {
        flips.0.into_iter().map(Self::starting_at).fold(Self::default(), Self::toggled)
    }
}

impl From<BinSet> for Flips {
    fn from(set: BinSet) -> Self {
        Self(set.toggled(set.shifted(0)).iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn runs_and_flips_describe_the_same_bins() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for share in (0..=200).map(|step| f64::from(step) / 200.0) {
            let members: Vec<u8> = (0..=255).filter(|_| random.random_bool(share)).collect();
            let set: BinSet = members.iter().copied().collect();
            let in_runs = (0..=255u8).filter(|bin| set.runs().any(|(first, extent)| bin.wrapping_sub(first) <= extent));
            assert_eq!(in_runs.collect::<Vec<_>>(), members);
            assert_eq!(set.iter().collect::<Vec<_>>(), members);
            assert_eq!(BinSet::from(Flips::from(set)), set);
        }
    }

    #[test]
    fn a_threshold_that_takes_missing_cells_is_one_run() {
        let mut set = BinSet::starting_at(200);
        set.insert(0);
        assert_eq!(set.runs().collect::<Vec<_>>(), [(200, 56)]);
    }
}
