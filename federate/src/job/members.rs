//! Has the members fitted: the joint ones here from sums, while each site fits its own.

use jam_learn::Learner;
use jam_learn::fixed::from_fixed;
use jam_learn::hash::derive_seed;
use jam_learn::holdout::Fit;
use jam_learn::learner::Method;
use jam_learn::stepped::{Guard, Status, Task, drive};
use jam_model::Classifier;

use super::agree::Agreement;
use super::plan::Plan;
use super::sites::Sites;
use super::{JobError, Progress, Stage};
use crate::JobSpec;
use crate::protocol::{Answer, Offer, OwnTask, Question, Step, member_name};

pub struct FittedMember {
    pub name: String,
    pub learner: &'static Learner,
    /// `None` for a joint member.
    pub site: Option<usize>,
    /// One for each fold.
    pub folds: Vec<Classifier>,
    pub on_all_rows: Option<Classifier>,
}

impl FittedMember {
    fn new(
        name: String,
        learner: &'static Learner,
        site: Option<usize>,
        fits: &[Fit],
        mut classifiers: Vec<Classifier>,
    ) -> Self {
        let on_all_rows = (fits.first() == Some(&Fit::All)).then(|| classifiers.remove(0));
        Self { name, learner, site, folds: classifiers, on_all_rows }
    }
}

pub fn fit(
    spec: &JobSpec,
    agreement: &Agreement,
    plan: &Plan,
    sites: &mut Sites<'_>,
) -> Result<Vec<FittedMember>, JobError> {
    sites.report(Progress::starting(Stage::Fitting));
    let own_fits = plan.own_fits();
    let task = |learners: &mut dyn Iterator<Item = &&Learner>| {
        Step::FitOwn(OwnTask {
            learners: learners.map(|learner| learner.name.to_owned()).collect(),
            fits: own_fits.clone(),
        })
    };
    sites.tell(&plan.offering, task(&mut plan.own.iter()))?;
    sites.tell(&plan.going_alone, task(&mut plan.own.iter().filter(|learner| learner.is_baseline)))?;
    let mut members = fit_joint(spec, agreement, plan, sites)?;
    for (site, offers) in ask_members(sites, &plan.offering, Step::Offer)? {
        let classifiers =
            check_offers(offers, &plan.own, own_fits.len(), agreement).map_err(|problem| sites.blame(site, problem))?;
        for (learner, classifiers) in plan.own.iter().zip(classifiers) {
            let name = member_name(&sites.names[site], learner.name);
            members.push(FittedMember::new(name, learner, Some(site), &own_fits, classifiers));
        }
    }
    sort(&mut members, agreement, sites);
    if members.is_empty() { Err(all_lost()) } else { Ok(members) }
}

/// The joint members first, and then site by site. Every site is sent them in this order, so in a guarded job it is that
/// of the sites' tags, which says nothing of whose each member is.
pub fn sort(members: &mut [FittedMember], agreement: &Agreement, sites: &Sites<'_>) {
    let place = |site: usize| (if sites.is_guarded() { agreement.descriptions[site].tag } else { 0 }, site);
    members.sort_by_key(|member| member.site.map(place));
}

pub fn all_lost() -> JobError {
    JobError::Data("every site that was to send its members was lost; bring them back, and train again".into())
}

