use super::trained;
use crate::support::{Sandbox, payments};

/// What a reader sees of the section with this id.
#[track_caller]
pub fn section(page: &str, id: &str) -> String {
    let (_, rest) = page.split_once(&format!("<section id=\"{id}\">")).unwrap_or_else(|| panic!("no {id} in {page}"));
    let text = rest.split("</section>").next().unwrap().split(['<', '>']).step_by(2).collect::<Vec<_>>().join(" ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_report_gives_the_figures_of_inspect_and_evaluate() {
    let sandbox = trained("--amount amount --review-cost 5");
    sandbox.write("new.csv", payments(2000, 3));
    sandbox.run("report model.jam new.csv --out report.html");
    let page = sandbox.read("report.html");
    let (summary, evaluation) = (sandbox.json("inspect model.jam"), sandbox.json("evaluate model.jam new.csv"));
    for (id, figures) in [("held-out", &summary["validation"]), ("file", &evaluation)] {
        for (title, key) in [("Average precision", "average_precision"), ("ROC AUC", "roc_auc")] {
            let expected = format!("{title} {:.3}", figures[key].as_f64().unwrap());
            assert!(section(&page, id).contains(&expected), "no `{expected}` in {}", section(&page, id));
        }
    }
    let expectations = [
        ("gains", "south 1,500 rows"),
        ("decisions", "Savings against the threshold"),
        ("members", "joint-booster"),
        ("columns", "leans most on amount"),
        ("rules", "if amount"),
        ("drift", "every column is spread much as it was"),
        ("disclosure", "rules"),
    ];
    for (id, expected) in expectations {
        assert!(section(&page, id).contains(expected), "no `{expected}` in {}", section(&page, id));
    }
    assert!(!["NaN", "<script", "src=", "://"].iter().any(|unwanted| page.contains(unwanted)));
    assert_eq!(sandbox.run("report model.jam new.csv --out - --threads 1"), page);
}

#[test]
fn rows_without_the_label_show_their_drift_from_a_pipe_too() {
    let sandbox = trained("--learners bayes");
    let moved = payments(1000, 3).replace(",shop,", ",web,").replace(",fraud", ",other");
    sandbox.write("moved.csv", moved);
    let mut command = sandbox.command("report model.jam - --out -");
    let output = command.stdin(std::fs::File::open(sandbox.path("moved.csv")).unwrap()).output().unwrap();
    let page = String::from_utf8(output.stdout).unwrap();
    assert!(section(&page, "drift").contains("1 of 4 columns has shifted since training: channel"), "{page}");
    assert!(!page.contains("id=\"file\""));
    assert!(
        section(&sandbox.run("report model.jam moved.csv --label other --out -"), "file")
            .contains("1,000 labelled rows")
    );

    sandbox.refused("report model.jam moved.csv --label absent --out report.html", 1, &["moved.csv", "absent"]);
    sandbox.refused("report model.jam moved.csv --out moved.csv", 2, &["--out"]);
    sandbox.refused("report moved.csv --out report.html", 1, &["moved.csv", "not a model"]);
    assert!(!sandbox.path("report.html").exists());
}

#[test]
fn a_report_says_what_it_cannot_know() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", payments(600, 1));
    sandbox.write("tiny.csv", payments(20, 2));
    let report = |training: &str, file: &str| {
        sandbox.run(&format!("train {training} --learners tree --out model.jam"));
        sandbox.run(&format!("report model.jam {file} --out -"))
    };
    assert!(
        section(&report("north.csv tiny.csv --label fraud", ""), "gains").contains("tiny 20 rows Too small to tell")
    );
    let unvalidated = report("north.csv --label fraud --meta none", "tiny.csv");
    assert!(section(&unvalidated, "gains").contains("Only one site took part"));
    assert!(section(&unvalidated, "held-out").contains("No rows were held out"));
    assert!(section(&unvalidated, "drift").contains("none is measured"));
    assert!(section(&report("north.csv --label city", "north.csv"), "file").contains("Łódź"));
}
