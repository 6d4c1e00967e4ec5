//! Every `--meta`, the ensembles' names and settings, and `jam compare`.

use std::fmt::Write;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::Value;

use super::{TRAIN, edited, list, scores, two_sites};
use crate::cluster::federation::{Federation, are_alike, ended, signal};
use crate::support::{Sandbox, payments};

const COMBINERS: [&str; 6] = ["vote", "weighted-vote", "class-attribute", "arbiter", "arbiter-tree", "experts"];
const LEARNERS: &str = "--learners tree,bayes,bagging:rules --set bagging:rules.members=3";

fn figure(document: &Value, name: &str) -> f64 {
    document["validation"][name].as_f64().unwrap()
}

fn member<'a>(summary: &'a Value, name: &str) -> &'a Value {
    list(summary, "members").find(|member| member["name"] == name).unwrap()
}

/// A site's rows lie on its own `side` of `region`, and there `signal` means the opposite of what it does on the other.
fn one_side(side: f64, rows: usize, seed: u64) -> String {
    let (mut random, mut csv) = (Xoshiro256PlusPlus::seed_from_u64(seed), String::from("region,signal,fraud\n"));
    for _ in 0..rows {
        let (region, signal) = (side * random.random_range(0.0..1.0), random.random_range(-1.0..1.0));
        let is_fraud = (signal * side > 0.0) != random.random_bool(0.05);
        writeln!(csv, "{region:.3},{signal:.3},{}", if is_fraud { "yes" } else { "no" }).unwrap();
    }
    csv
}

#[test]
fn each_combiner_reports_the_loss_that_it_has_on_new_rows_and_keeps_its_members_readable() {
    let sandbox = two_sites(2_500);
    for meta in COMBINERS {
        let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv {LEARNERS} --meta {meta}"));
        let on_new_rows = sandbox.json("evaluate model.jam test.csv")["log_loss"].as_f64().unwrap();
        // The true chances have a loss of 0.33, and a constant 0.48. Either sample's mean is uncertain by 0.008.
        assert!(
            on_new_rows < 0.365 && (figure(&summary, "log_loss") - on_new_rows).abs() < 0.025,
            "{meta}: {on_new_rows}"
        );
        assert!(list(&summary, "sites").all(|site| site["alone"].is_object() && site["together"].is_object()));
        assert_eq!(list(&summary, "members").filter(|member| member["site"].is_string()).count(), 6);
        assert!(sandbox.run("inspect model.jam").contains(&format!("Combiner: {meta}")));
        assert!(sandbox.run("inspect model.jam --member b/tree").contains("amount >"));
        assert!(sandbox.run("inspect model.jam --member a/bagging:rules").contains("3 members"));
    }
}

#[test]
fn a_vote_predicts_the_class_that_most_members_do() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", payments(1_000, 1));
    sandbox.write("test.csv", payments(2_000, 2));
    let predictions = |flags: &str| -> Vec<bool> {
        sandbox.run(&format!("{TRAIN} a.csv {flags}"));
        scores(&sandbox, "test.csv").into_iter().map(|score| score > 0.5).collect()
    };
    let alone = ["tree", "bayes", "knn"].map(|learner| predictions(&format!("--learners {learner} --meta none")));
    let votes: Vec<usize> = (0..2_000).map(|row| alone.iter().filter(|own| own[row]).count()).collect();
    assert!(votes.iter().filter(|&&votes| votes == 1 || votes == 2).count() > 50);
    assert!(predictions("--learners tree,bayes,knn --meta vote").into_iter().eq(votes.iter().map(|&votes| votes >= 2)));
}

#[test]
fn sites_with_a_handful_of_rows_or_one_class_do_not_outvote_those_that_know_something() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", one_side(1.0, 2_000, 1));
    sandbox.write("b.csv", one_side(1.0, 6, 2));
    sandbox.write("c.csv", one_side(1.0, 6, 3));
    sandbox.write("d.csv", one_side(1.0, 60, 4).replace(",yes", ",no"));
    for meta in ["vote", "weighted-vote", "arbiter", "arbiter-tree"] {
        let summary =
            sandbox.json(&format!("{TRAIN} a.csv b.csv c.csv d.csv --learners tree,boost3:tree --meta {meta}"));
        assert!(figure(&summary, "accuracy") > 0.9, "{meta}: {}", summary["validation"]);
        let mut voters = list(&summary, "members").filter(|member| member["weight"] != 0.0);
        assert!(voters.all(|member| member["site"] == "a"), "{meta}: {}", summary["members"]);
    }
}

