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
