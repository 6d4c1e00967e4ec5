use serde_json::json;

use super::federation::{Federation, QUICK, are_alike, ended, signal, sites_in};
use crate::support::{payments, wait_for};

#[test]
fn a_federation_trains_what_the_same_files_train_locally_and_serves_it() {
    let federation = Federation::exact("--insecure", &["north", "south", "west"]);
    let summary = federation.train("");
    assert_eq!((&summary["job"], &summary["version"], &summary["rows"]), (&json!("j-1"), &json!(1), &json!(900)));
    federation.assert_same_as_local(&["north", "south", "west"]);

    federation.sandbox.write("row.csv", "amount,age,city,channel\n200,25,Malmö,web\n");
    let predicted = federation.sandbox.run("predict remote.jam row.csv");
    let predicted: f64 = predicted.lines().nth(1).unwrap().split(',').nth(1).unwrap().parse().unwrap();
    let served = federation.score(None).1["results"][0]["score"].as_f64().unwrap();
    assert!((served - predicted).abs() < 1e-5, "{served} is served, and {predicted} predicted");

    assert_eq!(federation.status()["models"], json!([{"name": "fraud", "version": 1, "damaged": false}]));
    let text = federation.sandbox.run(&format!("status {}", federation.admin()));
    assert!(["north", "connected", "j-1", "done"].iter().all(|word| text.contains(word)), "{text}");
}

#[test]
fn each_job_reads_the_files_afresh_and_makes_a_new_version() {
    let federation = Federation::start("--insecure", &["north"]);
    federation.train("");
    std::fs::rename(federation.sandbox.path("remote.jam"), federation.sandbox.path("first.jam")).unwrap();
    federation.sandbox.write("north.csv", payments(450, 5));
    let second = federation.train("");
    assert_eq!((&second["rows"], &second["version"]), (&json!(450), &json!(2)));
    federation.sandbox.run(&format!("fetch fraud --version 1 --out fetched.jam {}", federation.admin()));
    assert!(are_alike(&federation.sandbox, "first.jam", "fetched.jam"));
    federation.sandbox.refused(
        &format!("fetch fraud --version 3 --out x.jam {}", federation.admin()),
        1,
        &["version 3"],
    );
}

#[test]
fn a_job_waits_for_as_many_sites_as_last_time_and_holds_up_no_other() {
    let mut federation = Federation::start("--insecure", &["north", "south"]);
    federation.train("");
    federation.agents.remove("south");
    federation.await_sites(&["north"]);
    let waiting = federation.sandbox.start(&federation.train_line(""), "train.log");
    federation.await_log("train.log", "needs 2 connected sites, and has 1");
    federation.sandbox.run(&format!("train {} {QUICK} --name other", federation.admin()));
    assert_eq!(federation.job_states(), json!(["done", "queued", "done"]));
    federation.start_agent("west", "");
    assert_eq!(sites_in(&federation.finish(waiting), "took part"), ["north", "west"]);
}

#[test]
fn running_and_queued_jobs_can_be_cancelled_and_stay_so() {
    let mut federation = Federation::start("--insecure", &["north", "south"]);
    let mut running = federation.train_until_stalled("south", "");
    let mut queued = federation.sandbox.start(&federation.train_line("--min-sites 9"), "queued.log");
    federation.await_log("queued.log", "is queued");
    assert_eq!(federation.job_states(), json!(["running", "queued"]));
    signal(&queued, "INT");
    assert_eq!(ended(&mut queued).code(), Some(1));
    federation.sandbox.run(&format!("cancel j-1 {}", federation.admin()));
    assert_eq!(ended(&mut running).code(), Some(1));
    assert!(federation.sandbox.read("train.log").contains("j-1 was cancelled"));

    federation.release("south");
    assert_eq!(federation.train("")["version"], 1);
    federation.kill_coordinator();
    federation.start_coordinator();
    assert_eq!(federation.job_states(), json!(["cancelled", "cancelled", "done"]));
    federation.sandbox.refused(&format!("cancel j-3 {}", federation.admin()), 1, &["already ended"]);
    federation.sandbox.refused(&format!("cancel j-9 {}", federation.admin()), 1, &["no job j-9"]);
}

