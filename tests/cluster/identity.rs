use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use jam_model::Model;
use jam_proto::federation::{Credentials, unix_time};
use serde_json::json;

use super::federation::{Federation, ended, sites_in};
use super::relay::Relay;
use crate::support::{Running, wait_for};

#[test]
fn an_invite_works_once_expires_and_fits_only_its_coordinator() {
    let (federation, other) = (Federation::start("", &[]), Federation::start("", &[]));
    let sandbox = &federation.sandbox;
    let brief = federation.invite("late --role analyst --expires 1s");
    let token = federation.invite("ada --role analyst");
    let elsewhere = other.url(&other.front);
    sandbox.refused(
        &format!("join {token} --credentials ada.pem --coordinator {elsewhere}"),
        1,
        &["not the coordinator"],
    );
    let cut_short = &token[..token.len() - 9];
    assert!(
        !sandbox.refused(&format!("join {cut_short} --credentials ada.pem"), 1, &["whole invite"]).contains(cut_short)
    );

    assert!(sandbox.run(&format!("join {token} --credentials ada.pem")).contains("ada"));
    assert_eq!(sandbox.json("status --credentials ada.pem")["sites"], json!([]));
    sandbox.refused(&format!("join {token} --credentials again.pem"), 1, &["has been used"]);
    sandbox.refused(&format!("invite ada {}", federation.admin()), 1, &["already holds", "revoke"]);
    assert_eq!(federation.invite("ada --if-new"), "");
    std::thread::sleep(Duration::from_secs(1));
    sandbox.refused(&format!("join {brief} --credentials late.pem"), 1, &["expired"]);
}

#[test]
fn each_role_can_do_its_own_work_and_no_other() {
    let mut federation = Federation::start("", &["north", "south"]);
    federation.sandbox.run(&format!("join {} --credentials ada.pem", federation.invite("ada --role analyst")));
    let (analyst, site) = (federation.holder("ada.pem"), federation.holder("north/site.pem"));
    let summary = federation.sandbox.json(&format!("train {analyst} --label fraud --learners bayes --name fraud"));
    assert_eq!(summary["rows"], 600);
    federation.restart_agent("west", "");

    let sandbox = &federation.sandbox;
    for command in ["invite eve", "revoke north"] {
        sandbox.refused(&format!("{command} {analyst}"), 1, &["needs the role admin"]);
    }
    for command in
        ["status", "cancel j-1", "invite eve", "train --label fraud --name x", "train --label fraud --dry-run"]
    {
        sandbox.refused(&format!("{command} {site}"), 1, &["north has the role site"]);
    }
    assert_eq!(sandbox.json(&format!("status {analyst}"))["credentials"], json!([]));
    assert_eq!(federation.status()["credentials"][0], json!({"name": "ada", "role": "analyst"}));

    sandbox.run(&format!("fetch fraud --out own.jam {site}"));
    let own = json!(Model::load(&sandbox.path("own.jam")).unwrap().summary);
    assert_eq!((&own["rows"], sites_in(&own, "took part")), (&json!(300), vec!["north".into()]));
    sandbox.refused(&format!("fetch fraud --out x.jam {}", federation.holder("west/site.pem")), 1, &["may fetch"]);

    let key = federation.invite("app --role scorer");
    assert_eq!([Some(&*key), Some("jam_guess"), None].map(|key| federation.score(key).0), [200, 401, 401]);
    sandbox.run(&format!("revoke app {}", federation.admin()));
    assert_eq!(federation.score(Some(&key)).0, 401);
}

#[test]
fn callers_without_credentials_are_told_what_they_lack() {
    let federation = Federation::start("", &[]);
    let address = federation.front.address;
    federation.sandbox.refused(&format!("status --coordinator https://{address}"), 1, &["--credentials"]);
    federation.sandbox.refused(&format!("status --coordinator http://{address}"), 1, &["https://"]);
    federation.sandbox.refused("status --credentials hub/authority.pem", 1, &["authority.pem", "no credentials"]);
    federation.sandbox.refused("agent --data x.csv --state new", 2, &["--invite"]);
}

#[test]
fn revoking_a_site_ends_its_connection_and_the_job_goes_on_at_once() {
    let mut federation = Federation::start("--site-wait 1h", &["north", "south", "west"]);
    let job = federation.train_until_stalled("south", "--min-sites 2");
    federation.sandbox.run(&format!("revoke south {}", federation.admin()));
    assert_eq!(sites_in(&federation.finish(job), "lost"), ["south"]);
    federation.release("south");
    assert_eq!(ended(federation.agents.get_mut("south").unwrap()).code(), Some(1));
    assert!(federation.sandbox.read("south.log").contains("revoked"));

    let again = federation.agent_line("south", "");
    federation.sandbox.refused(&again, 1, &["revoked"]);
    federation.restart_agent("south", &format!("--invite {}", federation.invite("south")));

    std::fs::copy(federation.sandbox.path("hub/admin.pem"), federation.sandbox.path("leaked.pem")).unwrap();
    federation.sandbox.run(&format!("revoke admin {}", federation.admin()));
    federation.sandbox.refused(&format!("status {}", federation.holder("leaked.pem")), 1, &["revoked"]);
    federation.await_sites(&["north", "south", "west"]);
}

