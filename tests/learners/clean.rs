use std::collections::HashSet;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::support::Sandbox;

const HEADER: &str = "id,x,y,note,class";

/// Two classes on either side of a line. A share of the labels is flipped, and the ids of those rows start with `bad`.
fn rows(count: usize, noise: f64, seed: u64) -> Vec<String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |number: usize| {
        let (x, y, is_flipped) = (random.random::<f64>(), random.random::<f64>(), random.random_bool(noise));
        let (id, class) =
            (if is_flipped { "bad" } else { "ok" }, if (x + y > 1.0) != is_flipped { "high" } else { "low" });
        let note = ["plain", "\"a, \"\"b\"\"\"", "\"two\nlines\"", "=café"][number % 4];
        format!("{id}{number},{x:.5},{y:.2}00,{note},{class}")
    };
    (0..count).map(row).collect()
}

fn csv(rows: &[String], end: &str) -> String {
    [HEADER.to_owned()].iter().chain(rows).flat_map(|row| [row, end]).collect()
}

fn ids(text: &str) -> HashSet<&str> {
    text.lines()
        .filter_map(|line| line.split(',').next())
        .filter(|id| id.starts_with("ok") || id.starts_with("bad"))
        .collect()
}

#[test]
fn flipped_labels_are_found_and_consensus_is_the_more_careful() {
    let (sandbox, text) = (Sandbox::new(), csv(&rows(1500, 0.1, 1), "\n"));
    sandbox.write("in.csv", &text);
    let report = sandbox.json("clean in.csv --label class --ignore id --filter majority --removed majority.csv");
    sandbox.run("clean in.csv --label class --ignore id --removed consensus.csv --threads 1");
    let (majority, consensus) = (sandbox.read("majority.csv"), sandbox.read("consensus.csv"));
    let [all, majority, consensus] = [&text, &majority, &consensus].map(|text| ids(text));
    let bad = |ids: &HashSet<&str>| ids.iter().filter(|id| id.starts_with("bad")).count() as f64;
    assert!(bad(&majority) > 0.85 * bad(&all) && bad(&majority) > 0.75 * majority.len() as f64, "{report}");
    assert!(consensus.is_subset(&majority) && bad(&consensus) > 0.6 * bad(&all) && consensus.len() < majority.len());
    assert_eq!(report["removed"], majority.len());
    assert_eq!(report["classes"][0]["class"], "high");
    assert_eq!(sandbox.read("in.csv"), text);
}

