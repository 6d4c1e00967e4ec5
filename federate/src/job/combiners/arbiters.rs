//! Arbiters and arbiter trees, after Chan and Stolfo (1993, 1995).
//!
//! There an arbiter learns from the disputed rows of several sites together. Here no row moves, so it learns from those
//! of one: the largest site that has a member among its voters or, failing that, the largest that shares members.

use std::cmp::Reverse;

use jam_learn::fitting::is_ignorant;
use jam_learn::stacking::{Arbitration, Combining, Seating};
use jam_model::Member;
use jam_model::forms::{Ballot, Pooling};

use super::{Panel, votes};
use crate::job::JobError;
use crate::job::members::{ask_members, check_offers};
use crate::job::sites::Sites;
use crate::protocol::{Step, member_name};

/// A member or a ballot, and the largest site that has a member in it.
#[derive(Clone, Copy)]
struct Voter {
    number: u32,
    site: Option<usize>,
}

/// Puts the members into ballots of `width`, and those into ballots again, with one round trip for each level.
pub(super) fn fit(panel: &Panel<'_>, width: usize, sites: &mut Sites<'_>) -> Result<[Seating; 3], JobError> {
    let seated = votes::voters(panel, sites)?;
    let (members, mut committees) = (seated.len(), votes::equal(panel, &seated));
    let largest = |sites: &mut dyn Iterator<Item = usize>| {
        sites.min_by_key(|&site| (Reverse(panel.agreement.descriptions[site].rows), site))
    };
    let fallback = largest(&mut panel.plan.arbitrating.iter().copied()).expect("the plan has a site for arbiters");
    let mut level: Vec<Voter> =
        (0..).zip(seated).map(|(number, member)| Voter { number, site: panel.members[member].site }).collect();
    if members > 1 {
        committees.iter_mut().for_each(|committee| ballots_of(committee).clear());
    }
    while level.len() > 1 {
        let mut wanted: Vec<(u32, usize)> = Vec::new();
        let hold = |voters: &[Voter]| {
            if let [odd_one] = voters {
                return *odd_one;
            }
            let ballot = committees[0].procedure.ballots().len() as u32;
            let site = largest(&mut voters.iter().filter_map(|voter| voter.site));
            for committee in &mut committees {
                ballots_of(committee)
                    .push(Ballot { voters: voters.iter().map(|own| own.number).collect(), arbiter: None });
            }
            wanted.push((ballot, site.unwrap_or(fallback)));
            Voter { number: members as u32 + ballot, site }
        };
        level = level.chunks(width).map(hold).collect();
        appoint(panel, &mut committees, &wanted, sites)?;
    }
    Ok(committees)
}

/// Has each of these ballots' arbiters fitted at its site.
fn appoint(
    panel: &Panel<'_>,
    committees: &mut [Seating; 3],
    wanted: &[(u32, usize)],
    sites: &mut Sites<'_>,
) -> Result<(), JobError> {
    let mut fitters: Vec<usize> = wanted.iter().map(|&(_, site)| site).collect();
    fitters.sort_unstable();
    fitters.dedup();
    let arbitration = Arbitration {
        committees: Box::new(committees.each_ref().map(Seating::for_sites)),
        wanted: wanted.iter().map(|&(ballot, site)| (ballot, panel.agreement.descriptions[site].tag)).collect(),
    };
    let answers = ask_members(sites, &fitters, Step::Combine(Combining::Arbitrate(arbitration)))?;
    for (site, offers) in answers {
        let ballots: Vec<u32> = wanted.iter().filter(|own| own.1 == site).map(|own| own.0).collect();
        let learners = vec![Arbitration::learner(); ballots.len()];
        let arbiters =
            check_offers(offers, &learners, 3, panel.agreement).map_err(|problem| sites.blame(site, problem))?;
        for (ballot, classifiers) in ballots.into_iter().zip(arbiters) {
            for (committee, classifier) in committees.iter_mut().zip(classifiers) {
                let arbiter = (!is_ignorant(&classifier)).then(|| Member {
                    name: member_name(&sites.names[site], &format!("arbiter-{}", ballot + 1)),
                    weight: Ballot::ARBITERS_SAY * committee.seats[0].1,
                    classifier,
                });
                ballots_of(committee)[ballot as usize].arbiter = arbiter;
            }
        }
    }
    Ok(())
}

fn ballots_of(committee: &mut Seating) -> &mut Vec<Ballot> {
    let Pooling::Ballots(ballots) = &mut committee.procedure.pooling else { unreachable!("it began as a vote") };
    ballots
}
