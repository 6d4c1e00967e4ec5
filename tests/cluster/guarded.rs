//! Guarded sums between real agents. The attempts to read rows from them are in `learn/src/attacks`.

use jam_model::Model;
use serde_json::Value;

use super::federation::{Federation, QUICK, are_alike, sites_in, write_site};
use super::terms::{column_names, has_sent, start_recorded, with_column};
use crate::support::{Sandbox, assert_says, payments};

const SITES: [&str; 3] = ["north", "south", "west"];
const GUARDED: &str = "With guarded sums, the coordinator learns";
const EXACT: &str = "With exact sums, the coordinator can rebuild rows";

fn kinds_of_sums(summary: &Value) -> Vec<&str> {
    summary["sites"].as_array().unwrap().iter().map(|site| site["terms"]["sums"].as_str().unwrap()).collect()
}

fn keep_as(federation: &Federation, name: &str) {
    std::fs::rename(federation.sandbox.path("remote.jam"), federation.sandbox.path(name)).unwrap();
}

#[test]
fn sums_are_guarded_until_every_owner_chooses_otherwise_and_each_output_says_which() {
    let mut federation = Federation::start("", &["north", "south"]);
    let assert_all_say = |federation: &Federation, job: &str, words: &str| {
        let outputs = [
            federation.sandbox.run("inspect remote.jam"),
            federation.sandbox.run("agent --state north --data north.csv --dry-run"),
            federation.sandbox.run(&format!("audit --state north --job {job}")),
            federation.sandbox.run("report remote.jam --out report.html") + &federation.sandbox.read("report.html"),
        ];
        outputs.iter().for_each(|output| assert!(output.contains(words), "{output}"));
    };
    assert_eq!(kinds_of_sums(&federation.train("")), ["guarded", "guarded"]);
    assert_all_say(&federation, "j-1", GUARDED);

    federation.restart_agent("north", "--sums exact");
    assert_eq!(kinds_of_sums(&federation.train("")), ["exact", "guarded"]);
    assert!(federation.sandbox.run("inspect remote.jam").contains(GUARDED));

    federation.restart_agent("north", "");
    federation.restart_agent("south", "--sums exact");
    assert_eq!(kinds_of_sums(&federation.train("")), ["exact", "exact"]);
    assert_all_say(&federation, "j-3", EXACT);
    federation.assert_same_as_local(&["north", "south"]);
    federation.sandbox.refused(&federation.train_line("--sums exact"), 2, &["each site's owner"]);
}

#[test]
fn the_noise_follows_from_each_sites_own_key() {
    let mut federation = Federation::start("--insecure", &["north", "south"]);
    federation.train("");
    keep_as(&federation, "first.jam");
    federation.restart_agent("north", "");
    federation.train("");
    assert!(are_alike(&federation.sandbox, "first.jam", "remote.jam"));

    // An analyst who knows the seed cannot make the same noise.
    federation.sandbox.run(&format!("train north.csv south.csv {QUICK} --sums guarded --out local.jam"));
    assert!(!are_alike(&federation.sandbox, "first.jam", "local.jam"));
    std::fs::remove_file(federation.sandbox.path("north/noise.key")).unwrap();
    federation.restart_agent("north", "");
    federation.train("");
    assert!(!are_alike(&federation.sandbox, "first.jam", "remote.jam"));
}

#[test]
fn a_lost_site_does_not_make_the_others_start_again() {
    let mut federation = Federation::start("--site-wait 4s", &SITES);
    let job = federation.train_until_stalled("south", "--min-sites 2");
    federation.agents.remove("south");
    let summary = federation.finish(job);
    assert_eq!(
        (sites_in(&summary, "lost"), summary["notices"].to_string().contains("south")),
        (vec!["south".into()], true)
    );
    assert_eq!(["north", "west"].map(|site| federation.attempts_at(site)), [1, 1]);
    federation.assert_near_local(&["north", "west"]);
}

