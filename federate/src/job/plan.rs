//! Decides what is fitted where. Effort follows the size of the data, and never a clock.

use jam_learn::Learner;
use jam_learn::holdout::{Fit, Holdout};
use jam_model::forms::Committee;

use super::agree::Agreement;
use super::sites::Owners;
use crate::notices::Notices;
use crate::{JobSpec, Meta};

/// With joint members in the stack, the members of further sites would add cost and nothing else.
const MOST_OFFERING_SITES: usize = 8;

#[derive(Clone)]
pub struct Plan {
    pub holdout: Holdout,
    pub own: Vec<&'static Learner>,
    pub joint: Vec<&'static Learner>,
    /// The sites whose own members are candidates.
    pub offering: Vec<usize>,
    /// The sites whose sums train the joint members.
    pub summing: Vec<usize>,
    /// The other sites that fit a booster. It stays home, and gives them their figure for going alone.
    pub going_alone: Vec<usize>,
    /// The sites that may fit an arbiter.
    pub arbitrating: Vec<usize>,
}

impl Plan {
    /// The error says why the job cannot run as it was asked.
    pub fn new(spec: &JobSpec, agreement: &Agreement, owners: &Owners, notices: &mut Notices) -> Result<Self, String> {
        let sites_that = |allows: fn(crate::Share) -> bool| -> Vec<usize> {
            agreement.active.iter().copied().filter(|&site| allows(agreement.descriptions[site].share)).collect()
        };
        let (mut offering, willing) =
            (sites_that(crate::Share::allows_members), sites_that(crate::Share::allows_joint_sums));
        let summing = with_enough_peers(willing.clone(), agreement, owners);
        let arbitrating = offering.clone();
        // A member from one share adds nothing to those from all of them.
        offering.retain(|site| !(spec.learners.is_empty() && owners.is_shard(*site) && summing.contains(site)));
        let short_of_peers: Vec<&str> = willing
            .iter()
            .filter(|site| !summing.contains(site))
            .map(|&site| &*agreement.summary.sites[site].name)
            .collect();
        let defaults = default_learners(agreement, !summing.is_empty());
        let is_chosen = |learner: &&Learner| match spec.learners.is_empty() {
            true => defaults.contains(&learner.name),
            false => spec.learners.iter().any(|name| name == learner.name),
        };
        let (joint, own): (Vec<&Learner>, Vec<&Learner>) =
            Learner::with_ensembles().filter(is_chosen).partition(|learner| learner.is_joint());
        if let (Some(learner), true) = (joint.first(), summing.is_empty()) {
            let cause = match short_of_peers.is_empty() {
                true => "every site has --share models".into(),
                false => format!(
                    "with --share models at the other sites, too few give them for the --min-peers of {}",
                    short_of_peers.join(", ")
                ),
            };
            return Err(format!("{} needs sums, but {cause}; choose other --learners", learner.name));
        }
        if spec.learners.is_empty() || !joint.is_empty() {
            let notice = "gives no sums for joint members, as too few other sites do for its --min-peers";
            short_of_peers.iter().for_each(|site| notices.at_site(site, notice.into()));
        }
        if joint.is_empty() && offering.is_empty() {
            return Err("every site has --share sums, so only joint learners can train; choose other --learners".into());
        }
        if spec.meta == Meta::None && joint.is_empty() && offering.len() > 1 {
            let (name, count) = (own[0].name, offering.len());
            return Err(format!("--meta none needs exactly one member, but {name} gives one at each of {count} sites"));
        }
        if own.is_empty() {
            offering.clear();
        } else if !joint.is_empty() {
            // A site that gives no sums is heard only through its members.
            offering
                .sort_by_key(|site| (summing.contains(site), std::cmp::Reverse(agreement.descriptions[*site].rows)));
            offering.truncate(MOST_OFFERING_SITES.max(agreement.active.len() - summing.len()));
            offering.sort_unstable();
        }
        let holds_out =
            spec.meta != Meta::None || own.iter().chain(&joint).any(|learner| learner.stops_early(&spec.settings));
        let holdout = if holds_out {
            Holdout::choose(&agreement.summary.class_rows, &agreement.encoding.features)
        } else {
            Holdout::NONE
        };
        // Among several folds every row is held out, and cleaning must not touch one that is.
        let holdout = if spec.clean.is_some() { holdout.as_one_slice() } else { holdout };
        let has_baseline = own.iter().any(|learner| learner.is_baseline);
        let going_alone = agreement
            .active
            .iter()
            .copied()
            .filter(|site| has_baseline && !offering.contains(site) && !owners.is_shard(*site))
            .collect();
        let plan = Self { holdout, own, joint, offering, summing, going_alone, arbitrating };
        plan.obstacle_to(spec.meta).map_or(Ok(plan), Err)
    }

