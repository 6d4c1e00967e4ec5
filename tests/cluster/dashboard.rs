//! Who may see the dashboard. `tests/browser` goes through its pages.

use super::federation::Federation;
use crate::models::report::section;
use crate::support::{Running, wait_for};

fn get(url: &str) -> (u16, String) {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut reply = agent.get(url).call().unwrap();
    assert!(reply.headers()["content-security-policy"].as_bytes().starts_with(b"default-src 'none'"));
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}

fn open(federation: &Federation, credentials: &str) -> (Running, String) {
    let relay = federation.sandbox.start(&format!("dashboard {}", federation.holder(credentials)), "dashboard.log");
    (relay, wait_for("an address", || Some(federation.sandbox.read("dashboard.log").split_once('\n')?.0.to_owned())))
}

#[test]
fn only_analysts_and_admins_see_the_dashboard_until_they_are_revoked() {
    let federation = Federation::start("", &["north", "south"]);
    let sandbox = &federation.sandbox;
    federation.train("");
    let key = federation.invite("app --role scorer");
    for path in ["/", "/jobs/j-1", "/models/fraud", "/models/fraud/1", "/models/fraud/1/download"] {
        let status = |key| federation.call("hub/authority.pem", &format!("GET {path}"), key, "").unwrap().0;
        assert_eq!([None, Some("jam_guess"), Some(key.as_str())].map(status), [401, 401, 403], "{path}");
    }
    sandbox.refused(&format!("dashboard {}", federation.holder("north/site.pem")), 1, &["north has the role site"]);

    sandbox.run(&format!("join {} --credentials ada.pem", federation.invite("ada --role analyst")));
    let (_relay, url) = open(&federation, "ada.pem");
    assert!(section(&get(&url).1, "sites").contains("south connected"));
    assert!(section(&get(&format!("{url}models/fraud/1")).1, "gains").contains("north 300 rows"));
    assert_eq!(["models/fraud/2", "models/x", "jobs/j-9"].map(|path| get(&format!("{url}{path}")).0), [404; 3]);
    let (origin, secret) = url.trim_end_matches('/').rsplit_once('/').unwrap();
    let guesses = [String::new(), "models/fraud/1".into(), format!("{}/", secret.to_uppercase())];
    assert_eq!(guesses.map(|path| get(&format!("{origin}/{path}")).0), [401; 3]);

    // The relay reads the file for each page, so this is a site's certificate at the coordinator's own door.
    std::fs::rename(sandbox.path("ada.pem"), sandbox.path("aside.pem")).unwrap();
    std::fs::copy(sandbox.path("north/site.pem"), sandbox.path("ada.pem")).unwrap();
    assert_eq!(get(&url).0, 403);
    std::fs::rename(sandbox.path("aside.pem"), sandbox.path("ada.pem")).unwrap();
    assert_eq!(get(&url).0, 200);
    sandbox.run(&format!("revoke ada {}", federation.admin()));
    assert_eq!(get(&url).0, 401);

    sandbox.run(&format!("fetch fraud --out own.jam {}", federation.holder("north/site.pem")));
    let gains = section(&sandbox.run("report own.jam --out -"), "gains");
    assert!(gains.contains("north 300 rows") && !gains.contains("south"), "{gains}");
}

#[test]
fn a_job_shows_its_progress_and_a_model_its_traffic() {
    let federation = Federation::start("--insecure", &["north", "south"]);
    let page = |path: &str| get(&format!("{}{path}", federation.url(&federation.front))).1;
    let job = federation.train_until_stalled("south", "");
    assert!(section(&page("/"), "jobs").contains("j-1 fraud running"));
    federation.release("south");
    federation.finish(job);
    assert!(section(&page("/jobs/j-1"), "job").contains("done Report on version 1"));

    federation
        .sandbox
        .run(&format!("train {} --label fraud --learners joint-booster --name other", federation.admin()));
    assert!(section(&page("/jobs/j-2"), "job").contains("Held-out log loss"));

    assert_eq!([(); 3].map(|()| federation.score(None).0), [200; 3]);
    assert_eq!(federation.post("", None, &serde_json::json!({"rows": [{}]})).unwrap().0, 400);
    let traffic = section(&page("/models/fraud"), "traffic");
    assert!(["Rows scored 3 ", "Calls 4 ", "Refused 1 "].iter().all(|count| traffic.contains(count)), "{traffic}");
}
