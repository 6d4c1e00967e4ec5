//! Rows that stand for more or less than one: thinning the commonest class, and the unit in which weights are summed.

use jam_learn::agreement::octaves;
use jam_learn::fixed::{from_wide, rounded, to_count};
use jam_table::category_key;

use super::JobError;
use super::roll::Roll;
use super::sites::Sites;
use crate::JobSpec;
use crate::notices::Notices;
use crate::protocol::Step;

/// In the job's unit. Losses and their derivatives then fit their fixed-point sums.
const MOST_TOTAL_WEIGHT: f64 = 1e9;

/// For each class.
pub struct Weighed {
    pub rows: Vec<u64>,
    pub weights: Vec<f64>,
    /// The most that one row weighs in a guarded job. Empty in an exact one.
    pub limits: Vec<f64>,
}

pub fn weigh(classes: &[String], roll: &Roll, sites: &mut Sites<'_>) -> Result<Weighed, JobError> {
    let limits = if sites.is_guarded() { find_limits(classes, roll, sites)? } else { Vec::new() };
    let limited = classes.iter().enumerate().map(|(class, name)| (name.clone(), limits.get(class).copied()));
    let sums = sites.sum(&roll.active(), Step::Weigh(limited.collect()))?;
    let (mut rows, mut weights): (Vec<u64>, Vec<f64>) =
        sums.chunks(3).map(|class| (to_count(class[0]), from_wide([class[1], class[2]]))).unzip();
    // Every class has a row, whatever the noise says.
    for ((rows, weight), limit) in rows.iter_mut().zip(&mut weights).zip(&limits) {
        *rows = (*rows).max(1);
        *weight = weight.clamp(limit / 2.0, *rows as f64 * limit);
    }
    match classes.iter().zip(&weights).find(|(_, weight)| **weight <= 0.0) {
        Some((class, _)) => Err(JobError::Data(format!("class `{class}` weighs next to nothing; scale --weight up"))),
        None => Ok(Weighed { rows, weights, limits }),
    }
}

/// A class with too few rows to tell gets the highest limit of the others.
fn find_limits(classes: &[String], roll: &Roll, sites: &mut Sites<'_>) -> Result<Vec<f64>, JobError> {
    let counts = sites.sum(&roll.active(), Step::CountWeights(classes.to_vec()))?;
    let tops: Vec<Option<f64>> =
        counts.chunks(octaves::CELLS).map(|counts| octaves::top(counts, sites.noise())).collect();
    let too_few = || JobError::Data("guarded sums need more rows of like weight; add rows, or drop --weight".into());
    let highest = tops.iter().flatten().copied().reduce(f64::max).ok_or_else(too_few)?;
    Ok(tops.into_iter().map(|top| top.unwrap_or(highest)).collect())
}

/// Has the sites keep `share` of the commonest class's rows.
pub fn thin(spec: &JobSpec, share: f64, roll: &mut Roll, sites: &mut Sites<'_>) -> Result<(), JobError> {
    let schema = roll.schema(spec, sites.names, &mut Notices::default())?;
    let rows = weigh(&schema.classes, roll, sites)?.rows;
    let commonest = (0..rows.len()).min_by_key(|&class| std::cmp::Reverse(rows[class])).unwrap_or(0);
    let class = schema.classes[commonest].clone();
    if spec.positive.as_ref().is_some_and(|positive| category_key(positive) == category_key(&class)) {
        let problem =
            format!("--sample-negatives thins the commonest class, but that is the --positive one, `{class}`");
        return Err(JobError::Data(format!("{problem}; drop one of the two flags")));
    }
    let inputs = schema.columns.into_iter().map(|column| column.input).collect();
    roll.describe_again(Step::Thin { class: class.clone(), share, inputs }, sites)?;
    let mut left = roll.descriptions.iter().flat_map(|site| &site.classes);
    match left.any(|other| category_key(other) == category_key(&class)) {
        true => Ok(()),
        false => {
            Err(JobError::Data(format!("--sample-negatives leaves no row of class `{class}`; give a larger share")))
        }
    }
}

/// The mean weight of the lightest class, so that a class that was not sampled counts row by row, as penalties expect,
/// and weights that are all 1,000 are all 1.
pub fn unit(class_rows: &[u64], class_weights: &[f64]) -> f64 {
    let means = class_weights.iter().zip(class_rows).map(|(weight, &rows)| weight / rows.max(1) as f64);
    let most_total = MOST_TOTAL_WEIGHT.max(class_rows.iter().sum::<u64>() as f64);
    let unit = means.fold(f64::INFINITY, f64::min).max(class_weights.iter().sum::<f64>() / most_total);
    rounded(unit as f32).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_is_the_lightest_class_unless_the_sums_would_overflow() {
        assert_eq!(unit(&[500, 100], &[500_000.0, 100.0]), 1.0);
        assert_eq!(unit(&[500, 100], &[4_000.0, 800.0]), 8.0);
        assert_eq!(unit(&[64_000_000, 100], &[64e9, 100.0]), 64.0);
    }
}
