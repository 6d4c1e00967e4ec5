//! A set of bins: the test in a tree's split or a rule's condition.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Stored as the bins at which membership flips, so that a threshold takes one to three bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BinSet([u64; 4]);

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

    pub fn iter(mut self) -> impl Iterator<Item = u8> {
        std::iter::from_fn(move || {
            let (word, first) = self.0.iter_mut().zip([0, 64, 128, 192]).find(|(word, _)| **word != 0)?;
            let bin = first + word.trailing_zeros() as u8;
            *word &= *word - 1;
            Some(bin)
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

    /// Its [run](BinSet::runs), if it has just one.
    pub(crate) fn only_run(self) -> Option<(u8, u8)> {
        let after = self.shifted(self.0[3] >> 63);
        let [mut firsts, mut ends] = [self, after].map(|side| side.intersection(self.toggled(after)).iter());
        let Some((first, end)) = firsts.next().zip(ends.next()) else { return self.runs().next() };
        firsts.next().is_none().then_some((first, end.wrapping_sub(first).wrapping_sub(1)))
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

impl Serialize for BinSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut flips = [0; 256];
        let count = self.toggled(self.shifted(0)).iter().zip(&mut flips).map(|(bin, flip)| *flip = bin).count();
        serializer.serialize_bytes(&flips[..count])
    }
}

impl<'de> Deserialize<'de> for BinSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let flips = <&[u8]>::deserialize(deserializer)?;
        Ok(flips.iter().copied().map(Self::starting_at).fold(Self::default(), Self::toggled))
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
            assert_eq!(set.only_run(), set.runs().next().filter(|_| set.runs().count() == 1));
            assert_eq!(set.iter().collect::<Vec<_>>(), members);
            assert_eq!(postcard::from_bytes::<BinSet>(&postcard::to_stdvec(&set).unwrap()).unwrap(), set);
        }
    }

    #[test]
    fn a_threshold_that_takes_missing_cells_is_one_run() {
        let mut set = BinSet::starting_at(200);
        set.insert(0);
        assert_eq!(set.runs().collect::<Vec<_>>(), [(200, 56)]);
        assert_eq!(set.only_run(), Some((200, 56)));
    }
}
