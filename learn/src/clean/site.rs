//! Cleaning within a job. Held-out rows are neither removed nor looked at, so the figures stay honest.

use jam_model::text::{counted, printable, with_commas};

use super::{Cleaning, Filter};
use crate::Examples;
use crate::agreement::noisy::Noise;
use crate::fixed::to_count;
use crate::shard::Shard;

/// The shard without the training rows that `filter` removes; and each class's training, flagged and removed rows.
pub fn clean_shard(shard: &Shard, filter: Filter, seed: u64) -> (Shard, Vec<i64>) {
    let mut parts = shard.parts.clone();
    let training = parts.pop().unwrap_or_default();
    let rows: Vec<u32> = (training.start as u32..training.end as u32).collect();
    let examples = Examples::from_shard(shard, &rows, shard.class_rows(0..training.start));
    let (goes, counts) = Cleaning { filter, spares_rare_classes: true, seed }.removals(&examples);

    let staying = rows.into_iter().zip(goes).filter(|(_, goes)| !goes).map(|(row, _)| row);
    let kept: Vec<u32> = (0..training.start as u32).chain(staying).collect();
    parts.push(training.start..kept.len());
    let cleaned = Shard {
        features: shard.features.clone(),
        classes: shard.classes,
        bins: shard.bins.select(&kept),
        labels: kept.iter().map(|&row| shard.labels[row as usize]).collect(),
        weights: kept.iter().filter_map(|&row| shard.weights.get(row as usize).copied()).collect(),
        groups: kept.iter().filter_map(|&row| shard.groups.get(row as usize).copied()).collect(),
        side: shard.side.clone(),
        keys: kept.iter().map(|&row| shard.keys[row as usize]).collect(),
        parts,
    };
    (
        cleaned,
        counts.iter().flat_map(|class| [class.rows, class.flagged, class.removed]).map(|count| count as i64).collect(),
    )
}

/// What the total of the sites' counts says.
pub fn notices(filter: Filter, classes: &[String], sums: &[i64], noise: Noise) -> Vec<String> {
    let read = |&[rows, flagged, removed]: &[i64; 3]| {
        let (removed, spared) = (noise.read(removed), noise.of_many(2).read(flagged.wrapping_sub(removed)));
        [to_count(rows), removed + spared, removed]
    };
    let counts = || classes.iter().zip(sums.as_chunks::<3>().0).map(|(class, sums)| (printable(class), read(sums)));
    let total = |place: usize| counts().map(|(_, counts)| counts[place]).sum::<u64>();
    let share = |(class, [rows, _, removed]): (String, [u64; 3])| {
        format!("{} of {} `{class}`", with_commas(removed), with_commas(rows))
    };
    let shares: Vec<String> = counts().filter(|(_, counts)| counts[2] > 0).map(share).collect();
    let mut notices = vec![format!(
        "--clean {} left out {} of {}{}{}",
        filter.name(),
        with_commas(total(2)),
        counted(total(0), "training row"),
        if shares.is_empty() { "" } else { ": " },
        shares.join(", ")
    )];
    for (class, [_, flagged, removed]) in counts().filter(|(_, counts)| counts[1] > counts[2]) {
        let spared = counted(flagged - removed, "flagged row");
        notices
            .push(format!("--clean kept {spared} of class `{class}`, as too much of it looks mislabelled to be noise"));
    }
    notices
}
