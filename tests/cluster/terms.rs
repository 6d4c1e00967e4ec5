use serde_json::{Value, json};

use super::federation::{Federation, are_alike, sites_in, write_site};
use crate::support::{Sandbox, payments};

pub fn with_column(csv: &str, name: &str, cell: impl Fn(usize) -> String) -> String {
    csv.lines()
        .enumerate()
        .map(|(row, line)| format!("{line},{}\n", if row == 0 { name.into() } else { cell(row) }))
        .collect()
}

pub fn column_names(summary: &Value) -> Vec<&str> {
    let mut names: Vec<_> =
        summary["columns"].as_array().unwrap().iter().map(|column| column["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

/// Starts a site whose every byte is recorded.
pub fn start_recorded(federation: &mut Federation, site: &str, flags: &str) {
    federation.agent_line(site, "");
    federation.links[site].change(|link| link.recording = Some(Vec::new()));
    federation.restart_agent(site, flags);
}

pub fn has_sent(federation: &Federation, site: &str, text: &str) -> bool {
    let found = |bytes: &Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    federation.links[site].change(|link| link.recording.as_ref().is_some_and(found))
}

#[test]
fn rare_values_identifiers_and_bad_cells_never_cross_the_wire() {
    let mut federation = Federation::start("--insecure", &["south"]);
    let rows = payments(300, 1) + "98765.4375,40,Smallville,web,yes\n";
    let rows = with_column(&rows, "card", |row| format!("card-token-{row}"));
    federation.sandbox.write("north.csv", &rows);
    start_recorded(&mut federation, "north", "");
    federation
        .sandbox
        .run(&format!("train {} --label fraud --learners tree,bayes,knn,rules --name fraud", federation.admin()));

    let by_city = format!("train {} --label city --dry-run", federation.admin());
    assert!(federation.sandbox.run(&by_city).contains("stay home"));

    federation.sandbox.write("north.csv", rows + "12..secret,40,Oslo,web,no,x\n");
    federation.sandbox.refused(&federation.train_line(""), 1, &["site north", "north.csv", "line 303", "amount"]);
    assert!(federation.sandbox.read("north.log").contains("12..secret"));
    assert!(has_sent(&federation, "north", "Porto"), "the recording shows nothing");
    for secret in ["Smallville", "card-token", "98765.4", "12..secret"] {
        assert!(!has_sent(&federation, "north", secret), "{secret}");
    }
}

#[test]
fn a_rare_class_is_used_if_it_is_one_of_two_or_the_owner_chose_the_label() {
    let mut federation = Federation::start("--insecure", &["north"]);
    federation.sandbox.write("north.csv", payments(300, 1).replace(",yes", ",no") + "9,40,Oslo,web,yes\n");
    assert_eq!(federation.train("--dry-run")["classes"], json!(["no", "yes"]));
    federation.sandbox.write("north.csv", payments(300, 1) + "9,40,Oslo,web,disputed\n");
    assert_eq!(federation.train("--dry-run")["classes"], json!(["no", "yes"]));
    federation.restart_agent("north", "--label fraud");
    assert_eq!(federation.train("--dry-run")["classes"], json!(["disputed", "no", "yes"]));
}

#[test]
fn only_the_offered_columns_and_label_can_be_used() {
    let mut federation = Federation::start("--insecure", &[]);
    let broken = |row: usize| if row == 200 { "12..5".into() } else { row.to_string() };
    federation.sandbox.write("north.csv", with_column(&payments(300, 1), "salary", broken));
    start_recorded(&mut federation, "north", "--columns amount,City --label fraud");
    assert_eq!(column_names(&federation.train("")), ["amount", "city"]);
    let with_label = |label| format!("train {} --label {label} --name other", federation.admin());
    federation.sandbox.refused(&with_label("city"), 1, &["site north", "only the label `fraud`"]);
    assert!(["salary", "channel"].iter().all(|name| !has_sent(&federation, "north", name)));

    federation.restart_agent("north", "--label= --columns amount,city,fraud");
    for label in ["channel", "Oslo"] {
        federation.sandbox.refused(
            &format!("train {} --label {label} --name other", federation.admin()),
            1,
            &["offers no column"],
        );
    }
}

#[test]
fn a_new_column_is_withheld_and_terms_are_kept_until_the_owner_says_otherwise() {
    let mut federation = Federation::start("--insecure", &[]);
    federation.restart_agent("north", "--share sums");
    federation.sandbox.write("north.csv", with_column(&payments(300, 1), "salary", |row| (row % 50).to_string()));
    assert!(!column_names(&federation.train("")).contains(&"salary"));
    federation.restart_agent("north", "");
    let summary = federation.train("");
    assert!(!column_names(&summary).contains(&"salary"));
    assert!(summary["members"].as_array().unwrap().iter().all(|member| member["site"].is_null()), "{summary}");
    federation.restart_agent("north", "--all-columns");
    assert!(column_names(&federation.train("")).contains(&"salary"));
}

#[test]
fn an_invited_site_sends_no_sums_without_a_peer_to_mask_with() {
    let mut federation = Federation::start("", &["north"]);
    federation.sandbox.refused(&federation.train_line(""), 1, &["site north", "--min-peers"]);
    assert!(!federation.sandbox.read("north/audit.jsonl").contains(r#""kind":"sums"#));
    federation.restart_agent("south", "");
    federation.train("");
    federation.restart_agent("south", "--min-peers 2");
    federation.sandbox.refused(&federation.train_line(""), 1, &["site south", "at least 2"]);
}

#[test]
fn only_the_owner_can_turn_numbers_into_names() {
    let mut federation = Federation::start("--insecure", &[]);
    let rows = with_column(&payments(300, 1), "account", |row| (4_815_160 + row % 10).to_string());
    // These are read as codes, since 32 bits would merge them.
    let rows = with_column(&rows, "long", |row| (48_151_620 + row % 10).to_string());
    let rows = with_column(&rows, "opened", |row| format!("2019-03-1{}", row % 10));
    federation.sandbox.write("north.csv", with_column(&rows, "grade", |row| (row as i32 % 3 - 1).to_string()));
    start_recorded(&mut federation, "north", "");
    let admin = federation.admin();
    let dry_run = |flags: &str| format!("train {admin} --dry-run {flags}");
    for column in ["account", "opened", "age"] {
        let named = format!("`{column}`");
        let flags = format!("--label fraud --categorical {column}");
        federation.sandbox.refused(&dry_run(&flags), 1, &["site north", &named, "owner", "--categorical"]);
        federation.sandbox.refused(&dry_run(&format!("--label {column}")), 1, &["site north", &named, "--label"]);
    }
    federation.train("--categorical city");
    assert_eq!(federation.sandbox.json(&dry_run("--label grade"))["classes"], json!(["-1", "0", "1"]));
    assert!(!has_sent(&federation, "north", "481516") && !has_sent(&federation, "north", "2019-03"));

    federation.restart_agent("north", "--categorical account");
    federation.train("--categorical account");
    assert!(has_sent(&federation, "north", "4815163"));
    federation.restart_agent("north", "--categorical= --label account");
    assert!(federation.sandbox.run(&dry_run("--label account")).contains("4815163"));
    federation.start_agent("south", "--shard 1/1");
    federation.agents.remove("north");
    federation.await_sites(&["south"]);
    federation.train("--categorical age");
}

#[test]
fn a_site_without_rows_does_not_count_towards_min_sites() {
    let federation = Federation::start("--insecure", &["east", "north", "south"]);
    let header = "amount,age,city,channel,fraud\n";
    federation.sandbox.write("east.csv", header);
    for flags in ["--min-sites 3", "--min-sites 3 --dry-run"] {
        federation.sandbox.refused(&federation.train_line(flags), 1, &["site east", "2 of the 3", "--min-sites"]);
    }
    assert_eq!(sites_in(&federation.train("--min-sites 2"), "left out"), ["east"]);

    federation.sandbox.write("north.csv", header);
    federation.sandbox.write("south.csv", header);
    for flags in ["", "--dry-run"] {
        federation.sandbox.refused(&federation.train_line(flags), 1, &["no site has enough", "\n  east, north, south"]);
    }
}

#[test]
fn a_site_with_too_few_peers_for_joint_sums_is_left_out_of_them() {
    let mut federation = Federation::start("", &["south"]);
    federation.restart_agent("north", "--share models");
    let summary = federation.sandbox.json(&format!("train {} --label fraud --name other", federation.admin()));
    assert_eq!(sites_in(&summary, "took part"), ["north", "south"]);
    assert!(summary["notices"].to_string().contains("south: gives no sums"), "{summary}");
    federation.sandbox.refused(&federation.train_line(""), 1, &["joint-booster", "--min-peers of south"]);

    // Without east, south is alone again.
    federation.restart_agent("east", "--min-peers 2");
    federation.sandbox.refused(&federation.train_line(""), 1, &["--min-peers of east, south"]);
    federation.restart_agent("south", "--min-peers 0");
    assert!(federation.train("")["notices"].to_string().contains("east: gives no sums"));
    let gave_joint_sums = |site| federation.sandbox.read(&format!("{site}/audit.jsonl")).contains(r#""joint""#);
    assert_eq!(["east", "south"].map(gave_joint_sums), [false, true]);
}

#[test]
fn a_rename_of_an_absent_class_is_pointed_out() {
    let mut federation = Federation::start("--insecure", &[]);
    let renames = "--rename fraud:yess=1 --rename fraud:no=0";
    start_recorded(&mut federation, "north", renames);
    let text = federation.sandbox.run(&format!("agent --data north.csv --dry-run {renames}"));
    assert!(text.contains("fraud:yess=1 changes nothing") && !text.contains("no=0 changes"), "{text}");
    assert!(federation.train("--dry-run")["notices"].to_string().contains("--rename names a value"));
    federation.await_log("north.log", "fraud:yess=1 changes nothing");
    assert!(!has_sent(&federation, "north", "yess"));
}

#[test]
fn renamed_columns_and_classes_give_the_model_of_a_clean_file() {
    let mut federation = Federation::start("--insecure", &["north", "south"]);
    federation.train("");
    std::fs::rename(federation.sandbox.path("remote.jam"), federation.sandbox.path("clean.jam")).unwrap();
    let rows = federation.sandbox.read("south.csv").replace("amount", "betrag").replace("fraud", "is:bad");
    federation.sandbox.write("south.csv", rows.replace(",yes", ",1").replacen(",no", ",2", 20).replace(",no", ",0"));
    let renames =
        "--rename betrag=amount --rename is:bad=fraud --rename is:bad:1=yes --rename is:bad:0=no --rename is:bad:2=no";
    federation.restart_agent("south", &format!("--all-columns {renames}"));
    federation.train("");
    assert!(are_alike(&federation.sandbox, "clean.jam", "remote.jam"));
}

#[test]
fn the_audit_log_accounts_for_every_reply() {
    let federation = Federation::start("", &["north", "south"]);
    let summary = federation.train("");
    let log = federation.sandbox.read("north/audit.jsonl");
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of_job = || entries.iter().filter(|entry| entry["job"] == "j-1");
    assert_eq!(
        json!(of_job().map(|entry| entry["bytes"].as_u64().unwrap()).sum::<u64>()),
        summary["sites"][0]["bytes_sent"]
    );
    let has_sums = |entry: &Value| entry["kind"] == "sums" || entry["kind"] == "sums and trees";
    assert!(of_job().all(|entry| entry["sha256"].as_str().unwrap().len() == 64 && entry["masked"] == has_sums(entry)));

    let sums = of_job().filter(|entry| entry["kind"] == "sums").count();
    let report = federation.sandbox.json("audit --state north");
    let totals = report["jobs"][0]["sent"].as_array().unwrap().iter().find(|totals| totals["kind"] == "sums").unwrap();
    assert!(sums > 10 && totals["messages"] == sums && totals["masked"] == sums, "{report}");
    assert!(federation.sandbox.run("audit --state north --job j-1").contains("description"));
    federation.sandbox.refused("audit --state hub", 1, &["audit.jsonl"]);
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_leaves_while_the_audit_log_cannot_be_written() {
    let mut federation = Federation::start("--insecure", &[]);
    std::fs::create_dir(federation.sandbox.path("north")).unwrap();
    std::os::unix::fs::symlink("/dev/full", federation.sandbox.path("north/audit.jsonl")).unwrap();
    federation.start_agent("north", "");
    federation.await_log("north.log", "audit log cannot be written");
    assert_eq!(federation.status()["sites"], json!([]));
}

#[test]
fn a_dry_run_shows_the_offer_and_catches_slips() {
    let sandbox = Sandbox::new();
    write_site(&sandbox, "north");
    let text = sandbox.run("agent --data north.csv --state own --dry-run --columns amount,city,fraud --share models");
    let line = |start| text.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{text}"));
    assert!(
        line("city").contains("Porto") && line("channel").contains("not at all") && line("amount").contains("number")
    );
    assert!(text.contains("300 rows") && text.contains("--share models") && !sandbox.path("own").exists(), "{text}");
    for (flags, word) in
        [("--columns amuont", "`amount`?"), ("--label y", "`y`"), ("--rename yes=1", "COLUMN:CLASS=NEW")]
    {
        sandbox.refused(&format!("agent --data north.csv --dry-run {flags}"), 1, &[word]);
    }
    sandbox.refused("agent --data north.csv --dry-run --rename age=amount", 1, &["two columns"]);
}
