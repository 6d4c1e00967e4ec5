//! Has a detector fitted across sites.
//!
//! The scaling comes from the agreed bins. Each site replaces its reference rows by means, and the method's members are
//! built on all sites' means together, so that a row is ordinary if it is like any site's rows, and no part of the
//! detector can copy a row's values. The threshold comes from summed counts of the sites' scores.

use jam_learn::agreement::grid::Survey;
use jam_learn::detect::cohorts::Means;
use jam_learn::detect::{DetectorSpec, Fitting, LEAST_ROWS, Purpose, cdfs, scaling, summarise};
use jam_learn::fixed::rounded;
use jam_model::detect::{EmpiricalCdf, Ensemble};
use jam_model::points::Points;
use jam_model::{Model, Stack, Summary};

use super::agree::{Agreement, agree};
use super::sites::Sites;
use super::{JobError, Progress, Stage};
use crate::JobSpec;
use crate::protocol::{Answer, DetectAsk, Question, Step, View};

/// Novelty is worked out for every row that a classifier scores, so it is fitted on fewer rows than outliers are.
const NOVELTY_ROWS: usize = 25_000;
/// About how many rows set the threshold.
const SCORED_ROWS: usize = 100_000;

/// The whole of a job without a label.
pub fn run(spec: &JobSpec, mut sites: Sites<'_>) -> Result<Model, JobError> {
    spec.check().map_err(|error| JobError::Data(error.to_string()))?;
    let mut agreement = agree(spec, false, &mut sites)?;
    sites.report(Progress::starting(Stage::Fitting));
    fit(spec, &mut agreement, &mut sites)?;
    let Agreement { summary, encoding, detector, .. } = agreement;
    let summary = Summary { label: String::new(), classes: Vec::new(), class_rows: Vec::new(), ..summary };
    let stack = Stack { bias: Vec::new(), members: Vec::new() };
    Ok(Model { summary: sites.finish(summary), encoding, stack, detector })
}

/// Adds the detector that the job asks for, if any, to the agreement. The sites' rows must not be binned yet.
pub fn fit(job: &JobSpec, agreement: &mut Agreement, sites: &mut Sites<'_>) -> Result<(), JobError> {
    let Some(spec) = &job.detector else { return Ok(()) };
    let rows = agreement.summary.rows;
    let scaling = scaling::of_encoding(&agreement.encoding, rows);
    let view = |wanted: usize| View {
        inputs: agreement.encoding.inputs.clone(),
        scaling: scaling.clone(),
        share: rounded(wanted as f32 / rows as f32).min(1.0),
    };
    let most_rows = if spec.purpose == Purpose::Novelty { NOVELTY_ROWS } else { spec.most_rows() };
    let (points, cohort) = gather_means(view(most_rows), spec, agreement, sites)?;
    let fitting = Fitting { points: &points, scaling: &scaling, rows: rows as usize, spec, seed: job.seed };
    let fitted = fitting.fit().map_err(JobError::Data)?;
    let scores = count_scores(view(SCORED_ROWS), &fitted.ensemble, agreement, sites)?;
    let detector = fitting.finish(fitted, &scores);
    let unsound = |problem| JobError::Data(format!("the sites' means and sums gave no usable detector, as {problem}"));
    detector.check(&agreement.encoding.inputs).map_err(unsound)?;
    agreement.summary.detector = Some(summarise(&detector, spec, cohort));
    agreement.detector = Some(detector);
    Ok(())
}

/// The means of every site that shares them, and the least of those sites' cohorts.
fn gather_means(
    view: View,
    spec: &DetectorSpec,
    Agreement { active, descriptions, encoding, .. }: &Agreement,
    sites: &mut Sites<'_>,
) -> Result<(Points, u32), JobError> {
    let (sharing, others): (Vec<usize>, Vec<usize>) =
        active.iter().partition(|&&site| descriptions[site].share.allows_members());
    let Some(cohort) = sharing.iter().map(|&site| descriptions[site].cohort.max(1)).min() else {
        let problem = "a detector is built on the sites' means, which --share sums keeps at home at every site";
        return Err(JobError::Data(format!("{problem}; one at least must share `all` or `models`")));
    };
    for site in others {
        let notice = "its --share keeps its means at home, so rows that only it has will look odd";
        sites.notices.at_site(&sites.names[site], notice.into());
    }
    let (width, limits) = (view.scaling.width(), scaling::limits(&view.scaling, encoding));
    let question = Question::Step(Step::Detect(DetectAsk::Means { view, limits }));
    let mut all =
        sites.ask(&sharing, question, |answer| if let Answer::Means(means) = answer { Some(means) } else { None })?;
    for (site, means) in &all {
        means.check(width, descriptions[*site].rows).map_err(|problem| sites.blame(*site, problem))?;
    }
    if sites.is_guarded() {
        // Every site is sent the detector, and the order of its points must not tell whose they are.
        all.sort_by_key(|&(site, _)| descriptions[site].tag);
    }
    let all: Vec<Means> = all.into_iter().map(|(_, means)| means).collect();
    let points = Means::pooled(&all, width, cohort, spec.most_rows());
    if points.rows() < LEAST_ROWS {
        return Err(JobError::Data(format!(
            "a detector needs {LEAST_ROWS} means of at least {cohort} different rows each, and the sites' rows give \
             {}; add rows, or lower --cohort",
            points.rows()
        )));
    }
    Ok((points, cohort))
}

/// Counts the sites' scores on the grid that their numbers were counted on.
fn count_scores(
    view: View,
    ensemble: &Ensemble,
    agreement: &Agreement,
    sites: &mut Sites<'_>,
) -> Result<EmpiricalCdf, JobError> {
    // Only a fifth of the rows may be scored, and a cell should hold at most a 200th of those.
    let crowd = agreement.summary.rows.min(SCORED_ROWS as u64) / 1000;
    let mut survey = Survey::new(sites.basis().grid(), crowd.max(agreement.cohort.into()), sites.noise());
    let mut ask = DetectAsk::Score { view, ensemble: ensemble.clone() };
    while survey.pending() > 0 {
        ask = DetectAsk::Refine(survey.absorb(&sites.sum(&agreement.active, Step::Detect(ask))?));
    }
    let scores = cdfs::of_cells(&survey.into_cells());
    let too_few = |_| JobError::Data("too few rows were held out to set the detector's threshold; add rows".into());
    scores.check().map_err(too_few).map(|()| scores)
}
