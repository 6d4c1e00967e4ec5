//! Seeded schedules of faults, under both kinds of sums. A few run by default; `JAM_SCHEDULES=0..200` chooses others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::federation::{Federation, are_alike, ended, signal, sites_in};
use crate::support::wait_for;

const SITES: [&str; 3] = ["north", "south", "west"];
/// Schedules mostly wait, so several share a core.
const AT_ONCE: usize = 4;
/// About what each site sends in one job, with exact sums and with guarded ones.
const JOB_BYTES: [usize; 2] = [400_000, 120_000];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillAgent,
    FreezeAgent,
    CutLinkForGood,
    RestartAgent,
    PauseAgent,
    CutLink,
    CutClient,
    RestartCoordinator,
    PauseCoordinator,
}

const FAULTS: [Fault; 10] = {
    use Fault::*;
    [
        KillAgent,
        FreezeAgent,
        CutLinkForGood,
        RestartAgent,
        PauseAgent,
        CutLink,
        CutClient,
        RestartCoordinator,
        RestartCoordinator,
        PauseCoordinator,
    ]
};

fn inflict(federation: &mut Federation, fault: Fault, site: &str, pause: Duration) {
    match fault {
        Fault::KillAgent => drop(federation.agents.remove(site)),
        Fault::FreezeAgent => signal(&federation.agents[site], "STOP"),
        Fault::CutLinkForGood => federation.links[site].change(|link| link.stall_at = Some(0)),
        Fault::RestartAgent => federation.start_agent(site, ""),
        Fault::CutLink => federation.links[site].change(|link| link.cut()),
        Fault::CutClient => federation.front.change(|link| link.cut()),
        Fault::RestartCoordinator => {
            federation.kill_coordinator();
            std::thread::sleep(pause);
            federation.start_coordinator();
        }
        Fault::PauseAgent | Fault::PauseCoordinator => {
            let coordinator = federation.coordinator.as_ref().filter(|_| fault == Fault::PauseCoordinator);
            let process = coordinator.unwrap_or(&federation.agents[site]);
            signal(process, "STOP");
            std::thread::sleep(pause);
            signal(process, "CONT");
        }
    }
}

/// Returns how the job ended.
fn run(seed: u64, is_guarded: bool) -> &'static str {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let security = if random.random_bool(0.5) { "--insecure" } else { "" };
    let start = if is_guarded { Federation::start } else { Federation::exact };
    let mut federation = start(&format!("--site-wait 5s {security}"), &SITES);
    let min_sites = random.random_range(2..=3);
    let mut job = federation.sandbox.start(&federation.train_line(&format!("--min-sites {min_sites}")), "train.log");
    let (mut gone, mut story) = (BTreeSet::new(), Vec::new());
    for _ in 0..random.random_range(1..=3) {
        let (fault, site) = (FAULTS[random.random_range(0..FAULTS.len())], SITES[random.random_range(0..SITES.len())]);
        let (bytes, pause) =
            (random.random_range(1000..JOB_BYTES[usize::from(is_guarded)] / 2), random.random_range(0..600));
        if gone.contains(site) {
            continue;
        }
        let relay = &federation.links[site];
        relay.change(|link| link.stall_at = Some(link.sent + bytes));
        wait_for("the step", || {
            (relay.change(|link| link.is_stalled()) || job.0.try_wait().unwrap().is_some()).then_some(())
        });
        // The site runs on for a moment, so that the fault can also strike between two steps.
        federation.release(site);
        inflict(&mut federation, fault, site, Duration::from_millis(pause));
        if matches!(fault, Fault::KillAgent | Fault::FreezeAgent | Fault::CutLinkForGood) {
            gone.insert(site);
        }
        story.push((fault, site, bytes));
    }

    let status = ended(&mut job);
    let log = federation.sandbox.read("train.log");
    let context = format!("schedule {seed}, {security} --min-sites {min_sites}, {story:?}: {log}");
    federation.kill_coordinator();
    federation.start_coordinator();
    if !status.success() {
        assert!(SITES.len() - gone.len() < min_sites, "enough sites were left in {context}");
        assert!(gone.iter().any(|site| log.contains(&format!("site {site}: it was lost"))), "{context}");
        assert_eq!((status.code(), federation.job_states()), (Some(1), json!(["failed"])), "{context}");
        return "failed, naming a lost site";
    }
    let summary = federation.finish(job);
    let (took_part, lost) = (sites_in(&summary, "took part"), sites_in(&summary, "lost"));
    assert!(took_part.len() >= min_sites && took_part.len() + lost.len() == SITES.len(), "{context}");
    assert!(lost.iter().all(|site| gone.contains(site.as_str())), "a live site was dropped in {context}");
    federation.sandbox.run(&format!("fetch fraud --out kept.jam {}", federation.admin()));
    assert!(are_alike(&federation.sandbox, "kept.jam", "remote.jam"), "{context}");
    assert_eq!(federation.status()["models"], json!([{"name": "fraud", "version": 1, "damaged": false}]), "{context}");
    if !is_guarded {
        federation.assert_same_as_local(&took_part);
    } else if gone.is_empty() {
        // The same sites draw the same noise, so a job with no fault must give the same model.
        federation.await_sites(&SITES);
        federation.train("");
        assert!(are_alike(&federation.sandbox, "kept.jam", "remote.jam"), "{context}");
    } else {
        federation.assert_near_local(&took_part);
    }
    if lost.is_empty() { "done with every site" } else { "done without a lost site" }
}

#[test]
fn every_exact_schedule_ends_in_the_right_model_or_a_clear_failure() {
    run_all(false);
}

#[test]
fn every_guarded_schedule_ends_in_a_good_model_or_a_clear_failure() {
    run_all(true);
}

fn run_all(is_guarded: bool) {
    let range = std::env::var("JAM_SCHEDULES").unwrap_or("0..4".into());
    let (first, end) = range.split_once("..").expect("JAM_SCHEDULES is FIRST..END");
    let seeds = Mutex::new(first.parse::<u64>().unwrap()..end.parse().unwrap());
    let endings = Mutex::new(BTreeMap::<&str, Vec<u64>>::new());
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let ending = std::panic::catch_unwind(|| run(seed, is_guarded)).unwrap_or("wrong");
                    endings.lock().unwrap().entry(ending).or_default().push(seed);
                }
            });
        }
    });
    let endings = endings.into_inner().unwrap();
    let sums = if is_guarded { "guarded" } else { "exact" };
    endings.iter().for_each(|(ending, seeds)| println!("{sums}: {} {ending}", seeds.len()));
    assert_eq!(endings.get("wrong"), None);
}
