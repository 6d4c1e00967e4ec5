//! Sums on the wire: the numbers that are not 0, and a bitmap of where they go.

use bytes::Bytes;
use jam_federate::protocol::Proposal;
use jam_model::vectorised;

use super::Malformed;
use super::wire::Sums;

const WORD_BYTES: usize = size_of::<i64>();
const GROUP: usize = u64::BITS as usize;

/// Lends a vector of numbers to [`Bytes`] with no copy.
struct Words(Vec<i64>);

impl AsRef<[u8]> for Words {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

fn little_endian(mut numbers: Vec<i64>) -> Bytes {
    numbers.iter_mut().for_each(|number| *number = number.to_le());
    Bytes::from_owner(Words(numbers))
}

vectorised! {
    /// For each group, a bit for each number that is not 0.
    fn presence(numbers: &[i64]) -> Vec<u64> {
        #[inline(always)]
        fn bits(group: &[i64]) -> u64 {
            group.iter().enumerate().fold(0, |bits, (at, &number)| bits | u64::from(number != 0) << at)
        }

        let (groups, rest) = numbers.as_chunks::<GROUP>();
        let mut present = Vec::with_capacity(groups.len() + 1);
        for group in groups {
            present.push(bits(group));
        }
        present.extend((!rest.is_empty()).then(|| bits(rest)));
        present
    }
}

impl Sums {
    pub fn plain(mut numbers: Vec<i64>) -> Self {
        let (length, present) = (numbers.len(), presence(&numbers));
        let mut kept = 0;
        for (start, mut bits) in (0..).step_by(GROUP).zip(present.iter().copied()) {
            if bits == u64::MAX {
                numbers.copy_within(start..start + GROUP, kept);
                kept += GROUP;
                continue;
            }
            while bits != 0 {
                numbers[kept] = numbers[start + bits.trailing_zeros() as usize];
                (kept, bits) = (kept + 1, bits & (bits - 1));
            }
        }
        let present: Vec<u8> = present.into_iter().flat_map(u64::to_le_bytes).collect();
        numbers.truncate(kept);
        Self {
            length: length as u64,
            present: present.into(),
            words: little_endian(numbers),
            masked: false,
            proposals: Vec::new(),
        }
    }

    /// For numbers that already carry their masks, and so have no zeros to leave out.
    pub fn masked(numbers: Vec<i64>) -> Self {
        Self {
            length: numbers.len() as u64,
            present: Bytes::new(),
            words: little_endian(numbers),
            masked: true,
            proposals: Vec::new(),
        }
    }

    pub fn with_proposals(self, proposals: &[Proposal]) -> Self {
        let encode = |proposal| postcard::to_stdvec(proposal).expect("a proposal is plain data").into();
        Self { proposals: proposals.iter().map(encode).collect(), ..self }
    }

    /// Whether their trees fit the job's bins is for the job to check.
    pub fn read_proposals(&self) -> Result<Vec<Proposal>, Malformed> {
        let proposals = self.proposals.iter().map(|bytes| postcard::from_bytes(bytes)).collect::<Result<_, _>>();
        proposals.map_err(|_| Malformed("one of its proposed trees cannot be read"))
    }

    /// After an error, `total` is of no use.
    pub fn add_to(&self, total: &mut [i64]) -> Result<(), Malformed> {
        const WRONG_LENGTH: Malformed = Malformed("its sums have the wrong length");
        let (mut words, odd_bytes) = self.words.as_chunks::<WORD_BYTES>();
        if self.length != total.len() as u64 || !odd_bytes.is_empty() {
            return Err(WRONG_LENGTH);
        }
        if self.present.is_empty() {
            return (words.len() == total.len()).then(|| add_all(total, words)).ok_or(WRONG_LENGTH);
        }
        if self.present.len() != total.len().div_ceil(GROUP) * WORD_BYTES {
            return Err(WRONG_LENGTH);
        }
        for (group, bits) in total.chunks_mut(GROUP).zip(self.present.as_chunks().0) {
            let mut bits = u64::from_le_bytes(*bits);
            let own = words.split_off(..bits.count_ones() as usize).ok_or(WRONG_LENGTH)?;
            if bits == u64::MAX && group.len() == GROUP {
                add_all(group, own);
                continue;
            }
            for word in own {
                let sum = group.get_mut(bits.trailing_zeros() as usize).ok_or(WRONG_LENGTH)?;
                *sum = sum.wrapping_add(i64::from_le_bytes(*word));
                bits &= bits - 1;
            }
        }
        if words.is_empty() { Ok(()) } else { Err(WRONG_LENGTH) }
    }
}

fn add_all(total: &mut [i64], words: &[[u8; WORD_BYTES]]) {
    for (sum, word) in total.iter_mut().zip(words) {
        *sum = sum.wrapping_add(i64::from_le_bytes(*word));
    }
}
