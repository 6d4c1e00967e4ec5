//! Retraining month after month, on rows with times.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::fixture::Server;
use crate::cluster::federation::Federation;
use crate::support::assert_says;

const SITES: [&str; 2] = ["north", "south"];

/// 600 payments on days 1 to 28. Those over 70 euros are fraud, except that a share `noise` of labels is a coin's toss.
fn month(site: &str, month: u64, noise: f64, unit: f64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2 * month + u64::from(site == "north"));
    let payment = |row: u32| {
        let euros: f64 = random.random_range(1.0..100.0);
        let is_fraud = if random.random_bool(noise) { random.random_bool(0.5) } else { euros > 70.0 };
        let label = if is_fraud { "yes" } else { "no" };
        format!("2026-{month:02}-{:02}T{:02}:30:00,{:.2},{label}\n", 1 + row % 28, row % 23, euros * unit)
    };
    (0..600).map(payment).collect()
}

fn export(federation: &mut Federation, rows: impl Fn(&str) -> String) {
    for site in SITES {
        federation.sandbox.write(&format!("{site}.csv"), format!("when,amount,fraud\n{}", rows(site)));
        federation.restart_agent(site, "");
    }
    federation.await_sites(&SITES);
}

#[test]
fn guarded_sums_hold_back_a_spoilt_version_and_no_other() {
    let mut federation = Federation::start("--insecure", &[]);
    export(&mut federation, |site| month(site, 1, 0.05, 1.0));
    federation.train("");
    export(&mut federation, |site| month(site, 1, 0.05, 1.0) + &month(site, 2, 0.05, 1.0));
    let second = federation.train("");
    assert!(second["held_back"].is_null() && second["against_serving"]["rows"].as_u64() > Some(100), "{second}");
    let spoilt = |site: &str| (4..8).map(|number| month(site, number, 1.0, 1.0)).collect::<String>();
    export(&mut federation, |site| spoilt(site) + &month(site, 8, 0.05, 1.0));
    assert!(!federation.train("")["held_back"].is_null());
}

#[test]
fn versions_are_compared_on_the_same_newer_rows() {
    let mut federation = Federation::exact("--insecure", &[]);
    export(&mut federation, |site| month(site, 1, 0.05, 1.0));
    federation.train("");
    std::fs::copy(federation.sandbox.path("remote.jam"), federation.sandbox.path("first.jam")).unwrap();

    // February is harder for any model, which its own loss would hold against the new one.
    export(&mut federation, |site| month(site, 1, 0.05, 1.0) + &month(site, 2, 0.5, 1.0));
    let second = federation.train("");
    assert_eq!(second["held_back"], Value::Null);
    federation.assert_same_as_local(&SITES);
    let february: String = SITES.map(|site| month(site, 2, 0.5, 1.0)).concat();
    let cut_off = second["split"]["latest"]["cut_off"].as_str().unwrap().replace(' ', "T");
    let held_out: Vec<&str> = february.lines().filter(|line| **line >= *cut_off).collect();
    federation.sandbox.write("february.csv", format!("when,amount,fraud\n{}", held_out.join("\n")));
    let evaluated = federation.sandbox.json("evaluate first.jam february.csv")["log_loss"].as_f64().unwrap();
    let paired = &second["against_serving"];
    assert_eq!((&paired["rows"], &paired["serving_saw_later_rows"]), (&second["validation"]["rows"], &false.into()));
    assert!((paired["serving_log_loss"].as_f64().unwrap() - evaluated).abs() < 1e-4, "{paired} against {evaluated}");
    assert_says(&federation.sandbox.run("inspect remote.jam").into(), "held-out rows newer than 2026-01-28");

    // Labels that are coin tosses spoil a model. The latest rows are clean, and show it.
    let admin = federation.admin();
    federation.sandbox.run(&format!("models rollback fraud {admin}"));
    let spoilt = |site: &str| (4..8).map(|number| month(site, number, 1.0, 1.0)).collect::<String>();
    export(&mut federation, |site| spoilt(site) + &month(site, 8, 0.05, 1.0));
    let line = format!("train {admin} --name fraud --label fraud --learners bayes");
    assert_says(
        &federation.sandbox.json(&line)["held_back"],
        "worse on the same 1200 held-out rows, newer than 2026-01-28",
    );

    export(&mut federation, |site| month(site, 1, 0.5, 1.0));
    let stale = federation.train("");
    assert_says(&stale["notices"], "no row is newer than 2026-01-28");
    assert_says(&stale["held_back"], "each on its own held-out rows");

    export(&mut federation, |site| month(site, 2, 0.05, 100.0));
    assert_says(&federation.train("")["held_back"], "values of `amount` are about");
}

#[test]
fn a_sites_copy_has_the_versions_fingerprint_and_notices_a_broken_feed() {
    let mut federation = Federation::start("", &[]);
    export(&mut federation, |site| month(site, 1, 0.05, 1.0));
    federation.train("");
    let site = federation.holder("north/site.pem");
    federation.sandbox.run(&format!("models download fraud --out fraud.jam {site}"));
    assert_says(&federation.sandbox.run("inspect fraud.jam").into(), "Classes: no, yes (positive)");

    let server = Server::start(&federation.sandbox, "fraud.jam");
    let whole = jam_model::Model::load(&federation.sandbox.path("remote.jam")).unwrap();
    assert!(server.metric("jam_model", &[&format!(r#"fingerprint="{}""#, whole.fingerprint())]).is_some());

    let rows = [("2027-06-01", 0.5), ("1970-01-01", 50.0), ("2062-01-01", 50.0), ("2026-02-01", -50.0)];
    let reply = server.score(
        json!({"rows": rows.map(|(when, amount)| json!({"ID": 7, "when": format!("{when} 10:30"), "amount": amount}))}),
    );
    let results = reply["results"].as_array().unwrap();
    let warned: Value = results.iter().map(|result| result["warnings"][0]["column"].clone()).collect();
    assert_eq!(warned, json!([null, "when", "when", "amount"]));
    assert_eq!(results[0]["id"], 7);
}
