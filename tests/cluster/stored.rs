//! A state folder that a release wrote must open, whole, in every later one. Never regenerate these files.

use serde_json::json;

use super::federation::Federation;

/// One finished job for each of two versions, after a rollback to the first.
const STATE_1: [(&str, &[u8]); 3] = [
    ("coordinator.db", include_bytes!("stored/state-1/coordinator.db")),
    ("models/fraud/1.jam", include_bytes!("stored/state-1/models/fraud/1.jam")),
    ("models/fraud/2.jam", include_bytes!("stored/state-1/models/fraud/2.jam")),
];

#[test]
fn state_of_format_1_keeps_its_jobs_versions_and_scores() {
    let mut federation = Federation::start("--insecure", &[]);
    federation.kill_coordinator();
    std::fs::remove_dir_all(federation.sandbox.path("hub")).unwrap();
    std::fs::create_dir_all(federation.sandbox.path("hub/models/fraud")).unwrap();
    STATE_1.iter().for_each(|(name, content)| federation.sandbox.write(&format!("hub/{name}"), content));
    federation.start_coordinator();

    let (sandbox, admin) = (&federation.sandbox, federation.admin());
    assert_eq!(federation.job_states(), json!(["done", "done"]));
    let versions = &sandbox.json(&format!("models list {admin}"))["versions"];
    assert_eq!((&versions[0]["serving"], &versions[1]["serving"]), (&json!(true), &json!(false)));
    sandbox.write("rows.csv", include_bytes!("stored/rows.csv"));
    sandbox.run(&format!("fetch fraud --out served.jam {admin}"));
    assert_eq!(sandbox.run("predict served.jam rows.csv"), include_str!("stored/state-1.csv"));
}

/// From an agent with `--cohort 7 --columns amount,city --label fraud`, after one job.
const AGENT_1: [(&str, &str); 2] = [
    ("terms.json", include_str!("stored/agent-1/terms.json")),
    ("audit.jsonl", include_str!("stored/agent-1/audit.jsonl")),
];

#[test]
fn an_agents_terms_and_log_of_format_1_are_kept_and_its_sums_become_guarded() {
    let mut federation = Federation::start("--insecure", &[]);
    std::fs::create_dir(federation.sandbox.path("north")).unwrap();
    AGENT_1.iter().for_each(|(name, content)| federation.sandbox.write(&format!("north/{name}"), content));
    let old_jobs = federation.sandbox.json("audit --state north")["jobs"].clone();
    assert_eq!((&old_jobs[0]["job"], &old_jobs[0]["terms"]), (&json!("j-1"), &json!(null)));

    federation.restart_agent("north", "");
    let summary = federation.train("");
    assert_eq!(summary["sites"][0]["terms"], json!({"sums": "guarded", "share": "all", "cohort": 7, "min_peers": 0}));
    assert_eq!(super::terms::column_names(&summary), ["amount", "city"]);
    assert!(federation.sandbox.read("north/audit.jsonl").starts_with(AGENT_1[1].1));
}
