//! The first steps of a job: who takes part, with which classes and columns, in which bins.

use jam_model::{ColumnSummary, Shape, SiteState, SiteSummary, Split, Summary};
use jam_table::bins::{Bins, Encoding, Feature};
use jam_table::{SideNames, category_key};
use rayon::prelude::*;

use super::dating::{Dating, date_rows};
use super::roll::Roll;
use super::sites::Sites;
use super::{JobError, Progress, Stage, weighing};
use crate::JobSpec;
use crate::agreement::categories::category_bins;
use crate::agreement::edges::number_bins;
use crate::agreement::grid::{Cell, ROOT_CELLS, Survey};
use crate::agreement::schema::Schema;
use crate::fixed::{rounded, to_count};
use crate::protocol::{Description, Step};
use crate::stacking::Pairing;

pub struct Agreement {
    /// One for each site, whether it takes part or not.
    pub descriptions: Vec<Description>,
    /// The sites that take part.
    pub active: Vec<usize>,
    /// The strictest of their cohorts, which binds whatever is made from their sums.
    pub cohort: u32,
    pub encoding: Encoding,
    /// A weight in a shard, times this, is the weight in the data.
    pub weight_unit: f64,
    /// `None` unless a column dates the rows.
    pub dating: Option<Dating>,
    /// All that is known before any fitting.
    pub summary: Summary,
    /// `Some` once sites have scored the serving model.
    pub pairing: Option<Pairing>,
    /// `Some` once it is fitted, if the job asks for one.
    pub detector: Option<jam_model::detect::Detector>,
}

impl Agreement {
    /// The total weight of each class, as shards hold weights.
    pub fn class_weights(&self) -> Vec<f64> {
        self.summary.class_totals().into_iter().map(|total| total / self.weight_unit).collect()
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape { features: &self.encoding.features, classes: self.summary.classes.len() }
    }
}

pub fn agree(spec: &JobSpec, sites: &mut Sites<'_>) -> Result<Agreement, JobError> {
    sites.report(Progress::starting(Stage::Loading));
    let mut roll = Roll::call(spec, sites)?;
    let (dating, mut split) = choose_rows(spec, &mut roll, sites)?;
    let schema = roll.schema(spec, sites.names, &mut sites.notices)?;
    let mut weight_unit = 1.0;
    if spec.rows.side.weight.is_some() || spec.rows.sample_negatives.is_some() {
        let (class_rows, class_weights) = weighing::weigh(&schema.classes, &roll, sites)?;
        (weight_unit, split.class_weights) = (weighing::unit(&class_rows, &class_weights), class_weights);
    }
    let (active, cohort, descriptions) = (roll.active(), roll.cohort(), roll.descriptions);

    sites.report(Progress::starting(Stage::Binning));
    let (class_rows, encoding) = agree_bins(&schema, &active, cohort.into(), sites)?;
    for (class, rows) in schema.classes.iter().zip(&class_rows).filter(|(_, rows)| **rows < 5 && class_rows.len() > 2) {
        let rows = if *rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") };
        sites.notices.add(format!("class `{class}` has only {rows}; if it is a slip, fix it or pass it as --missing"));
    }
    let site_summary = |(name, description): (&String, &Description)| SiteSummary {
        name: name.clone(),
        rows: description.rows,
        state: if description.rows > 0 { SiteState::TookPart } else { SiteState::LeftOut },
        terms: Some(description.terms()),
        ..SiteSummary::default()
    };
    let column_summary =
        |input: &jam_table::bins::Input| ColumnSummary { name: input.name.clone(), column_type: input.column_type };
    let summary = Summary {
        label: spec.label.clone(),
        positive: positive_class(spec, &schema.classes, &class_rows, &split.class_weights).map_err(JobError::Data)?,
        classes: schema.classes,
        rows: class_rows.iter().sum(),
        class_rows,
        seed: spec.seed,
        missing: spec.missing.clone(),
        split,
        columns: encoding.inputs.iter().map(column_summary).collect(),
        sites: sites.names.iter().zip(&descriptions).map(site_summary).collect(),
        ..Summary::default()
    };
    Ok(Agreement {
        descriptions,
        active,
        cohort,
        encoding,
        weight_unit,
        dating,
        summary,
        pairing: None,
        detector: None,
    })
}

/// Leaves the sites with only the rows that the job is to use.
fn choose_rows(spec: &JobSpec, roll: &mut Roll, sites: &mut Sites<'_>) -> Result<(Option<Dating>, Split), JobError> {
    if roll.rows() == 0 {
        let weighted = spec.rows.side.weight.as_ref().map(|weight| format!(" and a weight above 0 in `{weight}`"));
        let (weighted, reasons) = (weighted.unwrap_or_default(), sites.notices.as_reasons());
        let with =
            if spec.is_unlabelled() { String::new() } else { format!(" with a class in column `{}`", spec.label) };
        return Err(JobError::Data(format!("no site has enough rows{with}{weighted}{reasons}")));
    }
    let SideNames { group, weight, amount, .. } = spec.rows.side.clone();
    let mut split = Split { group, weight, amount, label_delay_seconds: spec.rows.label_delay, ..Split::default() };
    let dating = date_rows(&spec.rows, roll, &mut split, sites)?;
    if let Some(share) = spec.rows.sample_negatives.filter(|&share| share < 1.0) {
        let all_rows = roll.rows();
        weighing::thin(spec, share, roll, sites)?;
        split.rows_thinned = all_rows.saturating_sub(roll.rows());
    }
    Ok((dating, split))
}

