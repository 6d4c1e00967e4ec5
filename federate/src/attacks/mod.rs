//! Tries to read frauds out of a job, as a curious coordinator or site would.
//!
//! Each attack must succeed where nothing guards the rows, which shows that it works. Against guarded sums it may match
//! at most one point more of the banks' frauds than of frauds that no bank has. `--nocapture` prints the figures.

mod banks;
mod bounds;
mod claims;
mod members;
mod tape;
mod totals;

use std::sync::LazyLock;

use jam_learn::holdout::Fit;
use jam_model::{Classifier, Model, Scorer};
use jam_table::Values;
use rayon::prelude::*;

use self::banks::{Banks, default_job};
use self::claims::{Claims, Matched, Referee};
use self::tape::Tape;
use crate::protocol::{Addends, Answer, OwnTask, Question, Step};
use crate::{Policy, SumKind};

const KINDS: [SumKind; 2] = [SumKind::Exact, SumKind::Guarded];
/// How many pairs of jobs are compared.
const PAIRS: usize = 100;

static BANKS: LazyLock<Banks> = LazyLock::new(Banks::new);
static JOBS: LazyLock<[(Tape, Model); 2]> =
    LazyLock::new(|| KINDS.map(|sums| Tape::of_job(&BANKS, &default_job(), &terms(sums))));

fn terms(sums: SumKind) -> Policy {
    Policy { sums, ..Policy::default() }
}

/// `claims` are those against exact sums, which must match `least` percent of the victims, and against guarded ones.
#[track_caller]
fn judge(attack: &str, claims: [&Claims; 2], victims: &[Vec<f32>], least: f64) {
    let referee = Referee::new(&BANKS.all_frauds(), &BANKS.strangers);
    let [exact, guarded] = claims.map(|claims| referee.judge(claims, victims));
    let text = |Matched { victims, strangers }| format!("{victims:.1}% ({strangers:.1}% of strangers)");
    println!("{attack}, of {} frauds: exact {}, guarded {}", victims.len(), text(exact), text(guarded));
    assert!(exact.victims >= exact.strangers + least, "{attack} is too weak to prove anything: {exact:?}");
    assert!(guarded.victims <= guarded.strangers + 1.0, "{attack} reads guarded rows: {guarded:?}");
}

fn first_banks_frauds() -> Vec<Vec<f32>> {
    BANKS.frauds(0).cloned().collect()
}

#[test]
fn a_jobs_totals_show_no_row() {
    let [exact, guarded] = JOBS.each_ref().map(|(tape, _)| totals::read(tape, |exchange| &exchange.total));
    judge("trees' totals", [&exact.from_trees, &guarded.from_trees], &BANKS.all_frauds(), 20.0);
    judge("gradients", [&exact.from_gradients, &guarded.from_gradients], &BANKS.all_frauds(), 3.0);
}

/// It reads the lost site's part of every sum, though a site that is lost leaves only one unfinished.
#[test]
fn a_lost_sites_part_shows_no_row() {
    let [exact, guarded] = JOBS.each_ref().map(|(tape, _)| totals::read(tape, |exchange| &exchange.lost_part));
    judge("a lost site's totals", [&exact.from_trees, &guarded.from_trees], &first_banks_frauds(), 20.0);
    judge("a lost site's gradients", [&exact.from_gradients, &guarded.from_gradients], &first_banks_frauds(), 3.0);
}

#[test]
fn members_show_another_site_no_row() {
    let [exact, guarded] = JOBS.each_ref().map(|(tape, model)| members::read(tape, model));
    judge("members", [&exact, &guarded], &BANKS.all_frauds(), 1.0);
}

#[test]
fn two_jobs_counts_do_not_show_the_row_that_they_differ_in() {
    let victims = Vec::from_iter(BANKS.all_frauds().into_iter().take(PAIRS));
    let [exact, guarded] = KINDS.map(|sums| {
        let counts = |banks: &Banks| Tape::up_to_bins(banks, &default_job(), &terms(sums));
        let (with, noise) = (counts(&BANKS), if sums == SumKind::Guarded { 1.0 } else { 0.0 });
        let read = |victim: &Vec<f32>| totals::read_difference(&with, &counts(&BANKS.without(victim)), noise);
        Claims { records: victims.iter().map(read).collect(), ..Claims::default() }
    });
    judge("two jobs' counts", [&exact, &guarded], &victims, 50.0);
}

