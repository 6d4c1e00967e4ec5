//! Tells copies of one record from different records that look alike.
//!
//! Copies must share a fold, or a member is tested on what it learned. Lookalikes must not, or no member ever sees
//! the kind of row that it is tested on.

use jam_learn::hash::mix;

/// More equal rows than this are a common kind of row, not copies.
const MOST_COPIES: usize = 20;

/// Gives lookalikes keys of their own. Equal keys are lookalikes if the columns have so few values that rows
/// `recur` by chance, if they are many, or if equal rows at this site mostly differ in their labels.
pub fn separate_lookalikes(keys: &mut [u32], labels: &[u8], recur: bool, site_salt: u32) {
    let mut by_key: Vec<u64> = keys.iter().zip(0..).map(|(&key, row)| u64::from(key) << 32 | row).collect();
    by_key.sort_unstable();
    let row_of = |entry: &u64| *entry as u32 as usize;
    let groups = || by_key.chunk_by(|a, b| a >> 32 == b >> 32);

    // Most groups hold only the commonest class, whichever they are, so it is the other rows that tell.
    let mut class_rows = [0usize; 256];
    labels.iter().for_each(|&label| class_rows[usize::from(label)] += 1);
    let commonest = (0..=255).max_by_key(|&class: &u8| class_rows[usize::from(class)]);
    let (mut repeated, mut telling, mut mixed) = (0, 0, 0);
    for group in groups().filter(|group| group.len() > 1) {
        let labels = || group.iter().map(|entry| labels[row_of(entry)]);
        let uncommon = labels().filter(|&label| Some(label) != commonest).count();
        repeated += group.len();
        telling += uncommon;
        mixed += if labels().min() == labels().max() { 0 } else { uncommon };
    }
    let all_are_lookalikes = recur || 10 * repeated > keys.len() && 2 * mixed > telling;
    for group in groups().filter(|group| all_are_lookalikes || group.len() > MOST_COPIES) {
        for (row, copy) in group.iter().map(row_of).zip(0..) {
            keys[row] = mix(mix(keys[row] ^ site_salt).wrapping_add(copy));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distinct_after(copies: u32, label: fn(u32) -> bool, recur: bool) -> usize {
        let mut keys: Vec<u32> = (0..1_200).map(|row| mix(row / copies)).collect();
        separate_lookalikes(&mut keys, &(0..1_200).map(|row| u8::from(label(row))).collect::<Vec<_>>(), recur, 7);
        keys.into_iter().collect::<std::collections::HashSet<_>>().len()
    }

    #[test]
    fn only_true_copies_keep_one_key() {
        assert_eq!(distinct_after(4, |row| row / 4 % 9 == 0, false), 300);
        assert_eq!(distinct_after(4, |row| row / 4 % 9 == 0, true), 1_200);
        assert_eq!(distinct_after(4, |row| row % 99 == 0, false), 1_200);
        assert_eq!(distinct_after(30, |row| row / 30 % 9 == 0, false), 1_200);
    }
}