fn fit_joint(
    spec: &JobSpec,
    agreement: &Agreement,
    plan: &Plan,
    sites: &mut Sites<'_>,
) -> Result<Vec<FittedMember>, JobError> {
    let (mut class_rows, mut class_weights) = (agreement.summary.class_rows.clone(), agreement.class_weights());
    if plan.summing != agreement.active && !plan.joint.is_empty() {
        let sums = sites.sum(&plan.summing, Step::CountClasses)?;
        let read = |pair: &[i64]| match sites.noise().read(pair[0]) {
            0 => (0, 0.0),
            rows => (rows, from_fixed(pair[1]).max(sites.weighted_noise().0)),
        };
        (class_rows, class_weights) = sums.chunks(2).map(read).unzip();
    }
    let proposers =
        plan.summing.iter().map(|&site| &agreement.descriptions[site]).filter(|site| site.share.allows_members());
    let guard = sites.is_guarded().then(|| Guard {
        noise: sites.noise(),
        most_weight: sites.basis().most_weight,
        proposers: proposers.map(|site| (site.tag, site.rows)).collect(),
    });
    let fits = plan.joint_fits(spec.meta);
    let stepper = |learner: &&'static Learner| {
        let Method::Joint(stepper) = learner.method else { return None };
        Some(stepper(Task {
            learner: learner.name,
            shape: agreement.shape(),
            class_rows: &class_rows,
            class_weights: &class_weights,
            holdout: plan.holdout,
            fits: fits.clone(),
            steps: None,
            settings: &spec.settings,
            cohort: agreement.cohort,
            seed: derive_seed(spec.seed, learner.name),
            guard: guard.as_ref(),
        }))
    };
    let mut reported = 0;
    let outcomes = drive(plan.joint.iter().filter_map(stepper).collect(), |asks, status: Status| {
        if std::mem::replace(&mut reported, status.steps) != status.steps {
            let (done, total) = (status.steps.into(), status.planned_steps.map(u64::from));
            sites.report(Progress { stage: Stage::Fitting, done, total, log_loss: status.log_loss });
        }
        sites.sum_with_proposals(&plan.summing, Step::Joint(asks))
    })?;
    let fitted = plan.joint.iter().zip(outcomes);
    Ok(fitted
        .map(|(learner, outcome)| FittedMember::new(learner.name.into(), learner, None, &fits, outcome.classifiers))
        .collect())
}

/// Has sites fit these of their members on all their rows. Those of a site that is lost stay as they are.
pub fn refit(
    mut members: Vec<&mut FittedMember>,
    agreement: &Agreement,
    sites: &mut Sites<'_>,
) -> Result<(), JobError> {
    members.retain(|member| member.on_all_rows.is_none());
    let wanted =
        |member: &&mut FittedMember| Some((agreement.descriptions[member.site?].tag, member.learner.name.into()));
    let step = Step::Refit(members.iter().filter_map(wanted).collect());
    let mut owners: Vec<usize> = members.iter().filter_map(|member| member.site).collect();
    owners.dedup();
    for (site, offers) in ask_members(sites, &owners, step)? {
        let mut members: Vec<_> = members.iter_mut().filter(|member| member.site == Some(site)).collect();
        let learners: Vec<&Learner> = members.iter().map(|member| member.learner).collect();
        let classifiers =
            check_offers(offers, &learners, 1, agreement).map_err(|problem| sites.blame(site, problem))?;
        members
            .iter_mut()
            .zip(classifiers)
            .for_each(|(member, mut classifiers)| member.on_all_rows = classifiers.pop());
    }
    Ok(())
}

pub fn ask_members(sites: &mut Sites<'_>, owners: &[usize], step: Step) -> Result<Vec<(usize, Vec<Offer>)>, JobError> {
    sites.ask(
        owners,
        Question::Step(step),
        |answer| if let Answer::Members(offers) = answer { Some(offers) } else { None },
    )
}

/// The classifiers of each learner, if the offers are what was asked for and safe to score.
pub fn check_offers(
    offers: Vec<Offer>,
    learners: &[&Learner],
    fits: usize,
    agreement: &Agreement,
) -> Result<Vec<Vec<Classifier>>, String> {
    let as_asked = offers.iter().map(|offer| (&*offer.learner, offer.classifiers.len()));
    if !as_asked.eq(learners.iter().map(|learner| (learner.name, fits))) {
        return Err("it sent other members than it was asked for".into());
    }
    let check = |Offer { learner, classifiers }| {
        let checked = classifiers.iter().try_for_each(|classifier: &Classifier| classifier.check(agreement.shape()));
        checked.map(|()| classifiers).map_err(|problem| format!("its {learner} cannot be used, as {problem}"))
    };
    offers.into_iter().map(check).collect()
}