fn positive_class(spec: &JobSpec, classes: &[String], rows: &[u64], weights: &[f64]) -> Result<Option<String>, String> {
    let Some(wanted) = &spec.positive else {
        // Weights that undo sampling tell which class is rare, and those that balance the classes do not.
        let is_second_rarer = match (rows, weights) {
            (_, [first, second]) if first.max(*second) > 2.0 * first.min(*second) => second < first,
            ([first, second], _) => second <= first,
            _ => return Ok(None),
        };
        return Ok(Some(classes[usize::from(is_second_rarer)].clone()));
    };
    let found = classes.iter().find(|class| category_key(class) == category_key(wanted)).cloned();
    let known = || classes.iter().take(20).map(String::as_str).collect::<Vec<_>>().join(", ");
    found
        .map(Some)
        .ok_or_else(|| format!("--positive is `{wanted}`, but the classes of `{}` are {}", spec.label, known()))
}

/// The rows of each class, and the encoding.
fn agree_bins(
    schema: &Schema,
    active: &[usize],
    cohort: u64,
    sites: &mut Sites<'_>,
) -> Result<(Vec<u64>, Encoding), JobError> {
    let runs: usize = schema.columns.iter().map(|column| column.number_parts().len()).sum();
    let text_columns = schema.columns.iter().filter(|column| column.number_parts().is_empty());
    let name_counts = schema.classes.len() + text_columns.map(|column| 1 + column.categories.len()).sum::<usize>();
    let sums = sites.sum(active, Step::Count(schema.clone()), name_counts + runs * ROOT_CELLS)?;
    let mut counts = sums[..name_counts].iter().map(|&sum| to_count(sum));
    let class_rows: Vec<u64> = counts.by_ref().take(schema.classes.len()).collect();
    let rows = class_rows.iter().sum::<u64>();
    if class_rows.contains(&0) {
        return Err(JobError::Data("a site's counts of its classes contradict its description".into()));
    }
    let cells = survey_numbers(&sums[name_counts..], cohort.max(rows / 255), active, sites)?;
    let parts: Vec<_> = schema.columns.iter().flat_map(|column| column.number_parts()).collect();
    let of_runs: Vec<_> = cells.par_iter().zip(parts).map(|(cells, part)| number_bins(cells, cohort, part)).collect();
    let mut of_runs = of_runs.into_iter();

    let mut encoding = Encoding::default();
    for (column, input) in schema.columns.iter().zip(0..) {
        let mut all_bins: Vec<(Bins, Vec<u64>)> = of_runs.by_ref().take(column.number_parts().len()).collect();
        if all_bins.is_empty() {
            let counts: Vec<u64> = counts.by_ref().take(1 + column.categories.len()).collect();
            all_bins = category_bins(&column.categories, &counts[1..], counts[0]);
        }
        for (bins, bin_rows) in all_bins {
            let name = match &bins {
                Bins::Numbers { part: Some(part), .. } => format!("{} {}", column.input.name, part.name()),
                _ => column.input.name.clone(),
            };
            let missing = rows.saturating_sub(bin_rows.iter().sum());
            let shares =
                std::iter::once(missing).chain(bin_rows).map(|count| rounded(count as f32 / rows as f32).min(1.0));
            encoding.features.push(Feature { input, name, bins, shares: shares.collect() });
        }
        encoding.inputs.push(column.input.clone());
    }
    Ok((class_rows, encoding))
}

/// From the first level's counts to the occupied cells of each run of numbers.
fn survey_numbers(
    roots: &[i64],
    crowd: u64,
    active: &[usize],
    sites: &mut Sites<'_>,
) -> Result<Vec<Vec<Cell>>, JobError> {
    let mut surveys: Vec<Survey> = roots.chunks(ROOT_CELLS).map(|_| Survey::new(crowd)).collect();
    let absorb = |surveys: &mut [Survey], mut counts: &[i64]| -> Vec<Vec<u32>> {
        let own = |survey: &Survey| counts.split_off(..survey.pending()).unwrap_or_default();
        let own: Vec<&[i64]> = surveys.iter().map(own).collect();
        surveys.par_iter_mut().zip(own).map(|(survey, counts)| survey.absorb(counts)).collect()
    };
    let mut crowded = absorb(&mut surveys, roots);
    while let length @ 1.. = surveys.iter().map(Survey::pending).sum() {
        crowded = absorb(&mut surveys, &sites.sum(active, Step::Refine(crowded), length)?);
    }
    Ok(surveys.into_par_iter().map(Survey::into_cells).collect())
}
