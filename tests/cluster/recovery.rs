//! State that is lost, damaged or restored, and callers that are stopped.

use jam_proto::federation::{Credentials, unix_time};
use serde_json::json;

use super::federation::{Federation, ended, signal};
use crate::support::wait_for;

const START: &str = "coordinator --state hub --listen 127.0.0.1:0";

#[test]
fn a_restore_keeps_revoked_keys_out_and_lets_in_sites_that_have_renewed() {
    let mut federation = Federation::start("--certificate-life 12s", &["north", "south"]);
    federation.train("");
    let [kept, revoked] = ["till", "shop"].map(|name| federation.invite(&format!("{name} --role scorer")));
    federation.sandbox.run("backup --state hub --out backups/monday");
    federation.sandbox.refused("backup --state hub --out backups/monday", 1, &["exists"]);
    federation.sandbox.refused("restore backups/monday --state hub", 1, &["stop"]);
    federation.sandbox.run(&format!("revoke shop {}", federation.admin()));
    let expiry =
        |federation: &Federation| Credentials::load(&federation.sandbox.path("north/site.pem")).unwrap().expires;
    let first = expiry(&federation);
    wait_for("a renewal", || (expiry(&federation) > first).then_some(()));
    let restart = |federation: &mut Federation| {
        federation.start_coordinator();
        federation.await_sites(&["north", "south"]);
        assert_eq!([&kept, &revoked].map(|key| federation.score(Some(key)).0), [200, 401]);
    };

    federation.kill_coordinator();
    assert!(federation.sandbox.run("restore backups/monday --state hub").contains("Without credentials: shop"));
    restart(&mut federation);

    federation.kill_coordinator();
    std::fs::remove_dir_all(federation.sandbox.path("hub")).unwrap();
    federation.sandbox.refused("restore backups/monday --state hub", 1, &["--trust", "north,shop,south,till"]);
    federation.sandbox.run("restore backups/monday --state hub --trust north,south,till");
    restart(&mut federation);
    federation.sandbox.run(&format!("revoke north {}", federation.admin()));
    federation.sandbox.refused(&format!("models {}", federation.holder("north/site.pem")), 1, &["revoked"]);
}

/// Credentials look to the coordinator as they do here when its clock is far ahead.
#[test]
fn credentials_that_seem_to_have_expired_are_not_deleted() {
    let mut federation = Federation::start("", &["north"]);
    let mut restart_with_expiry = |expires: u64| {
        federation.kill_coordinator();
        let database = rusqlite::Connection::open(federation.sandbox.path("hub/coordinator.db")).unwrap();
        assert_eq!(
            database.execute("UPDATE credentials SET expires = ? WHERE name = 'north'", [expires as i64]),
            Ok(1)
        );
        federation.start_coordinator();
        federation.invite(&format!("other-{expires}"));
    };
    restart_with_expiry(unix_time() - 400 * 86_400);
    restart_with_expiry(unix_time() + 86_400);
    federation.restart_agent("north", "");
}

#[test]
fn a_coordinator_that_has_lost_its_database_does_not_start_afresh() {
    let mut federation = Federation::start("--insecure", &["north"]);
    federation.train("");
    federation.kill_coordinator();
    federation.sandbox.write("hub/coordinator.db", "");
    federation.sandbox.refused(&format!("{START} --insecure"), 1, &["coordinator.db", "jam restore"]);
    assert!(federation.sandbox.path("hub/models/fraud/1.jam").exists());
}

#[test]
fn a_coordinator_whose_model_is_damaged_is_not_ready_until_another_serves() {
    let mut federation = Federation::start("--insecure", &["north"]);
    federation.train("");
    federation.train("");
    federation.kill_coordinator();
    federation.sandbox.write("hub/models/fraud/2.jam", "JAM");
    federation.start_coordinator();
    let answers = |federation: &Federation| {
        (federation.call("", "GET /v2/health/ready", None, "").unwrap().0, federation.score(None).0)
    };
    assert_eq!(answers(&federation), (503, 503));
    assert_eq!(federation.status()["models"][0]["damaged"], true);
    federation.sandbox.run(&format!("models rollback fraud {}", federation.admin()));
    assert_eq!(answers(&federation), (200, 200));
}

#[test]
fn an_agent_that_has_lost_its_terms_does_not_widen_them() {
    let mut federation = Federation::start("--insecure", &[]);
    federation.restart_agent("north", "--share sums");
    federation.agents.clear();
    std::fs::remove_file(federation.sandbox.path("north/terms.json")).unwrap();
    let line = federation.agent_line("north", "");
    federation.sandbox.refused(&line, 1, &["terms.json", "--new-terms"]);
    federation.restart_agent("north", "--new-terms --share sums");
}

#[test]
fn a_caller_that_is_evicted_leaves_its_job_running_and_its_retry_takes_that_up() {
    let federation = Federation::exact("--insecure", &["north", "south"]);
    let mut first = federation.train_until_stalled("north", "");
    signal(&first, "TERM");
    assert!(!ended(&mut first).success());
    let second = federation.sandbox.start(&federation.train_line(""), "train.log");
    federation.await_log("hub.log", "asked for again");
    federation.release("north");
    federation.finish(second);
    assert_eq!(federation.job_states(), json!(["done"]));
}

#[test]
fn a_first_version_that_only_guesses_is_held_back() {
    let federation = Federation::exact("--insecure", &[]);
    let rows = (0..2000).map(|row| format!("{}.5,{}\n", row * 7919 % 101, u8::from(row % 7 == 0)));
    federation.sandbox.write("north.csv", "amount,fraud\n".to_owned() + &String::from_iter(rows));
    let mut federation = federation;
    federation.restart_agent("north", "");
    assert!(federation.train("")["held_back"].as_str().unwrap().contains("no better than chance"));
    assert_eq!(federation.status()["models"], json!([]));
    federation.sandbox.run(&format!("models promote fraud 1 {}", federation.admin()));
    assert_eq!(federation.status()["models"][0]["version"], 1);
}

#[test]
fn a_proxy_that_cannot_be_read_is_not_bypassed() {
    let federation = Federation::start("", &[]);
    let mut status = federation.sandbox.command(&format!("status {}", federation.admin()));
    let output = status.env("HTTPS_PROXY", "http://ann:horse@[proxy").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("HTTPS_PROXY is malformed") && !message.contains("horse"), "{message}");
}
