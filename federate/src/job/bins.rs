//! Agrees on each column's bins, from summed counts.

use jam_learn::agreement::categories::category_bins;
use jam_learn::agreement::edges::number_bins;
use jam_learn::agreement::grid::{Cell, Survey};
use jam_learn::agreement::noisy::{Noise, share_out};
use jam_learn::fixed::{rounded, to_count};
use jam_table::bins::{Bins, Encoding, Feature};
use rayon::prelude::*;

use super::JobError;
use super::roll::Roll;
use super::sites::Sites;
use crate::protocol::{Schema, Step};

/// The rows of each class, and the encoding.
pub fn agree_bins(schema: &Schema, roll: &Roll, sites: &mut Sites<'_>) -> Result<(Vec<u64>, Encoding), JobError> {
    let (active, cohort, noise) = (roll.active(), u64::from(roll.cohort()), sites.noise());
    let sums = sites.sum(&active, Step::Count(schema.clone()))?;
    let (named, roots) = sums.split_at(schema.named_counts());
    let (classes, mut named) = named.split_at(schema.classes.len());
    let rows = active.iter().filter(|&&site| !sites.is_lost(site)).map(|&site| roll.descriptions[site].rows).sum();
    let class_rows = read_classes(classes, rows, noise)?;
    let rows: u64 = class_rows.iter().sum();

    let cells = survey_numbers(roots, cohort.max(rows / 255), &active, sites)?;
    let parts: Vec<_> = schema.columns.iter().flat_map(|column| column.number_parts()).collect();
    let of_runs: Vec<_> = cells.par_iter().zip(parts).map(|(cells, part)| number_bins(cells, cohort, part)).collect();
    let (mut of_runs, mut encoding) = (of_runs.into_iter(), Encoding::default());
    for (column, input) in schema.columns.iter().zip(0..) {
        let counts = named.split_off(..1 + column.categories.len()).expect("the layout has them");
        let missing = noise.read((rows as i64).wrapping_sub(counts[0])).min(rows);
        let mut all_bins: Vec<(Bins, Vec<u64>)> = of_runs.by_ref().take(column.number_parts().len()).collect();
        if all_bins.is_empty() {
            let (counts, others) = read_categories(&counts[1..], rows - missing, noise);
            all_bins = category_bins(&column.categories, &counts, counts.iter().sum::<u64>() + others);
        }
        for (bins, mut bin_rows) in all_bins {
            let name = match &bins {
                Bins::Numbers { part: Some(part), .. } => format!("{} {}", column.input.name, part.name()),
                _ => column.input.name.clone(),
            };
            if noise.is_some() {
                // The rows that noise hid are in some bin too.
                bin_rows = share_out(rows - missing, &Vec::from_iter(bin_rows.iter().map(|&rows| rows as f64 + 1e-9)));
            }
            let shares =
                std::iter::once(missing).chain(bin_rows).map(|count| rounded(count as f32 / rows as f32).min(1.0));
            encoding.features.push(Feature { input, name, bins, shares: shares.collect() });
        }
        encoding.inputs.push(column.input.clone());
    }
    Ok((class_rows, encoding))
}

/// The sites have told their `rows` exactly, and have named only classes that they hold.
fn read_classes(counts: &[i64], rows: u64, noise: Noise) -> Result<Vec<u64>, JobError> {
    let mut class_rows: Vec<u64> = counts.iter().map(|&count| to_count(count).max(noise.is_some().into())).collect();
    if class_rows.contains(&0) {
        return Err(JobError::Data("a site's counts of its classes contradict its description".into()));
    }
    let counted: u64 = class_rows.iter().sum();
    if let Some(commonest) = class_rows.iter_mut().max().filter(|_| noise.is_some()) {
        *commonest = (*commonest + rows).saturating_sub(counted).max(1);
    }
    Ok(class_rows)
}

/// The rows of each named category, and the other ones among so many `filled` cells.
fn read_categories(counts: &[i64], filled: u64, noise: Noise) -> (Vec<u64>, u64) {
    // A category has a name only because some site holds it.
    let rows: Vec<u64> = counts.iter().map(|&count| to_count(count).max(noise.is_some().into())).collect();
    let others = noise.of_many(1 + rows.len()).read(filled as i64 - rows.iter().sum::<u64>() as i64);
    (rows, others)
}

/// From the first level's counts to the occupied cells of each run of numbers.
fn survey_numbers(
    roots: &[i64],
    crowd: u64,
    active: &[usize],
    sites: &mut Sites<'_>,
) -> Result<Vec<Vec<Cell>>, JobError> {
    let grid = sites.basis().grid();
    let mut surveys: Vec<Survey> =
        roots.chunks(grid.root_cells()).map(|_| Survey::new(grid, crowd, sites.noise())).collect();
    let absorb = |surveys: &mut [Survey], mut counts: &[i64]| -> Vec<Vec<u32>> {
        let own = |survey: &Survey| counts.split_off(..survey.pending()).unwrap_or_default();
        let own: Vec<&[i64]> = surveys.iter().map(own).collect();
        surveys.par_iter_mut().zip(own).map(|(survey, counts)| survey.absorb(counts)).collect()
    };
    let mut crowded = absorb(&mut surveys, roots);
    while crowded.iter().any(|cells| !cells.is_empty()) {
        crowded = absorb(&mut surveys, &sites.sum(active, Step::Refine(crowded))?);
    }
    Ok(surveys.into_par_iter().map(Survey::into_cells).collect())
}
