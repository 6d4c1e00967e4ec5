//! A site whose parsed cells are too many to hold.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::TRAIN;
use crate::cluster::federation::are_alike;
use crate::support::Sandbox;

#[test]
fn rows_that_wait_in_a_temporary_file_give_the_same_model() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let row = |_| {
        let digits: Vec<u32> = (0..98).map(|_| random.random_range(0..10)).collect();
        let label = if digits[2] == 0 {
            ""
        } else if digits[0] + digits[1] > 16 {
            "yes"
        } else {
            "no"
        };
        let digits: String = digits.iter().map(|digit| format!("{digit},")).collect();
        format!("{digits}k{},{label}\n", random.random_range(0..30))
    };
    let (rows, header): (String, String) =
        ((0..1_000).map(row).collect(), (0..99).map(|column| format!("x{column},")).collect());
    let sandbox = Sandbox::new();
    // 35 million cells, at four bytes each.
    sandbox.write("site-1.csv", format!("{header}fraud\n{}", rows.repeat(350)));
    let train =
        format!("{TRAIN} site-1.csv --sample-negatives 0.02 --learners joint-booster --set joint-booster.trees=5");
    // On a disk, since nothing is spilled to a folder that is itself in memory.
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut job =
        sandbox.command(&train).env("TMPDIR", scratch.path()).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut most_spilled = 0;
    while job.try_wait().unwrap().is_none() {
        let open = std::fs::read_dir(format!("/proc/{}/fd", job.id())).into_iter().flatten().flatten();
        let spilled = open.filter(|file| file.path().read_link().is_ok_and(|name| name.starts_with(scratch.path())));
        most_spilled = spilled.filter_map(|file| Some(file.path().metadata().ok()?.len())).fold(most_spilled, u64::max);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(job.wait().unwrap().success() && most_spilled > 100 << 20, "{most_spilled} bytes were spilled");
    std::fs::rename(sandbox.path("model.jam"), sandbox.path("spilled.jam")).unwrap();
    // These rows reach the agent already parsed, and stay in its memory.
    sandbox.run(&format!("{train} --sites 1"));
    assert!(are_alike(&sandbox, "spilled.jam", "model.jam"));
}
