//! From a column's counted categories to its features.

use jam_table::bins::{Bins, MAX_CATEGORIES};

/// The most features that one column spills into. Rarer categories are all "other".
const MOST_FEATURES: usize = 16;

/// Each feature's bins, and the rows in each after the missing one. `present` counts the cells that are not empty.
pub fn category_bins(names: &[String], counts: &[u64], present: u64) -> Vec<(Bins, Vec<u64>)> {
    let mut ranked: Vec<(&String, u64)> = names.iter().zip(counts.iter().copied()).collect();
    ranked.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    let feature = |group: &[(&String, u64)]| {
        let other = present.saturating_sub(group.iter().map(|(_, count)| count).sum());
        let rows = std::iter::once(other).chain(group.iter().map(|(_, count)| *count)).collect();
        (Bins::Categories { names: group.iter().map(|(name, _)| (*name).clone()).collect() }, rows)
    };
    if ranked.is_empty() {
        return vec![feature(&[])];
    }
    ranked.chunks(MAX_CATEGORIES).take(MOST_FEATURES).map(feature).collect()
}
