//! The first steps of a job: who takes part, with which classes and columns, in which bins.

use jam_learn::fixed::rounded;
use jam_learn::stacking::Pairing;
use jam_model::{ColumnSummary, Shape, SiteState, SiteSummary, Split, Summary};
use jam_table::bins::Encoding;
use jam_table::{Conventions, SideNames, category_key, means_fraud, positive_by_spelling};

use super::bins::agree_bins;
use super::dating::{Dating, date_rows};
use super::roll::Roll;
use super::sites::Sites;
use super::weighing::{self, Weighed};
use super::{JobError, Progress, Stage};
use crate::JobSpec;
use crate::job::schema::agree_zones;
use crate::notices::Notices;
use crate::protocol::Description;

/// How many times as many rows the other class must have, for one to be taken as the positive class by its rarity.
const CLEARLY_COMMONER: f64 = 1.5;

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
    /// For [`Binning::most_weights`](crate::protocol::Binning::most_weights).
    pub most_weights: Vec<f32>,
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
    /// How far one candidate may count as differing from another on a row, in a guarded job. A larger reach needs more
    /// noise, which only more rows can bear.
    pub fn reach(&self, sites: &Sites<'_>) -> Option<f32> {
        let rows = &self.summary.class_rows;
        let uncommon = (self.summary.rows - rows.iter().copied().max().unwrap_or(0)) as f32;
        let reach = rounded(0.6 * uncommon.sqrt().sqrt()).clamp(1.5, 10.0);
        sites.is_guarded().then_some(reach)
    }

    /// The total weight of each class, as shards hold weights.
    pub fn class_weights(&self) -> Vec<f64> {
        self.summary.class_totals().into_iter().map(|total| total / self.weight_unit).collect()
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape { features: &self.encoding.features, classes: self.summary.classes.len() }
    }
}

/// With `needs_positive`, it also settles which class is the positive one.
pub fn agree(spec: &JobSpec, needs_positive: bool, sites: &mut Sites<'_>) -> Result<Agreement, JobError> {
    sites.report(Progress::starting(Stage::Loading));
    let mut roll = Roll::call(spec, sites)?;
    let (dating, mut split) = choose_rows(spec, &mut roll, sites)?;
    let schema = roll.schema(spec, sites.names, &mut sites.notices)?;
    let (mut weight_unit, mut most_weights) =
        (1.0, vec![1.0; if sites.is_guarded() { schema.classes.len() } else { 0 }]);
    if spec.rows.side.weight.is_some() || spec.rows.sample_negatives.is_some() {
        let Weighed { rows, weights, limits } = weighing::weigh(&schema.classes, &roll, sites)?;
        (weight_unit, split.class_weights) = (weighing::unit(&rows, &weights), weights);
        most_weights = limits.iter().map(|limit| ((limit / weight_unit) as f32).max(1.0)).collect();
    }
    let (active, cohort) = (roll.active(), roll.cohort());

    sites.report(Progress::starting(Stage::Binning));
    let (class_rows, encoding) = agree_bins(&schema, &roll, sites)?;
    let descriptions = roll.descriptions;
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
    let positive = needs_positive
        .then(|| positive_class(spec, &schema.classes, &class_rows, &split.class_weights, &mut sites.notices));
    let conventions = Conventions { zones: agree_zones(&descriptions, &mut sites.notices), ..Conventions::default() };
    let summary = Summary {
        label: spec.label.clone(),
        positive: positive.transpose().map_err(JobError::Data)?.flatten(),
        conventions: Some(conventions),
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
        most_weights,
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

fn positive_class(
    spec: &JobSpec,
    classes: &[String],
    rows: &[u64],
    weights: &[f64],
    notices: &mut Notices,
) -> Result<Option<String>, String> {
    let Some(wanted) = &spec.positive else {
        let ([first, second], &[first_rows, second_rows]) = (classes, rows) else { return Ok(None) };
        // Weights that undo sampling tell which class is rare, and those that balance the classes do not.
        let rarer = |totals: [f64; 2], ratio: f64| (0..2).find(|&class| ratio * totals[class] <= totals[1 - class]);
        let by_weight = || rarer(weights.try_into().ok()?, 2.0);
        let by_rows = || rarer([first_rows as f64, second_rows as f64], CLEARLY_COMMONER);
        let class = positive_by_spelling([first, second]).or_else(by_weight).or_else(by_rows);
        if class.is_none() {
            let question = format!(
                "it is not clear which class of `{}` is the one to catch, as neither is rare; pass --positive {first} or \
                 --positive {second}",
                spec.label
            );
            // Two kinds of raisin need no decision, but a label such as `is_fraud` does.
            if spec
                .label
                .split(|letter: char| !letter.is_alphabetic())
                .any(|word| word.len() > 1 && means_fraud(word) == Some(true))
            {
                return Err(question);
            }
            notices.add(format!("the model gives no `score` or `decision`: {question}"));
        }
        return Ok(class.map(|class| classes[class].clone()));
    };
    let found = classes.iter().find(|class| category_key(class) == category_key(wanted)).cloned();
    let known = || classes.iter().take(20).map(String::as_str).collect::<Vec<_>>().join(", ");
    found
        .map(Some)
        .ok_or_else(|| format!("--positive is `{wanted}`, but the classes of `{}` are {}", spec.label, known()))
}