#[test]
fn a_member_that_is_always_wrong_loses_its_vote_or_is_inverted() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", one_side(1.0, 3_000, 1));
    let flip = |_, cells: &mut Vec<String>| cells[2] = if cells[2] == "no" { "yes" } else { "no" }.into();
    sandbox.write("flipped.csv", edited(&one_side(1.0, 600, 2), flip));
    let weight = |meta: &str| {
        let summary = sandbox.json(&format!("{TRAIN} a.csv flipped.csv --learners bayes --meta {meta}"));
        assert!(sandbox.run("inspect model.jam --member flipped/bayes").contains("signal"));
        member(&summary, "flipped/bayes")["weight"].as_f64().unwrap()
    };
    assert_eq!((weight("vote"), weight("weighted-vote")), (0.5, 0.0));
    assert!(weight("class-attribute") < 0.0);
}

#[test]
fn a_gate_learns_which_site_s_member_to_trust_where() {
    let sandbox = Sandbox::new();
    sandbox.write("east.csv", one_side(1.0, 1_500, 1));
    sandbox.write("west.csv", one_side(-1.0, 1_500, 2));
    let train = |flags: &str| sandbox.json(&format!("{TRAIN} east.csv west.csv --learners tree {flags}"));
    assert!(figure(&train("--meta stack"), "accuracy") < 0.6);
    let blind = train("--meta experts --share models");
    assert!(figure(&blind, "accuracy") < 0.6 && blind["notices"].to_string().contains("reads no columns"));
    assert!(figure(&train("--meta experts"), "accuracy") > 0.92);
    assert!(
        sandbox
            .run("inspect model.jam")
            .split("reaches the gate:\n")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .ends_with("region")
    );
}

#[test]
fn a_gate_makes_nothing_of_many_useless_columns() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut csv = (0..150).fold("fraud".to_owned(), |header, column| format!("{header},x{column}"));
    for _ in 0..1_500 {
        let cells: Vec<i32> = (0..150).map(|_| random.random_range(-9..=9)).collect();
        csv += if cells[0] + cells[1] > random.random_range(-6..6) { "\nyes" } else { "\nno" };
        cells.iter().for_each(|cell| write!(csv, ",{cell}").unwrap());
    }
    sandbox.write("a.csv", csv + "\n");
    let loss = |share: &str| {
        let job = format!("{TRAIN} a.csv --sites 2 --learners logistic,bayes --meta experts --share {share}");
        figure(&sandbox.json(&job), "log_loss")
    };
    let (reading, blind) = (loss("all"), loss("models"));
    assert!(reading < blind + 0.01, "{reading} against {blind}");
}

#[test]
fn an_expert_gives_no_chance_to_the_classes_that_its_site_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("east.csv", one_side(1.0, 1_000, 1));
    sandbox.write("west.csv", one_side(-1.0, 1_000, 2).replace(",yes", ",maybe"));
    let summary = sandbox.json(&format!("{TRAIN} east.csv west.csv --learners tree --meta experts"));
    let on_its_rows = sandbox.json("evaluate model.jam west.csv")["log_loss"].as_f64().unwrap();
    // The noise alone costs 0.2.
    assert!(figure(&summary, "log_loss") < 0.27 && on_its_rows < 0.27, "{on_its_rows}, {}", summary["validation"]);
}

#[test]
fn an_arbiter_settles_what_two_members_dispute_and_obeys_its_site_s_terms() {
    let sandbox = Sandbox::new();
    // Only the larger site has rows of both sides, and its naive Bayes follows the side that it has more of.
    sandbox.write("a.csv", one_side(1.0, 2_000, 1) + one_side(-1.0, 1_000, 2).split_once('\n').unwrap().1);
    sandbox.write("b.csv", one_side(-1.0, 1_000, 3));
    let accuracy =
        |flags: &str| figure(&sandbox.json(&format!("{TRAIN} a.csv b.csv --learners bayes {flags}")), "accuracy");
    assert!(accuracy("--meta vote") < 0.65 && accuracy("--meta arbiter --cohort 40") > 0.88);
    let text = sandbox.run("inspect model.jam --member a/arbiter-1");
    let leaves: Vec<u32> = text
        .lines()
        .filter_map(|line| line.strip_suffix(" rows)")?.rsplit_once('(')?.1.replace(',', "").parse().ok())
        .collect();
    assert!(leaves.len() >= 4 && leaves.iter().all(|&rows| rows >= 40), "{text}");
    sandbox.refused(&format!("{TRAIN} a.csv b.csv --meta arbiter --share sums"), 1, &["arbiter", "--share sums"]);
}

#[test]
fn no_combiner_finds_anything_in_noise() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    sandbox.write(
        "a.csv",
        edited(&payments(1_200, 1), |_, cells| cells[4] = ["no", "yes"][random.random_range(0..2)].into()),
    );
    let board = sandbox.json("compare a.csv --sites 2 --label fraud --learners knn,tree --cohort 1 --set knn.k=1");
    for entry in list(&board, "leaderboard") {
        assert!(figure(entry, "log_loss") > 0.685 && figure(entry, "accuracy") < 0.55, "{entry}");
    }
}

