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

/// 48 payments a day, from this day of 2024 on.
fn dated_payments(rows: usize, first_day: i64) -> String {
    let time = |row: i64| jiff::Timestamp::from_second(1_704_067_200 + 86_400 * first_day + 1_800 * row).unwrap();
    let cells = std::iter::once("when".to_owned()).chain((0..).map(|row| time(row).to_string()));
    payments(rows, first_day as u64).lines().zip(cells).map(|(line, cell)| format!("{line},{cell}\n")).collect()
}

#[test]
fn no_gain_is_claimed_for_a_site_on_one_side_of_the_cut_off() {
    let sandbox = Sandbox::new();
    for (file, rows, first_day) in [("all.csv", 2400, 0), ("old.csv", 480, 1), ("new.csv", 240, 45)] {
        sandbox.write(file, dated_payments(rows, first_day));
    }
    sandbox.run("train all.csv old.csv new.csv --label fraud --time when --learners bayes --out model.jam");
    let gains = section(&sandbox.run("report model.jam --out -"), "gains");
    assert!(gains.contains("new 240 rows Not measured it has no model of its own"), "{gains}");
    assert!(gains.contains("old 480 rows Not measured too few of its rows are recent"), "{gains}");
}

#[test]
fn a_period_picks_the_rows_of_the_figures_and_of_drift() {
    let sandbox = Sandbox::new();
    let csv = dated_payments(2400, 0);
    sandbox.write("all.csv", &csv);
    sandbox.write("unlabelled.csv", csv.replacen("fraud", "other", 1));
    sandbox.write("header.csv", csv.lines().next().unwrap());
    sandbox.run("train all.csv --label fraud --until 2024-02-01 --learners bayes --out model.jam");
    let report = |file: &str| sandbox.run(&format!("report model.jam {file} --since 2024-02-01 --out -"));
    let labelled = report("all.csv");
    assert!(section(&labelled, "file").contains("all.csv, from 2024-02-01 These figures come from its 912 labelled"));
    for page in [labelled, report("unlabelled.csv")] {
        assert!(section(&page, "drift").contains("these 912 rows"), "{page}");
    }
    sandbox.refused("report model.jam all.csv --since 2025-01-01 --out -", 1, &["no rows in all.csv", "--since"]);
    sandbox.refused("report model.jam all.csv --since 2024 --out -", 1, &["`when` holds dates"]);
    sandbox.refused("report model.jam header.csv --out -", 1, &["no rows in header.csv"]);
    sandbox.refused("report model.jam --since 2024-02-01 --out -", 2, &["FILE"]);
}

#[test]
fn it_owns_up_to_models_that_can_hold_rows() {
    let cases = [
        ("", "the coordinator can rebuild rows"),
        ("--sums guarded", "from which no row can be read"),
        ("--sums guarded --cohort 1", "can show the coordinator single rows"),
    ];
    for (flags, expected) in cases {
        let page = trained(&format!("--learners knn {flags}")).run("report model.jam --out -");
        assert!(section(&page, "disclosure").contains(expected), "{page}");
    }
}
