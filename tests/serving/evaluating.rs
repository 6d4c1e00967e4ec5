//! `jam evaluate` at a coordinator's sites.

use serde_json::Value;

use crate::cluster::federation::Federation;
use crate::support::payments;

/// A hundred payments a day, in March 2026, among 60 cards that belong to the site alone.
fn dated(days: usize, seed: u64) -> String {
    let dated = |(row, line): (usize, &str)| match row.checked_sub(1) {
        None => format!("{line},day,card\n"),
        Some(row) => format!("{line},2026-03-{:02},{seed}-{}\n", 1 + row / 100, row * 7 % 60),
    };
    payments(100 * days, seed).lines().enumerate().map(dated).collect()
}

fn number(document: &Value, place: &str) -> f64 {
    document.pointer(place).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {place} in {document}"))
}

#[test]
fn stored_versions_are_scored_on_the_sites_newer_rows_as_a_file_of_them_would_be() {
    evaluate_versions(Federation::exact("", &[]), 0.0);
}

#[test]
fn guarded_sums_score_stored_versions_nearly_so() {
    evaluate_versions(Federation::start("", &[]), 0.03);
}

/// `slack` is what noise may add to the difference from a file's figures.
fn evaluate_versions(mut federation: Federation, slack: f64) {
    let write = |federation: &Federation, days| {
        federation.sandbox.write("north.csv", dated(days, 1));
        federation.sandbox.write("south.csv", dated(days, 2));
    };
    write(&federation, 10);
    ["north", "south"].into_iter().for_each(|site| federation.start_agent(site, ""));
    federation.await_sites(&["north", "south"]);
    let flags = "--time day --group card --amount amount --review-cost 9";
    assert!(number(&federation.train(flags), "/validation/figures/card_precision_at_k/precision/value") > 0.0);
    let (sandbox, admin) = (&federation.sandbox, federation.admin());
    std::fs::rename(sandbox.path("remote.jam"), sandbox.path("first.jam")).unwrap();
    federation.train(&format!("{flags} --ignore city,channel"));
    write(&federation, 25);
    federation.start_agent("west", "");
    federation.await_sites(&["north", "south", "west"]);

    let sandbox = &federation.sandbox;
    let line = format!("evaluate {admin} --name fraud");
    sandbox.run(&format!("thresholds {admin} --name fraud --site north --no-block"));
    let text = sandbox.run(&format!("{line} --top 1"));
    for expected in ["--since 2026-03-11 leaves them out", "precision in the top 5", "not by its own"] {
        assert!(text.contains(expected), "no `{expected}` in {text}");
    }
    let period = "--since 2026-03-11 --until 2026-03-21 --top 5";
    let summed = sandbox.json(&format!("{line} {period} --version 1 --against 2"));
    let exact = sandbox.json(&format!("evaluate first.jam north.csv south.csv {period} --against remote.jam"));
    assert_eq!(summed["figures"]["days"], 10);
    let places = [
        ("/rows", 200.0 * slack),
        ("/figures/log_loss/value", 1e-6),
        ("/figures/average_precision/value", 0.005),
        ("/figures/card_precision_at_k/precision/value", 0.03),
        ("/figures/money/saved/value", (0.01 + slack) * number(&exact, "/figures/money/at_stake")),
        ("/difference/log_loss/value", 1e-6),
    ];
    for (place, tolerance) in places {
        let (summed, exact) = (number(&summed, place), number(&exact, place));
        assert!((summed - exact).abs() <= tolerance + slack, "{place}: {summed} is not {exact}");
    }
    // The noise of two totals does not cancel as their sampling errors do, so it can only widen the interval.
    let ends = |found: &Value| [0, 1].map(|end| number(found, &format!("/difference/log_loss/interval/{end}")));
    let ([low, high], [exact_low, exact_high]) = (ends(&summed), ends(&exact));
    let is_near = |widening: f64| (-slack - 1e-6..=3.0 * slack + 1e-6).contains(&widening);
    assert!(is_near(exact_low - low) && is_near(high - exact_high) && exact_high < 0.0, "{summed} {exact}");
    assert_eq!(summed["sites"].as_array().unwrap().len(), 2, "west took no part, and may not hold the model");
    let log = sandbox.read("north/audit.jsonl");
    let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let sums: Vec<Value> = entries.filter(|entry| entry["job"] == "evaluation" && entry["kind"] == "sums").collect();
    assert!(sums.len() > 20 && sums.iter().all(|entry| entry["masked"] == true), "{log}");

    sandbox.refused(&format!("evaluate {} --name fraud", federation.holder("north/site.pem")), 1, &["analyst"]);
    sandbox.refused(&format!("{line} --version 7"), 1, &["no version 7"]);
    sandbox.refused(&format!("{line} --since 2027-01-01"), 1, &["period"]);
    federation.agents.remove("south");
    federation.await_sites(&["north", "west"]);
    federation.sandbox.refused(&line, 1, &["bring back south"]);
    federation.sandbox.refused(&format!("{line} --min-sites 1"), 1, &["north", "--min-peers"]);
}
