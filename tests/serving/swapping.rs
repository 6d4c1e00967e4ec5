use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::fixture::{Server, assert_log_odds, model, row, sandbox};
use crate::support::wait_for;

/// Scores a row, checks it against the version that answered, and returns that. Version n has a bias of n − 3.
fn checked_version(server: &Server, wanted: u64) -> u64 {
    let reply = server.score(json!({"rows": [row()], "version": wanted}));
    let version = reply["version"].as_u64().unwrap();
    assert_log_odds(reply["results"][0]["score"].as_f64().unwrap(), version as f64 - 2.0);
    version
}

#[test]
fn replacing_the_file_under_load_drops_no_call() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let swapper = scope.spawn(|| {
            // The last is a file that was served before, and gets its old number back.
            for version in [2, 3, 1] {
                model(version as f32 - 3.0, 4).save(&sandbox.path("fraud.jam")).unwrap();
                wait_for("the swap", || (checked_version(&server, 0) == version).then_some(()));
            }
        });
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                checked_version(&server, 0);
            }
        });
        let swapped = swapper.join();
        done.store(true, Ordering::Relaxed);
        swapped.unwrap();
    });
    assert_eq!(checked_version(&server, 2), 2);
}

#[test]
fn a_damaged_or_missing_replacement_leaves_the_old_model_serving() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let next = model(-1.0, 4).to_bytes();
    sandbox.write("fraud.jam", &next[..next.len() / 2]);
    wait_for("the complaint", || sandbox.read("serve.log").contains("damaged").then_some(()));
    assert_eq!(checked_version(&server, 0), 1);
    std::fs::remove_file(sandbox.path("fraud.jam")).unwrap();
    wait_for("the complaint", || sandbox.read("serve.log").contains("No such file").then_some(()));
    assert_eq!(checked_version(&server, 0), 1);
    sandbox.write("fraud.jam", next);
    wait_for("the swap", || (checked_version(&server, 0) == 2).then_some(()));
}
