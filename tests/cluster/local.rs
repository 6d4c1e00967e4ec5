use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::federation::{QUICK, are_alike, sites_in, write_site};
use crate::support::{Sandbox, payments};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    ["north", "south"].iter().for_each(|site| write_site(&sandbox, site));
    sandbox
}

fn rows_by_site(summary: &Value) -> Value {
    let sites = summary["sites"].as_array().unwrap().iter();
    sites.map(|site| (site["name"].as_str().unwrap(), site["rows"].clone())).collect()
}

#[test]
fn neither_the_order_of_files_nor_the_threads_change_the_model() {
    let sandbox = sandbox();
    let summary = sandbox.json(&format!("train north.csv south.csv {QUICK} --out a.jam --threads 1"));
    assert_eq!(rows_by_site(&summary), json!({"north": 300, "south": 300}));
    let text = sandbox.run(&format!("train south.csv north.csv {QUICK} --out b.jam --threads 5"));
    assert!(text.contains("600 rows") && text.contains("b.jam"), "{text}");
    assert_eq!(std::fs::read(sandbox.path("a.jam")).unwrap(), std::fs::read(sandbox.path("b.jam")).unwrap());
}

#[test]
fn standard_input_is_a_site_like_any_file() {
    let sandbox = sandbox();
    sandbox.write("stdin.csv", payments(300, 9));
    sandbox.run(&format!("train north.csv stdin.csv {QUICK} --out file.jam"));
    let mut command = sandbox.command(&format!("train north.csv - {QUICK} --out piped.jam"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(payments(300, 9).as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(are_alike(&sandbox, "file.jam", "piped.jam"));
}

#[test]
fn files_with_one_stem_get_distinct_names() {
    let sandbox = Sandbox::new();
    ["east", "west"].iter().for_each(|folder| std::fs::create_dir(sandbox.path(folder)).unwrap());
    for (seed, file) in (0..).zip(["east/rows.csv", "west/rows.csv", "west/rows.txt"]) {
        sandbox.write(file, payments(100, seed));
    }
    let summary = sandbox.json(&format!("train west/rows.txt east/rows.csv west/rows.csv {QUICK} --out m.jam"));
    assert_eq!(sites_in(&summary, "took part"), ["east-rows", "west-rows", "west-rows-2"]);
}

#[test]
fn a_model_may_be_saved_in_a_folder_of_rows_but_not_over_them() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("east")).unwrap();
    sandbox.write("east/rows.csv", payments(100, 0));
    for _ in 0..2 {
        sandbox.run(&format!("train east {QUICK} --out east/m.jam"));
    }
    sandbox.refused(&format!("train east {QUICK} --out east/rows.csv"), 2, &["would change an input"]);
}

#[test]
fn pooled_files_are_divided_evenly_or_by_a_column() {
    let sandbox = sandbox();
    let even = sandbox.json(&format!("train north.csv south.csv {QUICK} --sites 3 --out m.jam"));
    assert_eq!(rows_by_site(&even), json!({"site-1": 200, "site-2": 200, "site-3": 200}));

    let by_channel = sandbox.json(&format!("train north.csv {QUICK} --site-column Channel --out m.jam"));
    let count = |channel| sandbox.read("north.csv").matches(&format!(",{channel},")).count();
    assert_eq!(rows_by_site(&by_channel), json!({"phone": count("phone"), "shop": count("shop"), "web": count("web")}));
    assert!(by_channel["columns"].as_array().unwrap().iter().any(|column| column["name"] == "channel"));
    sandbox.refused(&format!("train north.csv {QUICK} --site-column chanel --out m.jam"), 1, &["`channel`?"]);
    sandbox.refused(&format!("train north.csv {QUICK} --site-column amount --out m.jam"), 1, &["at most 256"]);
}

#[test]
fn a_bad_cell_is_quoted_to_its_owner_and_the_earlier_model_stays() {
    let sandbox = sandbox();
    sandbox.write("south.csv", payments(300, 1) + "12..5,40,Oslo,web,no\n");
    sandbox.write("m.jam", "earlier");
    let words = ["south.csv", "line 302", "amount", "12..5"];
    let message = sandbox.refused(&format!("train north.csv south.csv {QUICK} --out m.jam"), 1, &words);
    assert_eq!((message.lines().count(), sandbox.read("m.jam")), (1, "earlier".into()));
}

#[test]
fn wrong_calls_are_refused_before_any_training() {
    let sandbox = sandbox();
    let many = "north.csv ".repeat(257);
    let cases = [
        ("north.csv", 2, "--out"),
        ("--out m.jam", 2, "data file"),
        ("north.csv --out north.csv", 2, "would change an input"),
        ("north.csv --out .", 2, "not a file"),
        ("absent.csv --out nowhere/m.jam", 1, "no folder nowhere"),
        ("absent.csv --out m.jam", 1, "absent.csv"),
        ("- - --out m.jam", 2, "only once"),
        ("north.csv --out m.jam --name fraud", 2, "not both"),
        ("north.csv --out m.jam --learners trea", 2, "`tree`?"),
        (&format!("{many} --out m.jam"), 2, "--sites N"),
    ];
    for (flags, status, word) in cases {
        sandbox.refused(&format!("train --label fraud {flags}"), status, &[word]);
    }
}

#[test]
fn a_dry_run_shows_the_columns_and_writes_nothing() {
    let sandbox = sandbox();
    let text = sandbox.run("train north.csv south.csv --label fraud --dry-run --out m.jam");
    assert!(["600 rows", "city", "category", "no, yes"].iter().all(|word| text.contains(word)), "{text}");
    assert!(!sandbox.path("m.jam").exists());
}

#[test]
fn the_members_of_a_site_with_rubbish_labels_get_no_weight() {
    let sandbox = Sandbox::new();
    sandbox.write("sound.csv", payments(3000, 1));
    sandbox
        .write("rubbish.csv", payments(300, 2).replace(",yes", ",was").replace(",no", ",yes").replace(",was", ",no"));
    let summary = sandbox.json("train sound.csv rubbish.csv --label fraud --learners tree,bayes --out m.jam");
    let members = summary["members"].as_array().unwrap().iter().filter(|member| member["site"] == "rubbish");
    assert_eq!(members.map(|member| member["weight"].as_f64().unwrap()).collect::<Vec<_>>(), [0.0, 0.0]);
}

#[cfg(target_os = "linux")]
mod processes {
    use super::super::federation::ended;
    use super::*;
    use crate::support::{Running, wait_for};

    const ENDLESS: &str = "--label fraud --learners joint-booster --meta none --set joint-booster.trees=10000";

    /// The parent of a process that is alive.
    fn parent_of(process: u32) -> Option<u32> {
        let status = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let mut fields = status.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z").and(fields.next()?.parse().ok())
    }

    fn arguments_of(process: u32) -> String {
        std::fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default().replace('\0', " ")
    }

    fn start(sandbox: &Sandbox) -> (Running, Vec<u32>) {
        let launcher = sandbox.start(&format!("train north.csv south.csv {ENDLESS} --out m.jam"), "log");
        let children = wait_for("two agents", || {
            let all =
                std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            let is_agent = |&process: &u32| {
                parent_of(process) == Some(launcher.0.id()) && arguments_of(process).contains("--site=")
            };
            Some(all.filter(is_agent).collect::<Vec<u32>>()).filter(|children| children.len() == 2)
        });
        (launcher, children)
    }

    #[test]
    fn no_agent_outlives_a_launcher_that_is_killed() {
        let (launcher, children) = start(&sandbox());
        drop(launcher);
        wait_for("the agents to end", || children.iter().all(|&child| parent_of(child).is_none()).then_some(()));
    }

    #[test]
    fn an_agent_that_dies_fails_the_job_by_name() {
        let sandbox = sandbox();
        let (mut launcher, children) = start(&sandbox);
        let south = children.iter().find(|&&child| arguments_of(child).contains("--site=south")).unwrap();
        assert!(std::process::Command::new("sh").args(["-c", &format!("kill -9 {south}")]).status().unwrap().success());
        assert_eq!(ended(&mut launcher).code(), Some(1));
        assert!(sandbox.read("log").contains("site south"), "{}", sandbox.read("log"));
        assert!(children.iter().all(|&child| parent_of(child).is_none()));
    }
}
