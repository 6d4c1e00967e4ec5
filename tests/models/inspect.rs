use super::trained;
use crate::support::{Sandbox, payments};

#[test]
fn the_summary_is_the_one_that_training_gave() {
    let sandbox = Sandbox::new();
    sandbox.write("bank.csv", payments(600, 1));
    let summary = sandbox.json("train bank.csv --label fraud --out model.jam --learners tree,bayes");
    assert_eq!(sandbox.json("inspect model.jam"), summary);
    let text = sandbox.run("inspect model.jam");
    for expected in ["`fraud`", "600 rows", "bank/tree", "bank/bayes", "channel", "category", "log loss"] {
        assert!(text.contains(expected), "no `{expected}` in {text}");
    }
}

#[test]
fn trees_and_rules_show_the_planted_threshold_even_when_pruned() {
    let sandbox = trained("");
    for member in ["north/tree", "south/rules"] {
        let text = sandbox.run(&format!("inspect model.jam --member {member}"));
        let threshold = |after: &str| after.split([' ', ':', '\n']).next()?.parse::<f64>().ok();
        let mut thresholds =
            text.split("amount >").skip(1).map(|after| after.trim_start_matches(['=', ' '])).filter_map(threshold);
        assert!(thresholds.any(|amount| (140.0..160.0).contains(&amount)) && text.contains("Malmö"), "{text}");

        let document = sandbox.json(&format!("inspect model.jam --member {member}"));
        assert_eq!(document["name"], member);
        assert_eq!(document["text"].as_array().unwrap().len() + 1, text.lines().count());
    }
    sandbox.refused("inspect model.jam --member north/rule", 1, &["did you mean `north/rules`"]);
}

#[test]
fn every_rule_for_two_classes_gives_the_positive_one_s_chance() {
    let sandbox = Sandbox::new();
    sandbox.write("bank.csv", payments(1500, 1));
    sandbox.run("train bank.csv --label fraud --out model.jam --learners rules --meta none");
    let text = sandbox.run("inspect model.jam");
    let chance = |line: &str| line.split_once(": yes ")?.1.split_once('%')?.0.parse::<f64>().ok();
    let chances: Vec<f64> = text.lines().filter_map(chance).collect();
    assert!(text.contains("otherwise: yes ") && chances[0] > 50.0 && chances[chances.len() - 1] < 20.0, "{text}");
}

#[test]
fn names_from_a_file_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let rows = payments(1500, 1).replace("Malmö", "Mal\x1b[2Jmö").replace("amount", "amo\x1b[0munt");
    sandbox.write("bank.csv", rows);
    let summary = sandbox.run("train bank.csv --label fraud --out model.jam --learners tree --meta none");
    let text = sandbox.run("inspect model.jam");
    assert!(text.contains("Mal\\u{1b}[2Jmö") && !(summary + &text).contains('\x1b'), "{text}");
}

#[test]
fn a_file_that_is_no_model_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", payments(5, 1));
    sandbox.refused("inspect rows.csv", 1, &["rows.csv", "not a model"]);
    sandbox.refused("export absent.jam --onnx out.onnx", 1, &["absent.jam"]);
    assert!(!sandbox.path("out.onnx").exists());
}
