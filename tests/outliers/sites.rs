use jam_model::Model;
use jam_model::detect::{Coordinates, Detector};
use serde_json::Value;

use super::{ODD, cells, ones, rows_of, sales};
use crate::cluster::federation::Federation;
use crate::support::Sandbox;

/// The south's prices are three times the north's, so each site's rows would be odd at the other.
fn write_sites(sandbox: &Sandbox) {
    sandbox.write("north.csv", sales(497, 10.0, 1) + ODD);
    sandbox.write("south.csv", sales(300, 30.0, 2));
}

fn detector_in(sandbox: &Sandbox, file: &str) -> Detector {
    Model::load(&sandbox.path(file)).unwrap().detector.unwrap()
}

#[test]
fn the_owner_of_several_files_gets_every_rows_score_in_order_from_a_detector_that_holds_no_row() {
    let sandbox = Sandbox::new();
    write_sites(&sandbox);
    let listing = sandbox.run("outliers south.csv north.csv --keep receipt --method knn --model both.jam");
    let receipts = ["south.csv", "north.csv"].map(|file| cells(&sandbox.read(file), "receipt")).concat();
    assert_eq!(cells(&listing, "receipt"), receipts);
    assert!(rows_of(&listing)[797..].iter().all(|odd| odd["flagged"] == "1" && odd["reason_1"] == odd["receipt"]));
    assert!((5..=11).contains(&ones(&listing, "flagged")), "{}", ones(&listing, "flagged"));

    let detector = detector_in(&sandbox, "both.jam");
    let (coding, points) = (&detector.scaling.codings[3], &detector.ensemble.parts[0].points);
    let Coordinates::Numbers(amount) = &coding.coordinates else { panic!("the amount is no number") };
    let written = ["south.csv", "north.csv"].map(|file| cells(&sandbox.read(file), "amount")).concat();
    let amounts: Vec<f32> = written.iter().map(|cell| amount[0].coordinate(cell.parse().unwrap())).collect();
    assert!((140..=160).contains(&points.rows()), "{} means", points.rows());
    assert!(points.iter().all(|mean| !amounts.contains(&mean[coding.dimensions().start])));
    assert!(!String::from_utf8_lossy(&std::fs::read(sandbox.path("both.jam")).unwrap()).contains("Atlantis"));

    sandbox.refused("outliers south.csv north.csv --share sums", 1, &["--share sums"]);
    sandbox.refused("outliers south.csv north.csv --cohort 290", 1, &["lower --cohort"]);
}

#[test]
fn a_column_that_one_site_lacks_is_missing_there() {
    let sandbox = Sandbox::new();
    write_sites(&sandbox);
    let without_amount = |line: &str| line.rsplit_once(',').unwrap().0.to_owned() + "\n";
    sandbox.write("south.csv", sandbox.read("south.csv").lines().map(without_amount).collect::<String>());
    let flags = cells(&sandbox.run("outliers south.csv north.csv"), "flagged");
    assert_eq!((flags.len(), &*flags[797]), (800, "1"));
}

#[test]
fn a_coordinators_sites_send_means_and_masked_counts_and_score_their_own_rows() {
    let mut federation = Federation::exact("", &[]);
    write_sites(&federation.sandbox);
    ["north", "south"].iter().for_each(|site| federation.restart_agent(site, ""));
    let job = format!("outliers {} --name odd", federation.admin());
    let sandbox = &federation.sandbox;
    assert_eq!(sandbox.json(&format!("{job} --model remote.jam"))["version"], 1);
    let local = sandbox.run("outliers north.csv south.csv --model local.jam");
    assert!(detector_in(sandbox, "remote.jam") == detector_in(sandbox, "local.jam"));

    sandbox.run(&format!("fetch odd --out own.jam {}", federation.holder("north/site.pem")));
    assert_eq!(cells(&sandbox.run("predict own.jam north.csv"), "score"), cells(&local, "score")[..500]);
    assert_eq!(sandbox.json("inspect own.jam")["rows"], 500);
    let sent = |site: &str, question: &str| -> Vec<(Value, Value)> {
        let log = std::fs::read_to_string(federation.sandbox.path(&format!("{site}/audit.jsonl"))).unwrap();
        let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let asked = entries.filter(|entry| entry["question"] == question);
        asked.map(|entry| (entry["kind"].clone(), entry["masked"].clone())).collect()
    };
    assert_eq!(sent("south", "detector"), [("means".into(), false.into())]);
    let counts = sent("south", "threshold");
    assert!(!counts.is_empty() && counts.iter().all(|sent| *sent == ("sums".into(), true.into())));
    sandbox.refused(&format!("{job} --out scores.csv"), 2, &["stay at the sites"]);

    federation.restart_agent("south", "--share sums");
    assert!(federation.sandbox.run(&job).contains("south: its --share keeps its means at home"));
    assert_eq!(federation.sandbox.read("south/audit.jsonl").matches("\"means\"").count(), 1);
    federation.restart_agent("south", "--label city");
    federation.sandbox.refused(&job, 1, &["site south", "only the label `city`"]);
}

#[test]
fn a_guarded_detector_flags_the_odd_rows_and_about_as_many() {
    let mut federation = Federation::start("", &[]);
    write_sites(&federation.sandbox);
    ["north", "south"].iter().for_each(|site| federation.restart_agent(site, ""));
    let sandbox = &federation.sandbox;
    sandbox.run(&format!("outliers {} --name odd --rate 0.05 --model remote.jam", federation.admin()));
    let flags = cells(&sandbox.run("predict remote.jam north.csv"), "flagged");
    let flagged = flags.iter().filter(|flag| *flag == "1").count();
    // Only 160 rows set the threshold, so the 25 that are wanted vary by about 9.
    assert!(flags[497] == "1" && (5..50).contains(&flagged), "{flagged} of 500");
}
