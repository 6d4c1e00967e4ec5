//! Sums on the wire: the numbers that are not 0, and a bitmap of where they go.

use bytes::Bytes;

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

impl Sums {
    pub fn plain(mut numbers: Vec<i64>) -> Self {
        let length = numbers.len();
        let mut present = Vec::with_capacity(length.div_ceil(GROUP) * WORD_BYTES);
        let mut kept = 0;
        for start in (0..length).step_by(GROUP) {
            let (end, mut bits) = (length.min(start + GROUP), 0u64);
            if numbers[start..end].iter().fold(0, |any, number| any | number) != 0 {
                // No branch for each number, since zeros come in no pattern that a processor could predict.
                for at in start..end {
                    let number = numbers[at];
                    numbers[kept] = number;
                    kept += usize::from(number != 0);
                    bits = bits >> 1 | u64::from(number != 0) << (GROUP - 1);
                }
                bits >>= GROUP - (end - start);
            }
            present.extend(bits.to_le_bytes());
        }
        numbers.truncate(kept);
        Self { length: length as u64, present: present.into(), words: little_endian(numbers), masked: false }
    }

    /// For numbers that already carry their masks, and so have no zeros to leave out.
    pub fn masked(numbers: Vec<i64>) -> Self {
        Self { length: numbers.len() as u64, present: Bytes::new(), words: little_endian(numbers), masked: true }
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
