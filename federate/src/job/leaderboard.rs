//! Ranks every learner of a job, and every combiner of them, on the same held-out rows.

use std::collections::BTreeMap;
use std::time::Duration;

use jam_learn::fixed::from_fixed;
use jam_learn::hash::{mix, unit};
use jam_learn::stacking::Combining;
use jam_model::{Member, Model, Scorer, Stack, Summary, Validation};
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Feature};
use serde::{Deserialize, Serialize};

use super::agree::Agreement;
use super::combiners::{Combination, Panel};
use super::judge::judge;
use super::members::{self, FittedMember};
use super::plan::Plan;
use super::sites::Sites;
use super::{Federation, JobError, Progress, prepare};
use crate::protocol::Step;
use crate::{JobSpec, Meta};

/// Scoring is timed on this many rows, at the best of this many passes.
const TIMED_ROWS: usize = 4 * BLOCK_ROWS;
const TIMED_PASSES: usize = 3;

/// The time since some fixed moment. The caller lends it, and its readings are only ever reported.
pub type Stopwatch<'a> = &'a dyn Fn() -> Duration;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaderboard {
    /// What the sites agreed on. It has no members or figures.
    pub job: Summary,
    /// The lowest log loss first.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
    /// Those that it scores a row with.
    pub members: usize,
    pub validation: Validation,
    /// For all folds. A combiner's includes that of every learner.
    pub fit_seconds: f64,
    /// For each row of a batch, on one thread.
    pub score_microseconds: f64,
    /// The mean of its disagreements with the learners, other than itself.
    pub disagreement: Option<f64>,
    /// For each other entry, the share of the held-out rows on which the two predict different classes.
    pub disagreements: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    /// The mean of its members, if it has one at each of several sites.
    Learner,
    Combiner,
}

struct Contender {
    name: &'static str,
    kind: EntryKind,
    combination: Combination,
    fit_time: Duration,
}

/// Fits the members that [`run_job`](super::run_job) would, once, and gives each combiner the figures that it would.
pub fn compare(
    spec: &JobSpec,
    sites: &[String],
    federation: &mut dyn Federation,
    progress: &mut dyn FnMut(Progress),
    stopwatch: Stopwatch<'_>,
) -> Result<Leaderboard, JobError> {
    let (spec, mut sites) = (&JobSpec { meta: Meta::Stack, ..spec.clone() }, Sites::new(sites, federation, progress));
    let (mut agreement, plan) = prepare(spec, None, &mut sites)?;
    // Training fits learners side by side. One at a time, each has a time of its own.
    let (mut members, mut fit_times) = (Vec::new(), Vec::new());
    for learner in plan.learners() {
        let start = stopwatch();
        members.extend(members::fit(spec, &agreement, &plan.only(learner), &mut sites)?);
        fit_times.push(stopwatch() - start);
    }
    members::sort(&mut members, &agreement, &sites);
    if plan.learners().any(|learner| members.iter().all(|member| member.learner.name != learner.name)) {
        return Err(members::all_lost());
    }

    let contenders = contenders(&agreement, &plan, &members, &fit_times, stopwatch, &mut sites)?;
    let disagreements = disagreements(&contenders, &agreement, &mut sites)?;
    let (job, rows) = (agreement.summary.clone(), made_up_rows(&agreement.encoding.features));
    let learners: Vec<&str> = plan.learners().map(|learner| learner.name).collect();
    // Any further notices would be about one entry's thresholds, which nothing will use.
    let (mut entries, notices) = (Vec::new(), std::mem::take(&mut sites.notices));
    for (Contender { name, kind, combination, fit_time }, disagreements) in contenders.into_iter().zip(disagreements) {
        judge(spec, &mut agreement, plan.holdout.folds, &combination.by_half, &mut sites)?;
        let validation = std::mem::replace(&mut agreement.summary, job.clone()).validation;
        let validation = validation.ok_or_else(|| JobError::Data("there are too few rows to hold any out".into()))?;
        let weighted = members.iter().zip(&combination.weights).filter(|(_, weight)| **weight != 0.0);
        let of_first_fold = |(member, &weight): (&FittedMember, &f32)| Member {
            name: member.name.clone(),
            weight,
            classifier: member.folds[0].clone(),
        };
        let weighted: Vec<Member> = weighted.map(of_first_fold).collect();
        let others: Vec<f64> = learners.iter().filter_map(|&learner| disagreements.get(learner).copied()).collect();
        entries.push(Entry {
            name: name.into(),
            kind,
            members: weighted.len(),
            validation,
            fit_seconds: fit_time.as_secs_f64(),
            score_microseconds: scoring_time(combination.into_stack(weighted), &agreement, &rows, stopwatch),
            disagreement: (!others.is_empty()).then(|| others.iter().sum::<f64>() / others.len() as f64),
            disagreements,
        });
    }
    sites.notices = notices;
    entries.sort_by(|a, b| a.validation.log_loss.total_cmp(&b.validation.log_loss));
    Ok(Leaderboard { job: sites.finish(job), entries })
}