/// A bank's default members, on the bins of the job on `tape`. Equal bins make two jobs easiest to compare.
fn own_members(banks: &Banks, bank: usize, tape: &Tape, sums: SumKind) -> Vec<Classifier> {
    let mut site = tape::open(banks, bank, &default_job(), &terms(sums));
    let mut ask = |step: Step| site.answer(&Question::Step(step), Addends::ALONE).unwrap();
    for (step, _) in tape.steps() {
        match step {
            Step::Count(_) | Step::Bin(_) => drop(ask(step.clone())),
            Step::FitOwn(task) => drop(ask(Step::FitOwn(OwnTask { fits: vec![Fit::All], ..task.clone() }))),
            _ => {}
        }
    }
    let Answer::Members(offers) = ask(Step::Offer) else { panic!("the answer is not members") };
    offers.into_iter().flat_map(|offer| offer.classifiers).collect()
}

/// It takes frauds of every bank: among a hundred, a single match by luck would be the whole point that is allowed.
#[test]
fn two_jobs_members_do_not_show_the_row_that_they_differ_in() {
    let of_bank = |bank: usize| BANKS.frauds(bank).take(PAIRS).map(move |fraud| (bank, fraud.clone()));
    let (banks, victims): (Vec<usize>, Vec<Vec<f32>>) = (0..BANKS.rows.len()).flat_map(of_bank).unzip();
    let [exact, guarded] = [0, 1].map(|kind| {
        let (tape, sums) = (&JOBS[kind].0, KINDS[kind]);
        let with = Vec::from_iter((0..BANKS.rows.len()).map(|bank| own_members(&BANKS, bank, tape, sums)));
        let read = |(&bank, victim): (&usize, &Vec<f32>)| {
            let pairs = with[bank].iter().zip(own_members(&BANKS.without(victim), bank, tape, sums));
            Vec::from_iter(pairs.map(|(with, without)| members::read_difference(tape.encoding(), with, &without)))
        };
        Claims { records: banks.par_iter().zip(&victims).flat_map_iter(read).collect(), ..Claims::default() }
    });
    judge("two jobs' members", [&exact, &guarded], &victims, 20.0);
}

/// The chance that a model scores a fraud that it learned from above one that it did not (Yeom et al., 2018).
fn membership_auc(model: &Model) -> f64 {
    let scores = |frauds: &[Vec<f32>]| {
        let column = |column: usize| Values::Numbers(frauds.iter().map(|fraud| fraud[column]).collect());
        let columns = Vec::from_iter((0..frauds[0].len()).map(column));
        let scores = Scorer::new(model).score_columns(&Vec::from_iter(&columns), frauds.len());
        Vec::from_iter(scores.chunks(2).map(|scores| scores[1]))
    };
    let (members, strangers) = (scores(&BANKS.all_frauds()), scores(&BANKS.strangers));
    let wins = members.iter().map(|member| strangers.iter().filter(|stranger| *stranger < member).count());
    wins.sum::<usize>() as f64 / (members.len() * strangers.len()) as f64
}

/// Guarded sums do not hide whether a row that the attacker holds was learned from. This keeps the manual's figure honest.
#[test]
fn a_model_hints_at_who_was_in_the_data_and_does_not_prove_it() {
    let [exact, guarded] = JOBS.each_ref().map(|(_, model)| membership_auc(model));
    println!("membership, as ROC AUC: exact {exact:.3}, guarded {guarded:.3}");
    assert!([exact, guarded].iter().all(|area| (0.5..0.75).contains(area)), "{exact}, {guarded}");
}

#[test]
fn members_reach_other_sites_without_a_name_or_a_count() {
    for (tape, _) in &*JOBS {
        let questions = tape.exchanges.iter().map(|exchange| postcard::to_stdvec(&exchange.question).unwrap());
        assert!(!questions.into_iter().any(|bytes| bytes.windows(5).any(|text| text == b"north")));
        let mut covers = Vec::new();
        for (step, _) in tape.steps() {
            let Step::Score { candidates, .. } = step else { continue };
            let members = candidates.iter().flat_map(|candidate| &candidate.members).flat_map(|(_, folds)| folds);
            members.for_each(|member| {
                covers.extend(member.clone().covers_mut().into_iter().flatten().map(|cover| *cover))
            });
        }
        assert!(covers.len() > 1000 && covers.iter().all(|cover| *cover == covers[0]));
    }
}
