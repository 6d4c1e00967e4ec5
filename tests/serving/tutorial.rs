use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::models::report::section;
use crate::support::Sandbox;

#[test]
fn the_tutorials_commands_go_from_raw_exports_to_served_decisions() {
    let blocks = include_str!("../../docs/tutorial.md").split("```sh\n").skip(1);
    let commands: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let commands = commands.replace("127.0.0.1:7701", &free.to_string());
    // The server must not outlive a command that fails.
    let script = format!("set -e; trap 'kill $! 2>/dev/null || true' EXIT; PATH=\"$0:$PATH\"\n{commands}");

    let (sandbox, programs) = (Sandbox::new(), Path::new(env!("CARGO_BIN_EXE_jam")).parent().unwrap());
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-c", &script]).arg(programs).env("no_proxy", "*").current_dir(sandbox.path("")).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));

    let reply: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let [usual, stolen] = [0, 1].map(|row| reply["results"][row]["decision"].as_str().expect(&printed));
    assert!(usual == "allow" && ["review", "block"].contains(&stolen), "{reply}");
    let page = sandbox.read("report.html");
    assert!(section(&page, "held-out").contains("Held out by time"));
    assert!(!section(&page, "gains").contains("Too small to tell"));
    assert!(section(&page, "decisions").contains("decisions save"));
    assert!(sandbox.json("inspect fraud.jam")["validation"]["average_precision"].as_f64() > Some(0.5), "{printed}");
}
