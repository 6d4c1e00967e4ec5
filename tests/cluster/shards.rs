//! Workers of one owner, each with a share of one data set.

use std::fmt::Write;

use serde_json::json;

use super::federation::{Federation, QUICK, are_alike, ended, sites_in};
use super::relay::Relay;
use crate::support::{payments, wait_for};

impl Federation {
    /// The arguments of a shard of the owner `lake`, which is invited if need be. It keeps nothing between starts.
    pub fn shard_line(&mut self, index: u32, count: u32, flags: &str) -> String {
        let name = format!("lake-{index}");
        if !self.sandbox.path("lake.token").exists() {
            self.invite("lake --reusable --out lake.token");
        }
        self.agents.remove(&name);
        let _ = std::fs::remove_dir_all(self.sandbox.path(&name));
        self.links.entry(name.clone()).or_insert_with(|| Relay::new(self.address));
        let url = self.url(&self.links[&name]);
        format!(
            "agent --coordinator {url} --invite-file lake.token --state {name} --threads 1 \
             --shard {index}/{count} {flags}"
        )
    }

    fn start_shard(&mut self, index: u32, count: u32, flags: &str) {
        let (name, line) = (format!("lake-{index}"), self.shard_line(index, count, flags));
        self.agents.insert(name.clone(), self.sandbox.start(&line, &format!("{name}.log")));
    }

    /// A coordinator with `count` shards of `lake.csv`.
    fn sharded(flags: &str, rows: &str, count: u32) -> Self {
        let mut federation = Self::start(flags, &[]);
        federation.sandbox.write("lake.csv", rows);
        (0..count).for_each(|index| federation.start_shard(index, count, "--data lake.csv"));
        federation
    }

    fn await_detail(&self, words: &str) {
        let detail = || self.status()["jobs"][0]["detail"].as_str().is_some_and(|detail| detail.contains(words));
        wait_for(words, || detail().then_some(()));
    }
}