    /// Why this combiner cannot be fitted.
    pub fn obstacle_to(&self, meta: Meta) -> Option<String> {
        let (name, members) = (meta.name(), self.joint.len() + self.own.len() * self.offering.len());
        if meta.has_arbiters() && self.arbitrating.is_empty() {
            return Some(format!("--meta {name} needs a site to send an arbiter, but every site has --share sums"));
        }
        let most = Committee::MOST_MEMBERS;
        (meta.seats_members() && members > most)
            .then(|| format!("--meta {name} takes at most {most} members, not {members}; name fewer --learners"))
    }

    /// The joint ones first.
    pub fn learners(&self) -> impl Iterator<Item = &'static Learner> {
        self.joint.iter().chain(&self.own).copied()
    }

    /// The part that fits one learner's members.
    pub fn only(&self, learner: &'static Learner) -> Self {
        let part = Self { own: Vec::new(), joint: Vec::new(), going_alone: Vec::new(), ..self.clone() };
        match learner.is_joint() {
            true => Self { joint: vec![learner], offering: Vec::new(), ..part },
            false => Self { own: vec![learner], ..part },
        }
    }

    /// Whether each learner's members count as one candidate, their mean.
    pub fn averages_sites(&self) -> bool {
        self.offering.len() > MOST_OFFERING_SITES
    }

    /// Sites fit on all their rows later, and only the members that the stack keeps.
    pub fn own_fits(&self) -> Vec<Fit> {
        if self.holdout.folds == 0 { vec![Fit::All] } else { self.holdout.fold_fits().collect() }
    }

    /// The fit on all rows runs beside the folds, which spares a second series of round trips.
    pub fn joint_fits(&self, meta: Meta) -> Vec<Fit> {
        self.refits(meta).then_some(Fit::All).into_iter().chain(self.holdout.fold_fits()).collect()
    }

    pub fn refits(&self, meta: Meta) -> bool {
        meta == Meta::None || self.holdout.is_worth_refitting()
    }
}

/// The largest part of `group` in which each site has as many peers as it requires. One owner's shards are one peer.
fn with_enough_peers(mut group: Vec<usize>, agreement: &Agreement, owners: &Owners) -> Vec<usize> {
    loop {
        let (size, owner_count) = (group.len(), owners.count(&group));
        group.retain(|&site| (agreement.descriptions[site].min_peers as usize) < owner_count);
        if group.len() == size {
            return group;
        }
    }
}

fn default_learners(agreement: &Agreement, has_sums: bool) -> Vec<&'static str> {
    let mut names = vec!["tree", "bayes", "knn", "rules", "booster"];
    if has_sums {
        names.push("joint-booster");
    }
    // With more data than this, one booster leaves too little for other members to add.
    let shape = agreement.shape();
    let work = agreement.summary.rows as f64 * shape.features.len() as f64 * (shape.classes - 1) as f64;
    if work <= 1e7 && agreement.summary.rows <= 300_000 {
        names.extend(match has_sums {
            true => ["joint-random-booster", "joint-logistic", "joint-mlp"],
            false => ["random-booster", "logistic", "mlp"],
        });
    }
    names
}