#[test]
fn secrets_are_private_and_never_logged() {
    let mut federation = Federation::start("", &[]);
    let line = federation.agent_line("north", "");
    let invite: jam_proto::federation::Invite = line.split_whitespace().last().unwrap().parse().unwrap();
    let _agent = federation.sandbox.start(&line, "north.log");
    federation.await_sites(&["north"]);
    let (key, sandbox) = (federation.invite("app --role scorer"), &federation.sandbox);
    for file in ["hub/admin.pem", "hub/authority.key", "hub/coordinator.db", "north/site.pem", "north/audit.jsonl"] {
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    }
    let private_key = sandbox.read("north/site.pem").lines().nth(3).unwrap().to_owned();
    for file in ["hub.log", "north.log", "hub/coordinator.db"] {
        let content = String::from_utf8_lossy(&std::fs::read(sandbox.path(file)).unwrap()).into_owned();
        assert!(
            [&invite.secret, &invite.token(), &key, &private_key].iter().all(|secret| !content.contains(*secret)),
            "{file}"
        );
    }
}

#[test]
fn certificates_renew_themselves() {
    let mut federation = Federation::start("--certificate-life 9s", &["north"]);
    let first = Credentials::load(&federation.sandbox.path("north/site.pem")).unwrap();
    std::fs::copy(federation.sandbox.path("north/site.pem"), federation.sandbox.path("first.pem")).unwrap();
    wait_for("the first certificates to expire", || (unix_time() > first.expires).then_some(()));
    federation.restart_agent("north", "");
    federation.await_sites(&["north"]);
    federation.sandbox.refused("fetch fraud --out x.jam --credentials first.pem", 1, &["expired"]);
}

#[test]
fn an_operators_certificate_is_shown_to_scoring_clients_and_agents_still_connect() {
    let mut federation = Federation::start("", &["north"]);
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    federation.sandbox.write("own.pem", issued.cert.pem());
    federation.sandbox.write("own.key", issued.signing_key.serialize_pem());
    assert!(federation.post("own.pem", None, &json!({})).is_err());
    federation.kill_coordinator();
    federation.coordinator_flags = "--tls-cert own.pem --tls-key own.key".into();
    federation.start_coordinator();
    assert_eq!(federation.post("own.pem", None, &json!({})).unwrap().0, 401);
    federation.await_sites(&["north"]);
}

#[test]
fn an_agent_connects_through_the_proxy_that_its_environment_names() {
    let mut federation = Federation::start("", &[]);
    let proxy = Relay::new(federation.address);
    proxy.change(|link| link.connects = Some(Vec::new()));
    let line = federation.agent_line("north", "--min-peers 0");
    let mut command = federation.sandbox.command(&line);
    command
        .env("HTTPS_PROXY", format!("http://ada:pass@{}", proxy.address))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    let _agent = Running(command.stderr(std::process::Stdio::null()).spawn().unwrap());
    assert_eq!(federation.train("")["rows"], 300);
    assert_eq!(federation.links["north"].change(|link| link.sent), 0);
    let request = proxy.change(|link| link.connects.clone()).unwrap().pop().unwrap();
    assert!(request.starts_with(&format!("CONNECT {} ", federation.links["north"].address)), "{request}");
    assert!(request.contains("Basic YWRhOnBhc3M="), "{request}");
}

#[test]
fn a_sites_copy_of_a_model_scores_the_same_and_counts_no_other_sites_rows() {
    let federation = Federation::start("", &["north", "south"]);
    let sandbox = &federation.sandbox;
    sandbox.run(&format!(
        "train {} --label fraud --learners joint-booster --name fraud --out whole.jam",
        federation.admin()
    ));
    sandbox.run(&format!("fetch fraud --out own.jam {}", federation.holder("north/site.pem")));
    assert_eq!(sandbox.run("predict own.jam north.csv"), sandbox.run("predict whole.jam north.csv"));
    let rows_in_first_tree = |file| {
        let member =
            Model::load(&sandbox.path(file)).unwrap().stack.members.into_iter().find(|member| member.weight > 0.0);
        let jam_model::forms::Form::Trees(form) = member.unwrap().classifier.form else {
            panic!("a booster has trees")
        };
        form.trees[0].covers.iter().sum::<f32>()
    };
    assert!(rows_in_first_tree("whole.jam") < 700.0 && (rows_in_first_tree("own.jam") - 1000.0).abs() < 20.0);
}