#[test]
fn a_site_that_a_loss_would_leave_alone_sends_no_more_sums() {
    let mut federation = Federation::start("--site-wait 4s", &["north", "south"]);
    let mut job = federation.train_until_stalled("south", "--min-sites 1");
    federation.agents.remove("south");
    assert_eq!(super::federation::ended(&mut job).code(), Some(1));
    let log = federation.sandbox.read("train.log");
    assert!(log.contains("after the loss of south") && log.contains("--min-peers"), "{log}");
}

#[test]
fn identifiers_stay_home_by_their_values_until_the_owner_declares_them() {
    let mut federation = Federation::start("--insecure", &[]);
    let rows = with_column(&payments(900, 1), "a", |row| format!("canary{}@example.org", row % 9));
    let rows = with_column(&rows, "b", |row| format!("DE8937040044053201300{}", row % 9));
    let rows = with_column(&rows, "c", |row| format!("41110000000000{:02}", row % 9));
    let rows = with_column(&rows, "d", |row| format!("Canary the {}th", row % 70));
    federation.sandbox.write("north.csv", with_column(&rows, "customer_id", |row| format!("tier {}", row % 30)));
    start_recorded(&mut federation, "north", "");
    let summary = federation.train("--categorical a,d");
    assert_eq!(column_names(&summary), ["age", "amount", "channel", "city", "customer_id"]);
    ["`a`", "`b`", "`c`", "`d`", "--categorical"].iter().for_each(|words| assert_says(&summary["notices"], words));
    assert!(["anary", "DE89", "4111"].iter().all(|text| !has_sent(&federation, "north", text)));

    // Only the rule about their number belongs to guarded sums.
    federation.restart_agent("north", "--sums exact");
    assert_eq!(column_names(&federation.train("")), ["age", "amount", "channel", "city", "customer_id", "d"]);
    federation.restart_agent("north", "--sums guarded --categorical a");
    assert!(column_names(&federation.train("")).contains(&"a"));
}

#[test]
fn the_cohort_counts_the_people_that_the_owner_or_else_the_job_names() {
    let mut federation = Federation::start("--insecure", &[]);
    let rows = with_column(&payments(600, 1), "holder", |row| format!("holder {}", row % 60));
    let street = |row: usize| if row % 60 == 7 { "Lonely Lane".into() } else { format!("Street{}", row % 2) };
    federation.sandbox.write("north.csv", with_column(&rows, "street", street));
    start_recorded(&mut federation, "north", "--group holder");
    assert!(!column_names(&federation.train("--group age")).contains(&"holder"));
    federation.restart_agent("north", "--group=");
    federation.train("--group holder");
    assert!(has_sent(&federation, "north", "Street1") && !has_sent(&federation, "north", "Lonely"));
    assert!(!has_sent(&federation, "north", "holder 1"));

    let by_street = federation
        .sandbox
        .json(&format!("train {} --label street --positive Street1 --group holder --dry-run", federation.admin()));
    assert!(by_street["classes"].as_array().unwrap().len() == 2 && !has_sent(&federation, "north", "Lonely"));

    federation.train("--ignore holder");
    assert!(has_sent(&federation, "north", "Lonely"), "ten rows are a cohort where nothing says whose they are");
}

#[test]
fn a_chosen_weight_or_missing_value_finds_no_row_and_counts_none_exactly() {
    let mut federation = Federation::start("--insecure", &[]);
    let rows = payments(300, 1) + "98765.25,40,Oslo,web,yes\n";
    federation.sandbox.write("north.csv", with_column(&rows, "flag", |row| (row % 2).to_string()));
    federation.restart_agent("north", "");
    let rows = |flags: &str| federation.train(&format!("--dry-run {flags}"))["sites"][0]["rows"].clone();
    assert!(rows("--weight amount --missing 98765.25").is_u64());
    let refusal =
        federation.sandbox.refused(&federation.train_line("--amount city --missing Oslo"), 1, &["its log says why"]);
    assert!(!refusal.contains("line") && federation.sandbox.read("north.log").contains("line "));
    let counts = Vec::from_iter((0..16).map(|seed| rows(&format!("--weight flag --seed {seed}"))));
    assert!(counts.iter().any(|count| *count != counts[0]), "{counts:?}");
}

