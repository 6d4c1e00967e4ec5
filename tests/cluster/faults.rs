use std::time::Duration;

use serde_json::json;

use super::federation::{Federation, ended, signal, sites_in};

const SITES: [&str; 3] = ["north", "south", "west"];
/// Long enough that a healthy site on a busy machine is not lost too.
const IMPATIENT: &str = "--site-wait 4s";

#[test]
fn a_job_goes_on_without_sites_that_die_or_freeze() {
    let mut federation = Federation::exact(IMPATIENT, &["east", "north", "south", "west"]);
    let job = federation.train_until_stalled("south", "--min-sites 2");
    federation.agents.remove("south");
    signal(&federation.agents["east"], "STOP");
    federation.release("south");
    assert_eq!(sites_in(&federation.finish(job), "lost"), ["east", "south"]);
    federation.assert_same_as_local(&["north", "west"]);
    signal(&federation.agents["east"], "CONT");
    federation.await_sites(&["east", "north", "west"]);
}

#[test]
fn a_job_with_too_few_sites_left_fails_by_name_and_the_earlier_model_stays() {
    let mut federation = Federation::start(&format!("--insecure {IMPATIENT}"), &SITES);
    federation.train("");
    let mut job = federation.train_until_stalled("south", "");
    federation.agents.remove("south");
    assert_eq!(ended(&mut job).code(), Some(1));
    assert!(federation.sandbox.read("train.log").contains("site south: it was lost"));
    assert_eq!((federation.job_states(), &federation.score(None).1["version"]), (json!(["done", "failed"]), &json!(1)));
}

#[test]
fn a_broken_connection_costs_no_work() {
    let federation = Federation::exact("", &SITES);
    let job = federation.train_until_stalled("south", "");
    federation.links.values().chain([&federation.front]).for_each(|relay| relay.change(|link| link.cut()));
    federation.release("south");
    federation.finish(job);
    assert_eq!(SITES.map(|site| federation.attempts_at(site)), [1, 1, 1]);
    federation.assert_same_as_local(&SITES);
}

#[test]
fn an_agent_that_restarts_stays_in_the_job() {
    let mut federation = Federation::exact("", &SITES);
    let job = federation.train_until_stalled("south", "--min-sites 3");
    federation.start_agent("south", "");
    federation.release("south");
    federation.finish(job);
    assert_eq!(federation.attempts_at("north"), 2);
    federation.assert_same_as_local(&SITES);
}

#[test]
fn a_site_that_is_busy_for_longer_than_the_wait_is_not_dropped() {
    let federation = Federation::start(&format!("--insecure {IMPATIENT}"), &["north"]);
    // Reading a pipe that nobody writes to keeps the agent's working thread busy for as long as the test likes.
    let (path, rows) = (federation.sandbox.path("north.csv"), federation.sandbox.read("north.csv"));
    std::fs::remove_file(&path).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let job = federation.sandbox.start(&federation.train_line(""), "train.log");
    let mut pipe = std::fs::File::create(&path).unwrap();
    std::thread::sleep(Duration::from_secs(6));
    federation.sandbox.write("next.csv", &rows);
    std::fs::rename(federation.sandbox.path("next.csv"), &path).unwrap();
    std::io::Write::write_all(&mut pipe, rows.as_bytes()).unwrap();
    drop(pipe);
    assert_eq!(sites_in(&federation.finish(job), "took part"), ["north"]);
}

#[test]
fn a_killed_coordinator_keeps_its_models_and_finishes_its_jobs() {
    let mut federation = Federation::exact("", &SITES);
    federation.train("");
    let key = federation.invite("app --role scorer");
    let before = federation.score(Some(&key));
    let job = federation.train_until_stalled("south", "--min-sites 1");
    federation.kill_coordinator();
    federation.start_coordinator();
    assert_eq!((before.0, federation.score(Some(&key))), (200, before));
    federation.release("south");
    assert_eq!(sites_in(&federation.finish(job), "took part"), SITES);
    assert_eq!(federation.job_states(), json!(["done", "done"]));
    federation.assert_same_as_local(&SITES);
}

#[test]
fn a_model_that_cannot_be_stored_fails_its_job_and_nothing_else() {
    let federation = Federation::start("--insecure", &["north"]);
    federation.sandbox.write("hub/models", "in the way");
    federation.sandbox.refused(&federation.train_line(""), 1, &["cannot store the model", "models"]);
    std::fs::remove_file(federation.sandbox.path("hub/models")).unwrap();
    assert_eq!(federation.train("")["version"], 1);
}

#[test]
fn an_agents_stream_outlasts_the_limit_on_a_connections_age() {
    let federation = Federation::start("--max-connection-age 1s", &["north", "south"]);
    let job = federation.train_until_stalled("south", "");
    std::thread::sleep(Duration::from_millis(1500));
    federation.release("south");
    federation.finish(job);
    assert!(!federation.sandbox.read("hub.log").contains("site disconnected"));
}