#[test]
fn a_dry_run_and_a_real_job_both_point_out_where_sites_differ() {
    let mut federation = Federation::start("--insecure", &["east", "north", "south"]);
    let in_cents = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let amount = cells[0].parse::<f64>().map_or(cells[0].into(), |euros| (100.0 * euros).round().to_string());
        format!("{amount},{},{},{}\n", cells[1], cells[3], cells[4])
    };
    federation.sandbox.write("west.csv", payments(300, 4).lines().map(in_cents).collect::<String>());
    federation.restart_agent("west", "");
    let dry = federation.sandbox.run(&format!("train {} --label fraud --dry-run", federation.admin()));
    assert_eq!(federation.job_states(), json!([]));
    for text in [dry, federation.sandbox.run(&federation.train_line(""))] {
        for column in ["`city`", "`amount`"] {
            assert!(text.lines().any(|line| line.contains("west") && line.contains(column)), "{column}: {text}");
        }
    }
}

#[test]
fn shards_divide_one_file_between_them() {
    let federation = Federation::start("--insecure", &[]);
    federation.sandbox.write("all.csv", payments(601, 2));
    let start = |share| {
        let line =
            format!("agent --coordinator {} --data all.csv --shard {share}/2", federation.url(&federation.front));
        federation.sandbox.start(&line, &format!("{share}.log"))
    };
    let _agents = [1, 2].map(start);
    let summary = federation.train("--min-sites 2");
    assert_eq!(
        (&summary["rows"], sites_in(&summary, "took part")),
        (&json!(601), vec!["shard-1".into(), "shard-2".into()])
    );
}

#[test]
fn a_second_agent_cannot_take_a_live_sites_name_nor_a_second_coordinator_its_state() {
    let federation = Federation::start("--insecure", &["north"]);
    let twin = format!("agent --coordinator {} --site north --data north.csv", federation.url(&federation.front));
    federation.sandbox.refused(&twin, 1, &["another agent is connected as site north"]);
    federation.sandbox.refused("coordinator --state hub --listen 127.0.0.1:0", 1, &["another coordinator"]);
    assert_eq!(federation.train("")["rows"], 300);
}

#[test]
fn flags_that_a_coordinator_would_ignore_are_refused() {
    let federation = Federation::start("--insecure", &[]);
    for (flags, word) in [("--share sums", "owner"), ("--no-header", "jam agent"), ("--sites 2", "divide files")] {
        federation.sandbox.refused(&federation.train_line(flags), 2, &[word]);
    }
    federation.sandbox.refused(&format!("train {} --label fraud", federation.admin()), 2, &["--name"]);
    federation.sandbox.refused(&format!("train {} --label fraud --name ../x", federation.admin()), 2, &["letters"]);
}

#[test]
fn sigterm_stops_agents_and_coordinators_cleanly_and_the_job_resumes() {
    let mut federation = Federation::start("--insecure", &["north", "south"]);
    let job = federation.train_until_stalled("south", "");
    let coordinator = federation.coordinator.as_mut().unwrap();
    signal(coordinator, "TERM");
    federation.await_log("hub.log", "stopping");
    federation.release("south");
    assert!(ended(federation.coordinator.as_mut().unwrap()).success());
    federation.start_coordinator();
    assert_eq!(sites_in(&federation.finish(job), "took part"), ["north", "south"]);
    let north = federation.agents.get_mut("north").unwrap();
    signal(north, "TERM");
    assert!(ended(north).success());
    wait_for("north to be away", || (federation.status()["sites"][0]["connected"] == false).then_some(()));
}