#[test]
fn the_leaderboard_has_the_figures_that_training_gives_even_where_sites_are_averaged() {
    let sandbox = two_sites(1_500);
    for sites in ["a.csv b.csv --learners tree,bayes,joint-logistic", "a.csv --sites 9 --learners tree,bayes"] {
        let board = sandbox.json(&format!("compare {sites} --label fraud"));
        let entry = |name: &str| list(&board, "leaderboard").find(|entry| entry["name"] == name).unwrap();
        for meta in ["stack", "weighted-vote", "arbiter-tree", "experts"] {
            assert_eq!(
                entry(meta)["validation"],
                sandbox.json(&format!("{TRAIN} {sites} --meta {meta}"))["validation"]
            );
        }
        assert!(list(&board, "leaderboard").map(|entry| figure(entry, "log_loss")).is_sorted());
        let (tree, bayes) = (entry("tree"), entry("bayes"));
        assert!(tree["fit_seconds"].as_f64() < entry("vote")["fit_seconds"].as_f64());
        // Two that differ in accuracy by so much must disagree at least that often, and no more than both err.
        let (apart, errors) =
            (tree["disagreements"]["bayes"].as_f64().unwrap(), [tree, bayes].map(|own| 1.0 - figure(own, "accuracy")));
        assert!(apart > 0.0 && ((errors[0] - errors[1]).abs()..errors[0] + errors[1]).contains(&apart));
    }
    let text = sandbox.run("compare a.csv --label fraud --learners bayes --meta vote");
    assert!(text.contains("--meta vote *") && text.contains("--learners bayes"), "{text}");
    sandbox.refused("compare a.csv --label fraud --out model.jam", 2, &["--out", "jam train"]);
}

#[test]
fn masked_sites_give_the_combiners_of_local_files_and_each_keeps_to_its_terms() {
    let mut federation = Federation::exact("", &["north", "south", "west"]);
    let (admin, job) = (federation.admin(), "--label fraud --learners tree,bayes");
    for meta in ["weighted-vote", "class-attribute", "arbiter-tree", "experts"] {
        let sandbox = &federation.sandbox;
        sandbox.run(&format!("train {admin} {job} --meta {meta} --name {meta} --out remote.jam"));
        sandbox.run(&format!("train north.csv south.csv west.csv {job} --meta {meta} --out local.jam"));
        assert!(are_alike(sandbox, "remote.jam", "local.jam"), "{meta}");
    }
    federation.restart_agent("north", "--share sums");
    federation.restart_agent("south", "--share models");
    let sandbox = &federation.sandbox;
    let board = sandbox.json(&format!("compare {admin} {job} --min-sites 3"));
    assert!(
        list(&board, "leaderboard").count() == 9 && board["notices"].to_string().contains("only at the sites"),
        "{board}"
    );
    sandbox.run(&format!("train {admin} {job} --meta arbiter-tree --name terms --out remote.jam"));
    let text = sandbox.run("inspect remote.jam");
    assert!(text.contains("/arbiter-") && !text.contains("north/"), "{text}");
}

#[test]
fn an_interrupted_comparison_frees_its_sites_from_a_long_fit() {
    let federation = Federation::start("--insecure", &["north"]);
    let hours = "--learners bagging:mlp --set bagging:mlp.members=1000 --set mlp.steps=100000";
    let mut comparison =
        federation.sandbox.start(&format!("compare {} --label fraud {hours}", federation.admin()), "compare.log");
    federation.await_log("north.log", "rows read");
    std::thread::sleep(std::time::Duration::from_secs(1));
    // Not INT, which a shell's background job, and so these tests, may have been told to ignore.
    signal(&comparison, "TERM");
    ended(&mut comparison);
    federation.await_log("north.log", "job ended");
    assert_eq!(federation.train("")["version"], 1);
}

#[test]
fn an_ensemble_takes_its_own_settings_and_those_of_its_learner() {
    let sandbox = two_sites(600);
    let describe = |flags: &str| {
        sandbox.run(&format!("{TRAIN} a.csv --meta none --learners bagging:knn --set bagging:knn.members=4 {flags}"));
        sandbox.run("inspect model.jam")
    };
    assert!(describe("").contains("4 members") && describe("--set knn.k=9").contains("nearest 9 of"));
    assert!(describe("--set knn.k=9 --set bagging:knn.k=2").contains("nearest 2 of"));
    for (flags, words) in [
        ("--learners bagging:joint-booster", "cannot go around a joint learner"),
        ("--learners bagging:boost3:tree", "cannot go around another"),
        ("--learners bagging", "as in bagging:tree"),
        ("--learners baging:tree", "did you mean `bagging`"),
        ("--learners adaboost-m1:trie", "did you mean `tree`"),
        ("--set bagging:tree.members=3", "not among --learners"),
        ("--meta exprts", "did you mean `experts`"),
    ] {
        sandbox.refused(&format!("{TRAIN} a.csv {flags}"), 2, &[words]);
    }
}