#[test]
fn a_job_waits_for_every_shard_and_fits_joint_members_without_masks() {
    let mut federation = Federation::start("", &[]);
    federation.sandbox.write("lake.csv", payments(900, 1));
    [0, 2].into_iter().for_each(|index| federation.start_shard(index, 3, "--data lake.csv"));
    let line = format!("train {} --label fraud --name fraud --out remote.jam", federation.admin());
    let job = federation.sandbox.start(&line, "train.log");
    federation.await_detail("all 3 shards of lake, and lacks 1/3");
    federation.start_shard(1, 3, "--data lake.csv");
    let summary = federation.finish(job);
    assert_eq!((&summary["rows"], sites_in(&summary, "took part").len()), (&json!(900), 3));
    assert!(summary["members"].as_array().unwrap().iter().all(|member| member["site"].is_null()));
    let audit = federation.sandbox.read("lake-1/audit.jsonl");
    assert!(!audit.contains(r#""masked":true"#) && !audit.contains(r#""question":"fit""#));

    federation.sandbox.run(&format!("revoke lake {}", federation.admin()));
    assert!(federation.agents.values_mut().all(|agent| !ended(agent).success()));
    assert_eq!(federation.status()["sites"], json!([]));
}

#[test]
fn shares_that_would_each_judge_the_columns_differently_give_the_model_of_the_whole() {
    let mut federation = Federation::start("", &[]);
    std::fs::create_dir(federation.sandbox.path("lake")).unwrap();
    let all = payments(1800, 3);
    let lines: Vec<&str> = all.lines().collect();
    for (part, rows) in lines[1..].chunks(450).enumerate() {
        let mut csv = format!("at,late,zip,shop,token,{}\n", lines[0]);
        for (row, line) in rows.iter().enumerate() {
            // Empty at first; numbers but in one share; too rare in any one; few enough in any one.
            let late = if part == 0 { String::new() } else { (row % 9).to_string() };
            let zip = if part == 2 { format!("K{}", row % 5) } else { (row % 5 + 10).to_string() };
            let at = format!("2024-0{}-{:02}", part + 1, row / 17 + 1);
            writeln!(csv, "{at},{late},{zip},shop-{},t{part}-{},{line}", row % 300, row % 290).unwrap();
        }
        // Of one size, so that each shard takes one.
        federation.sandbox.write(&format!("lake/{part}.csv"), format!("{csv}{}", "\n".repeat(40_000 - csv.len())));
    }
    (0..4).for_each(|index| federation.start_shard(index, 4, "--data lake"));
    for flags in ["--no-time", "", "--since 2024-02-10 --sample-negatives 0.5"] {
        let (sandbox, admin) = (&federation.sandbox, federation.admin());
        let job = format!("--label fraud --learners joint-booster --set joint-booster.trees=12 {flags}");
        let summary = sandbox.json(&format!("train {admin} {job} --name fraud --min-sites 4 --out remote.jam"));
        assert!(summary["notices"].to_string().contains("`zip` is a number at lake-0 but a category at lake-2"));
        sandbox.run(&format!("train lake {job} --out local.jam"));
        assert!(are_alike(sandbox, "remote.jam", "local.jam"), "{flags}");
    }
}

#[test]
fn more_shards_than_rows_lose_none() {
    let federation = Federation::sharded("", "x,fraud\n1,no\n2,no\n3,no\n4,yes\n5,yes\n6,yes\n", 8);
    assert_eq!(federation.train("--min-sites 8")["rows"], 6);
}

#[test]
fn shards_that_see_different_files_stop_the_job() {
    let mut federation = Federation::start("", &[]);
    for (index, rows) in [(0, 300), (1, 301)] {
        std::fs::create_dir(federation.sandbox.path(&format!("copy-{index}"))).unwrap();
        federation.sandbox.write(&format!("copy-{index}/lake.csv"), payments(rows, 1));
        federation.start_shard(index, 2, &format!("--data copy-{index}"));
    }
    federation.sandbox.refused(&federation.train_line(""), 1, &["site lake-1", "other files than lake-0"]);
    federation.sandbox.write("copy-1/lake.csv", payments(300, 1));
    assert_eq!(federation.train("")["rows"], 300);
}

#[test]
fn a_lost_shard_is_waited_for_and_catches_up_alone() {
    let mut federation = Federation::sharded("--site-wait 2s", &payments(3000, 2), 3);
    federation.await_sites(&["lake-0", "lake-1", "lake-2"]);
    let job = federation.train_until_stalled("lake-1", "--min-sites 1");
    federation.agents.remove("lake-1");
    federation.release("lake-1");
    federation.await_detail("waits for lake-1");
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(federation.job_states(), json!(["running"]));
    federation.start_shard(1, 3, "--data lake.csv");
    federation.finish(job);
    assert_eq!(federation.sandbox.read("lake-0.log").matches("job started").count(), 1);
    federation.sandbox.run(&format!("train {} {QUICK} --name calm --out calm.jam", federation.admin()));
    assert!(are_alike(&federation.sandbox, "remote.jam", "calm.jam"));
}

#[test]
fn a_shard_that_comes_back_to_other_rows_starts_the_job_again() {
    let mut federation = Federation::sharded("", &payments(3000, 2), 2);
    federation.await_sites(&["lake-0", "lake-1"]);
    let job = federation.train_until_stalled("lake-1", "");
    // The file keeps its size, so only the counts can tell.
    federation.sandbox.write("lake.csv", payments(3000, 2).replace(",5", ",6"));
    federation.start_shard(1, 2, "--data lake.csv");
    federation.release("lake-1");
    federation.finish(job);
    assert_eq!(federation.sandbox.read("lake-0.log").matches("job started").count(), 2);
}

#[test]
fn a_coordinator_that_restarts_still_knows_which_sites_it_must_wait_for() {
    let mut federation = Federation::sharded("--site-wait 2s", &payments(3000, 2), 1);
    federation.await_sites(&["lake"]);
    let job = federation.train_until_stalled("lake-0", "");
    federation.kill_coordinator();
    federation.agents.clear();
    federation.release("lake-0");
    federation.start_coordinator();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    federation.await_detail("waits for lake");
    federation.start_shard(0, 1, "--data lake.csv");
    assert_eq!(federation.finish(job)["rows"], 3000);
}

#[test]
fn beside_a_real_site_shards_mask_and_count_as_one_peer() {
    let mut federation = Federation::sharded("", &payments(900, 2), 3);
    federation.start_agent("north", "--min-peers 2");
    federation.await_sites(&["lake-0", "lake-1", "lake-2", "north"]);
    federation.sandbox.refused(&federation.train_line(""), 1, &["site north", "this job has 1"]);
    federation.restart_agent("north", "--min-peers 1");
    assert_eq!(federation.train("")["rows"], 1200);
    for site in ["lake-2", "north"] {
        let audit = federation.sandbox.read(&format!("{site}/audit.jsonl"));
        let mut sums = audit.lines().filter(|line| line.contains(r#""kind":"sums""#)).peekable();
        assert!(sums.peek().is_some() && sums.all(|line| line.contains(r#""masked":true"#)), "{site}");
    }
}

#[test]
fn a_shard_at_anothers_coordinator_guards_its_values_as_a_site_does() {
    let mut federation = Federation::start("", &[]);
    federation.sandbox.write("lake.csv", payments(300, 2));
    federation.start_shard(0, 1, "--data lake.csv --min-peers 1");
    federation.sandbox.refused(&federation.train_line("--categorical amount"), 1, &["exact values"]);
}

#[test]
fn a_pod_takes_its_share_from_its_name() {
    let federation = Federation::start("--insecure", &[]);
    federation.sandbox.write("lake.csv", payments(100, 2));
    let line = format!("agent --coordinator {} --data lake.csv --shard auto/4", federation.url(&federation.front));
    let pod = |name: &str| {
        let mut command = federation.sandbox.command(&line);
        command.env("HOSTNAME", name).env_remove("JOB_COMPLETION_INDEX").stderr(std::process::Stdio::null());
        crate::support::Running(command.spawn().unwrap())
    };
    assert_eq!(["jam-agent-4", "laptop"].map(|name| ended(&mut pod(name)).code()), [Some(2); 2]);
    let _agent = pod("jam-agent-3");
    federation.await_sites(&["shard-3"]);
}

#[test]
fn a_version_is_evaluated_on_all_of_todays_shards_whichever_trained_it() {
    let mut federation = Federation::sharded("", &payments(900, 2), 2);
    federation.train("");
    federation.agents.clear();
    (0..3).for_each(|index| federation.start_shard(index, 3, "--data lake.csv"));
    federation.train("--min-sites 3");
    let line = format!("evaluate {} --name fraud", federation.admin());
    let summed = federation.sandbox.json(&format!("{line} --version 1"));
    assert_eq!((&summed["rows"], sites_in(&summed, "took part").len()), (&json!(900), 3));
    assert!(!summed["notices"].to_string().contains("scored as empty"), "{summed}");
    federation.agents.remove("lake-2");
    federation.await_sites(&["lake-0", "lake-1"]);
    federation.sandbox.refused(&format!("{line} --min-sites 1"), 1, &["all 3 shards of lake"]);
}

#[test]
fn shards_take_in_a_new_column_and_are_not_warned_of_their_differences() {
    let mut federation = Federation::start("", &[]);
    std::fs::create_dir(federation.sandbox.path("lake")).unwrap();
    federation.sandbox.write("lake/1.csv", payments(600, 1));
    (0..3).for_each(|index| federation.start_shard(index, 3, "--data lake"));
    federation.await_sites(&["lake-0", "lake-1", "lake-2"]);
    for month in 1..=3 {
        let cell = |row: usize| if row == 0 { "month".to_owned() } else { month.to_string() };
        let rows = payments(600, month);
        let rows: String = rows.lines().enumerate().map(|(row, line)| format!("{line},{}\n", cell(row))).collect();
        federation.sandbox.write(&format!("lake/{month}.csv"), rows);
    }
    let summary = federation.train("");
    assert!(summary["columns"].to_string().contains("month"));
    assert!(!summary["notices"].to_string().contains("far from"), "{}", summary["notices"]);
}

#[test]
fn an_admins_invite_is_never_reusable() {
    let federation = Federation::start("", &[]);
    let line = format!("invite boss --role admin --reusable {}", federation.admin());
    federation.sandbox.refused(&line, 1, &["cannot be --reusable"]);
}