#[test]
fn rows_are_kept_byte_for_byte() {
    let (sandbox, mut rows) = (Sandbox::new(), rows(300, 0.1, 2));
    rows.push("ok-unlabelled,0.9,0.9,plain,".into());
    sandbox.write("plain.csv", csv(&rows, "\n"));
    sandbox.run("clean plain.csv --label class --ignore id --removed removed.csv");
    let removed = sandbox.read("removed.csv");
    let (removed, kept): (Vec<String>, Vec<String>) =
        rows.iter().cloned().partition(|row| ids(row).is_subset(&ids(&removed)));
    assert!(removed.len() > 10 && kept.last() == rows.last());

    type Saving = fn(&[String]) -> Vec<u8>;
    let forms: [Saving; 3] = [
        |rows| format!("\u{feff}Exported today\r\n\r\n{}", csv(rows, "\r\n")).into_bytes(),
        |rows| csv(rows, "\n").chars().map(|letter| letter as u8).collect(),
        |rows| format!("\u{feff}{}", csv(rows, "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        sandbox.write("in.csv", form(&rows));
        let input = std::fs::File::open(sandbox.path("in.csv")).unwrap();
        let output =
            sandbox.command("clean - --label class --ignore id --out - --removed r.csv").stdin(input).output().unwrap();
        assert!(output.stdout == form(&kept), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(std::fs::read(sandbox.path("r.csv")).unwrap(), form(&removed));
    }
}

#[test]
fn a_folder_becomes_one_file_of_the_same_cells() {
    let (sandbox, rows) = (Sandbox::new(), rows(300, 0.1, 2));
    std::fs::create_dir(sandbox.path("parts")).unwrap();
    sandbox.write("parts/a.csv", csv(&rows[..100], "\n"));
    sandbox.write("parts/b.csv", csv(&rows[100..], "\n"));
    sandbox.write("whole.csv", csv(&rows, "\n"));
    sandbox.run("clean parts --label class --ignore id --out from-parts.csv");
    sandbox.run("clean whole.csv --label class --ignore id --out from-whole.csv");
    assert_eq!(sandbox.read("from-parts.csv"), sandbox.read("from-whole.csv").replace("=café", "'=café"));
    sandbox.refused("clean parts --label class --out parts/kept.csv", 2, &["would change an input"]);
    sandbox.refused("clean whole.csv --label class --removed ./whole.csv", 2, &["--removed", "would change an input"]);
    sandbox.refused("clean whole.csv --label class --out a.csv --removed ./a.csv", 2, &["the same file"]);
    sandbox.refused("clean whole.csv --label class --filter majorty", 2, &["did you mean `majority`"]);
}

#[test]
fn an_output_has_the_format_that_its_name_promises_and_never_replaces_standard_input() {
    let (sandbox, text) = (Sandbox::new(), csv(&rows(300, 0.1, 2), "\n"));
    sandbox.write("in.csv", &text);
    sandbox.run("clean in.csv --label class --ignore id --out kept.tsv");
    assert!(sandbox.read("kept.tsv").starts_with(&HEADER.replace(',', "\t")));
    sandbox.refused("clean in.csv --label class --out a.csv --removed b.arff", 2, &["b.arff", ".csv or .tsv"]);
    assert!(!sandbox.path("a.csv").exists() && !sandbox.path("b.arff").exists());

    let input = std::fs::File::open(sandbox.path("in.csv")).unwrap();
    let output = sandbox.command("clean - --label class --out in.csv").stdin(input).output().unwrap();
    assert_eq!((output.status.code(), sandbox.read("in.csv")), (Some(2), text));
}

#[test]
fn a_rare_class_that_looks_like_noise_is_spared_and_no_class_is_emptied() {
    let (sandbox, mut rows) = (Sandbox::new(), rows(1500, 0.0, 3));
    rows.iter_mut().step_by(50).for_each(|row| *row = format!("{},fraud", row.rsplit_once(',').unwrap().0));
    sandbox.write("in.csv", csv(&rows, "\n"));
    let call = "clean in.csv --label class --ignore id --filter majority";
    assert!(sandbox.run(call).contains("Class `fraud` is rare"));
    let [spared, included] =
        ["", "--include-rare"].map(|flag| sandbox.json(&format!("{call} {flag}"))["classes"][0].clone());
    assert!(spared["rows"] == 30 && spared["flagged"].as_u64() > Some(6) && spared["removed"] == 0, "{spared}");
    assert!((7..=15).contains(&included["removed"].as_u64().unwrap()), "{included}");
}

#[test]
fn sites_clean_their_training_rows_and_leave_the_held_out_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", csv(&rows(1500, 0.2, 4), "\n"));
    sandbox.write("south.csv", csv(&rows(1500, 0.2, 5), "\n"));
    sandbox.write("true.csv", csv(&rows(1000, 0.0, 6), "\n"));
    let summary = sandbox.json("train north.csv south.csv --label class --positive high --ignore id --learners tree,joint-logistic --clean majority --out m.jam");
    assert!(summary["notices"].to_string().contains("--clean majority left out"), "{summary}");
    // With a fifth of the labels flipped nothing can do better than 0.5, unless held-out rows were cleaned too.
    assert!(summary["validation"]["log_loss"].as_f64().unwrap() > 0.46, "{summary}");

    let loss = |flags: &str| {
        sandbox.run(&format!(
            "train north.csv --label class --positive high --ignore id --learners logistic --meta none --out m.jam {flags}"
        ));
        sandbox.json("evaluate m.jam true.csv")["log_loss"].as_f64().unwrap()
    };
    assert!(loss("--clean majority") < 0.6 * loss(""));
}

#[test]
fn piped_rows_are_kept_in_no_file_that_has_a_name() {
    use std::io::Write;

    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("temporary")).unwrap();
    let mut command = sandbox.command("clean - --label fraud --out kept.csv");
    command.env("TMPDIR", sandbox.path("temporary")).stdin(std::process::Stdio::piped());
    let mut child = crate::support::Running(command.stdout(std::process::Stdio::null()).spawn().unwrap());
    let mut pipe = child.0.stdin.take().unwrap();
    // More than a pipe holds, so `jam` has begun to copy it.
    pipe.write_all(crate::support::payments(4000, 1).as_bytes()).unwrap();
    assert_eq!(sandbox.path("temporary").read_dir().unwrap().count(), 0);
    drop(pipe);
    assert!(child.0.wait().unwrap().success() && sandbox.read("kept.csv").lines().count() > 3000);
}