#[test]
fn two_evaluations_do_not_show_the_score_of_the_row_that_they_differ_in() {
    let federation = Federation::start("--insecure", &["north"]);
    federation.train("");
    let sandbox = &federation.sandbox;
    let errors = (0..4).map(|extra| {
        sandbox.write("north.csv", payments(300 + extra, 1));
        let sent = sandbox.json(&format!("evaluate {} --name fraud", federation.admin()));
        let exact = sandbox.json("evaluate remote.jam north.csv")["log_loss"].as_f64().unwrap();
        300.0 * (sent["sites"][0]["loss"]["log_loss"].as_f64().unwrap() - exact).abs()
    });
    assert!((0.1..6.0).contains(&errors.fold(0.0, f64::max)), "in nats");
}

#[test]
fn a_sites_copy_names_no_other_site_and_scores_as_the_model_does() {
    let federation = Federation::start("", &["north", "zanzibar"]);
    let (sandbox, admin) = (&federation.sandbox, federation.admin());
    sandbox.run(&format!("train {admin} --label fraud --name fraud --learners tree,booster --out remote.jam"));
    sandbox.run(&format!("fetch fraud --out copy.jam {}", federation.holder("north/site.pem")));
    assert!(!String::from_utf8_lossy(&std::fs::read(sandbox.path("copy.jam")).unwrap()).contains("zanzibar"));
    let [copy, whole] = ["copy.jam", "remote.jam"].map(|name| Model::load(&sandbox.path(name)).unwrap());
    assert!(copy.summary.members.iter().any(|member| member.name.starts_with("other-1/")));
    assert_eq!(copy.fingerprint(), whole.fingerprint());
    assert_eq!(sandbox.run("predict copy.jam north.csv"), sandbox.run("predict remote.jam north.csv"));
}

#[test]
fn every_combiner_learns_a_rare_class_from_guarded_sums() {
    let sandbox = Sandbox::new();
    for (name, seed) in SITES.into_iter().chain(["fresh"]).zip(0..) {
        let rows = payments(2000, seed);
        let kept = rows.lines().enumerate().filter(|(row, line)| !line.ends_with("yes") || row % 5 == 0);
        sandbox.write(&format!("{name}.csv"), kept.map(|(_, line)| format!("{line}\n")).collect::<String>());
    }
    for meta in ["vote", "weighted-vote", "class-attribute", "arbiter", "arbiter-tree", "experts"] {
        let [exact, guarded] = ["exact", "guarded"].map(|sums| {
            let flags = format!("--label fraud --learners tree,bayes --meta {meta} --sums {sums}");
            sandbox.run(&format!("train north.csv south.csv west.csv {flags} --out m.jam"));
            sandbox.json("evaluate m.jam fresh.csv")["log_loss"].as_f64().unwrap()
        });
        assert!(guarded < 1.1 * exact, "{meta}: {guarded} against {exact}");
    }
}

#[test]
fn each_share_sends_what_it_allows_and_still_learns() {
    let sandbox = Sandbox::new();
    SITES.iter().for_each(|site| write_site(&sandbox, site));
    sandbox.write("fresh.csv", payments(3000, 99));
    for (share, has_own, has_joint) in [("all", true, true), ("sums", false, true), ("models", true, false)] {
        let line =
            format!("train north.csv south.csv west.csv --label fraud --sums guarded --share {share} --out m.jam");
        let summary = sandbox.json(&line);
        let has = |is_joint: bool| {
            summary["members"].as_array().unwrap().iter().any(|member| member["site"].is_null() == is_joint)
        };
        assert_eq!((has(false), has(true)), (has_own, has_joint), "{share}");
        // The truth gives 0.33, and the classes' shares alone 0.54.
        let loss = sandbox.json("evaluate m.jam fresh.csv")["log_loss"].as_f64().unwrap();
        assert!(loss < 0.42, "{share}: {loss}");
    }
}