fn contenders(
    agreement: &Agreement,
    plan: &Plan,
    members: &[FittedMember],
    fit_times: &[Duration],
    stopwatch: Stopwatch<'_>,
    sites: &mut Sites<'_>,
) -> Result<Vec<Contender>, JobError> {
    let mut combiners = Vec::new();
    for meta in Meta::all().into_iter().filter(|&meta| meta != Meta::None) {
        match plan.obstacle_to(meta) {
            Some(obstacle) => sites.notices.add(obstacle),
            None => combiners.push(meta),
        }
    }
    let start = stopwatch();
    let mut panel = Panel::score(agreement, plan, members, &combiners, sites)?;
    let shared_time = fit_times.iter().sum::<Duration>() + (stopwatch() - start);
    let mut contenders = Vec::new();
    for (learner, &fit_time) in plan.learners().zip(fit_times) {
        let (name, combination) = (learner.name, panel.mean_of(learner.name));
        contenders.push(Contender { name, kind: EntryKind::Learner, combination, fit_time });
    }
    for meta in combiners {
        let start = stopwatch();
        let (combination, fit_time) = (panel.fit(meta, sites)?, shared_time + (stopwatch() - start));
        contenders.push(Contender { name: meta.name(), kind: EntryKind::Combiner, combination, fit_time });
    }
    Ok(contenders)
}

/// For each contender, [`Entry::disagreements`].
fn disagreements(
    contenders: &[Contender],
    agreement: &Agreement,
    sites: &mut Sites<'_>,
) -> Result<Vec<BTreeMap<String, f64>>, JobError> {
    let pairs = Combining::pairs(contenders.len());
    let models = contenders.iter().map(|contender| contender.combination.by_half.clone()).collect();
    let ask = Step::Combine(Combining::Disagreements(models));
    let sums = sites.sum(&agreement.active, ask)?;
    let mut found = vec![BTreeMap::new(); contenders.len()];
    for ((later, earlier), &sum) in pairs.zip(&sums[1..]) {
        let share = (from_fixed(sum) / from_fixed(sums[0]).max(1e-9)).clamp(0.0, 1.0);
        found[later].insert(contenders[earlier].name.to_owned(), share);
        found[earlier].insert(contenders[later].name.to_owned(), share);
    }
    Ok(found)
}

/// The coordinator has no rows, so it draws each cell by the shares of its feature's bins.
fn made_up_rows(features: &[Feature]) -> BinMatrix {
    let mut rows = BinMatrix::new(TIMED_ROWS, features.len());
    for (index, feature) in features.iter().enumerate() {
        let draw = |row: usize| {
            let mut left = unit(mix((index * TIMED_ROWS + row) as u32));
            let is_reached = |share: &f32| {
                left -= share;
                left < 0.0
            };
            feature.shares.iter().position(is_reached).unwrap_or(0) as u8
        };
        rows.set_feature(index, &(0..TIMED_ROWS).map(draw).collect::<Vec<_>>());
    }
    rows
}

/// In microseconds a row.
fn scoring_time(stack: Stack, agreement: &Agreement, rows: &BinMatrix, stopwatch: Stopwatch<'_>) -> f64 {
    let scorer = Scorer::new(&Model {
        summary: agreement.summary.clone(),
        encoding: agreement.encoding.clone(),
        stack,
        detector: None,
    });
    let pass = |_| {
        let start = stopwatch();
        std::hint::black_box(scorer.score_bins(rows));
        stopwatch() - start
    };
    (0..TIMED_PASSES).map(pass).min().unwrap_or_default().as_secs_f64() * 1e6 / rows.rows() as f64
}
