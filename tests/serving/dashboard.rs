//! The names under which a dashboard without credentials is shown.

use crate::cluster::federation::Federation;

#[test]
fn an_insecure_dashboard_is_shown_under_no_public_name() {
    let federation = Federation::start("--insecure", &[]);
    let url = federation.url(&federation.front);
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let asking = |host: &str, path: &str| agent.get(format!("{url}{path}")).header("host", host);
    let status = |host: &str, path: &str| asking(host, path).call().unwrap().status().as_u16();
    for host in ["127.0.0.1:7700", "[::1]:7700", "LocalHost", "hub:80", "hub.jam.svc", "hub.jam.svc.cluster.local.:80"]
    {
        assert_eq!(status(host, "/"), 200, "{host}");
    }
    for host in ["example.com:7700", "example.com.", "localhost.example.com", "127.0.0.1.example.com", "a.notlocal"] {
        let paths = ["/", "/jobs/j-1", "/models/fraud", "/models/fraud/1", "/models/fraud/1/download"];
        assert_eq!(paths.map(|path| status(host, path)), [421; 5], "{host}");
    }
    assert_eq!(status("example.com", "/healthz"), 200);
    assert_eq!(asking("example.com", "/").header("sec-jam-relay", "1").call().unwrap().status(), 200);

    let call = agent.post(format!("{url}/jam.federation.v1.ControlService/GetOverview"));
    let call = call.header("content-type", "application/grpc").header("origin", "http://example.com");
    assert_eq!(call.send(&[0u8; 5][..]).unwrap().headers()["grpc-status"], "7");
}
