//! A coordinator's versions, and `jam serve` following them.

use serde_json::{Value, json};

use super::fixture::Server;
use crate::cluster::federation::{Federation, are_alike};
use crate::support::wait_for;

fn payment() -> Value {
    json!({"amount": 200, "age": 25, "city": "Malmö", "channel": "web"})
}

fn answering(server: &Server) -> Value {
    server.score(json!({"rows": [payment()]}))["version"].take()
}

#[test]
fn versions_are_promoted_held_back_and_rolled_back_and_survive_a_restart() {
    let mut federation = Federation::exact("--insecure --shadow fraud --score-log scores.jsonl", &["north", "south"]);
    let admin = federation.admin();
    let answering = |federation: &Federation| federation.score(None).1["version"].take();
    federation.train("--ignore age");
    federation.sandbox.refused(&format!("models rollback fraud {admin}"), 1, &["before version 1"]);

    let said = federation.sandbox.run(&federation.train_line(""));
    assert!(said.contains("needs `age`") && said.contains("jam models promote fraud 2"), "{said}");
    assert_eq!(answering(&federation), 1);
    let log = federation.sandbox.read("scores.jsonl");
    let shadowed: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!((&shadowed["version"], &shadowed["shadow"]), (&json!(2), &json!(true)));
    federation.sandbox.run(&format!("models promote fraud 2 {admin}"));
    assert_eq!(answering(&federation), 2);

    assert!(federation.train("--ignore amount,city,channel")["held_back"].as_str().unwrap().contains("clearly worse"));
    assert_eq!(federation.train("")["held_back"], Value::Null);
    assert_eq!(answering(&federation), 4);
    let undone = federation.sandbox.json(&format!("models rollback fraud {admin}"));
    assert_eq!(undone, json!({"name": "fraud", "version": 2, "previous": 4}));

    federation.kill_coordinator();
    federation.start_coordinator();
    assert_eq!(answering(&federation), 2);
    let named = federation.post("", None, &json!({"rows": [payment()], "version": 3})).unwrap();
    assert_eq!(named.1["version"], 3);
    let listed = federation.sandbox.json(&format!("models {admin}"));
    let serving: Value =
        listed["versions"].as_array().unwrap().iter().map(|version| version["serving"].clone()).collect();
    assert_eq!(serving, json!([false, true, false, false]));
    federation.sandbox.run(&format!("models download fraud --version 4 --out four.jam {admin}"));
    assert!(are_alike(&federation.sandbox, "four.jam", "remote.jam"));
    federation.sandbox.refused(&format!("models promote fraud 9 {admin}"), 1, &["no version 9"]);
    federation.sandbox.refused(&format!("models rollback churn {admin}"), 1, &["no model churn"]);
    federation.sandbox.run(&format!("models rollback fraud {admin}"));
    assert_eq!(answering(&federation), 1);
}

#[test]
fn a_site_follows_its_coordinator_and_serves_on_without_it() {
    let mut federation = Federation::start("", &["north", "south"]);
    let (site, admin) = (federation.holder("north/site.pem"), federation.admin());
    federation.train("");
    let line = format!("{site} --state north --name fraud --shadow fraud");
    let server = Server::start(&federation.sandbox, &line);
    assert_eq!(answering(&server), 1);

    federation.train("--ignore amount,city,channel");
    wait_for("the shadow", || server.metric("jam_model", &[r#"version="2""#, r#"role="shadow""#]));
    assert_eq!(answering(&server), 1);
    federation.sandbox.refused(&format!("models promote fraud 2 {site}"), 1, &["analyst"]);
    let seen = &federation.sandbox.json(&format!("models list fraud {site}"))["versions"][1];
    assert!(
        seen["version"] == 2 && ["sites", "rows", "log_loss", "held_back"].iter().all(|key| seen[key].is_null()),
        "{seen}"
    );
    federation.sandbox.run(&format!("models promote fraud 2 {admin}"));
    wait_for("the promotion", || (answering(&server) == 2).then_some(()));

    federation.kill_coordinator();
    federation.await_log("serve.log", "cannot be reached");
    assert_eq!(answering(&server), 2);
    drop(server);
    let server = Server::start(&federation.sandbox, &line);
    assert_eq!(answering(&server), 2);
    let first = json!({"rows": [payment()], "version": 1});
    server.refuses("/v1/models/fraud/score", &first, 503, &["cannot be reached"]);

    federation.start_coordinator();
    assert_eq!(server.score(first)["version"], 1);
    federation.sandbox.run(&format!("models rollback fraud {admin}"));
    wait_for("the rollback", || (answering(&server) == 1).then_some(()));

    federation.restart_agent("west", "");
    let outsider = federation.sandbox.json(&format!("models {}", federation.holder("west/site.pem")));
    assert_eq!(outsider, json!({"versions": []}));
    federation.sandbox.run(&format!("revoke west {admin}"));
    federation.sandbox.refused(&format!("serve {}", federation.holder("west/site.pem")), 1, &["revoked"]);
}

#[test]
fn a_follower_that_cannot_keep_a_copy_forgets_the_withdrawn_one_and_tries_again() {
    let mut federation = Federation::exact("--insecure", &["north"]);
    let admin = federation.admin();
    federation.train("");
    federation.train("");
    let server = Server::start(&federation.sandbox, &format!("{admin} --state copies"));
    let copy = |version: u32| federation.sandbox.path(&format!("copies/served/fraud@{version}.jam"));
    assert!(copy(2).exists());
    // A file cannot be saved over a folder, as it cannot on a full disk.
    std::fs::create_dir_all(copy(1).join("in the way")).unwrap();
    federation.sandbox.run(&format!("models rollback fraud {admin}"));
    wait_for("the rollback", || (answering(&server) == 1).then_some(()));
    assert!(!copy(2).exists());
    std::fs::remove_dir_all(copy(1)).unwrap();
    wait_for("the copy", || copy(1).is_file().then_some(()));
    federation.kill_coordinator();
}
