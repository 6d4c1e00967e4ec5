use super::*;

#[test]
fn the_figures_follow_their_definitions() {
    let sandbox = with_model();
    let scores = sandbox.run("predict model.jam rows.csv --keep fraud");
    let rows: Vec<(f64, bool)> = numbers(&scores, "score")
        .into_iter()
        .zip(column(&scores, "fraud").iter().map(|class| *class == "yes"))
        .collect();
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    let scores_of = |kind: bool| rows.iter().filter(move |row| row.1 == kind).map(|row| row.0);
    let wins = |positive: f64| {
        scores_of(false).map(move |negative| 0.5 + f64::from(positive.total_cmp(&negative) as i8) / 2.0)
    };
    let precision_at =
        |least: f64| mean(rows.iter().filter(|row| row.0 >= least).map(|row| f64::from(row.1)).collect());
    let expected = [
        (
            "log_loss",
            mean(rows.iter().map(|&(score, is_fraud)| -if is_fraud { score } else { 1.0 - score }.ln()).collect()),
        ),
        ("accuracy", mean(rows.iter().map(|&(score, is_fraud)| f64::from((score > 0.5) == is_fraud)).collect())),
        ("roc_auc", mean(scores_of(true).flat_map(wins).collect())),
        ("average_precision", mean(scores_of(true).map(precision_at).collect())),
    ];
    let found = sandbox.json("evaluate model.jam rows.csv");
    for (name, figure) in expected {
        // Scores are printed as the shortest text that is the same `f32`.
        assert!((found[name].as_f64().unwrap() - figure).abs() < 1e-6, "{name}: {figure} in {found}");
    }
    assert!(sandbox.run("evaluate model.jam rows.csv").contains(&format!("{:.4}", expected[0].1)));
}

#[test]
fn rows_without_a_known_class_are_counted_apart() {
    let sandbox = with_model();
    let rows = |classes: &[&str]| {
        classes
            .iter()
            .fold("amount,age,city,channel,fraud\n".to_owned(), |text, class| text + "20,50,Oslo,shop," + class + "\n")
    };
    sandbox.write("mixed.csv", rows(&["NO ", "", "disputed"]));
    let found = sandbox.json("evaluate model.jam mixed.csv");
    let figures =
        ["rows", "unlabelled_rows", "unknown_class_rows", "accuracy", "roc_auc"].map(|name| found[name].as_f64());
    assert_eq!(figures, [Some(1.0), Some(1.0), Some(1.0), Some(1.0), None]);
    sandbox.write("coded.csv", rows(&["0", "1"]));
    sandbox.refused("evaluate model.jam coded.csv", 1, &["`0`, `1`", "`no`, `yes`"]);
    sandbox.write("blank.csv", rows(&[""]));
    sandbox.refused("evaluate model.jam blank.csv", 1, &["no row has a class"]);
}

#[test]
fn a_weight_counts_as_so_many_copies_and_a_period_picks_rows() {
    let sandbox = with_model();
    let rows = sandbox.read("rows.csv");
    let (header, lines) = rows.split_once('\n').unwrap();
    let (mut weighted, mut copied) = (format!("{header},times,day\n"), format!("{header}\n"));
    for (index, line) in lines.lines().enumerate() {
        weighted += &format!("{line},{},2026-03-{:02}\n", index % 4, 1 + index / 100);
        copied += &format!("{line}\n").repeat(if (100..400).contains(&index) { index % 4 } else { 0 });
    }
    sandbox.write("weighted.csv", weighted);
    sandbox.write("copied.csv", copied);
    let flags = "--amount amount --review-cost 9 --top 40";
    let period = "--time day --since 2026-03-02 --until 2026-03-05";
    let found = sandbox.json(&format!("evaluate model.jam weighted.csv --weight times {period} {flags}"));
    let expected = sandbox.json(&format!("evaluate model.jam copied.csv {flags}"));
    assert_eq!(
        (&found["rows"], &found["left_out_rows"], &found["figures"]["days"]),
        (&225.into(), &275.into(), &3.into())
    );
    let plain = ["/log_loss", "/brier_score", "/accuracy", "/roc_auc", "/average_precision", "/classes/1/f1"];
    let figures =
        ["recall_at/1/recall/value", "precision_at_k/precision/value", "calibration/error", "money/saved/value"];
    for place in plain.map(String::from).into_iter().chain(figures.map(|figure| format!("/figures/{figure}"))) {
        let [found, expected] = [&found, &expected].map(|figures| figures.pointer(&place).unwrap().as_f64().unwrap());
        assert!((found - expected).abs() < 1e-6, "{place}: {found} is not {expected}");
    }
    sandbox.refused("evaluate model.jam weighted.csv --since 2026-03-02", 2, &["need --time"]);
    sandbox.refused("evaluate model.jam weighted.csv --time day --since 2027-01-01", 1, &["period"]);
    sandbox.refused("evaluate model.jam copied.csv --weight times", 1, &["copied.csv", "`times`"]);
}

#[test]
fn two_models_are_compared_on_the_same_rows() {
    let sandbox = with_model();
    sandbox.run(&format!("train rows.csv {QUICK_TRAINING} --ignore amount --out blind.jam"));
    sandbox.write("new.csv", payments(2000, 3));
    let same = sandbox.json("evaluate model.jam new.csv --against model.jam");
    assert_eq!(same["difference"]["average_precision"], serde_json::json!({"value": 0.0, "interval": [0.0, 0.0]}));
    let said = sandbox.run("evaluate blind.jam new.csv --against model.jam");
    assert_eq!(said.matches("model.jam is better").count(), 3, "{said}");
}
