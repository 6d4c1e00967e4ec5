use serde_json::json;

use super::*;

#[test]
fn it_reports_types_gaps_and_classes() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", "amount;day;city;fraud\n1,5;25.03.2024;Oslo;no\n;26.03.2024;Oslo;NO\n4,5;;Rome;yes\n");
    let file = &sandbox.json("describe north.csv --label fraud")["files"][0];
    assert_eq!((&file["rows"], &file["classes"]), (&json!(3), &json!({"no": 2, "yes": 1})));
    let columns = [
        json!({"name": "amount", "type": "number", "missing": 1, "min": 1.5, "mean": 3.0, "max": 4.5}),
        json!({"name": "day", "type": "time", "missing": 1, "earliest": "2024-03-25", "latest": "2024-03-26"}),
        json!({"name": "city", "type": "category", "missing": 0, "distinct": 2, "commonest": ["Oslo", "Rome"]}),
    ];
    assert_eq!(file["columns"].as_array().unwrap()[..3], columns);
    assert!(sandbox.run("describe north.csv").contains("33.3%  1.5 to 4.5, mean 3"));
}

#[test]
fn it_says_how_files_differ() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", "age,city,fraud\n40,Oslo,no\n31,Rome,yes\n");
    sandbox.write("south.csv", "Age,fraud\nold,No\nyoung,No\n");
    let text = sandbox.run("describe north.csv south.csv --label fraud");
    for words in [
        "`age` is a number in north but a category in south",
        "`city` is absent from south",
        "`yes` has no rows in south",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn it_and_train_call_out_ids_and_leaks() {
    let sandbox = Sandbox::new();
    let rows = payments(1000, 1);
    let extended = rows.lines().enumerate().map(|(row, line)| match row {
        0 => format!("{line},serial,token,refunded\n"),
        _ => format!("{line},{row},t{row},{}\n", line.ends_with("yes")),
    });
    sandbox.write("bank.csv", extended.collect::<String>());
    let described = sandbox.json("describe bank.csv --label fraud")["files"][0]["notices"].to_string();
    let trained = sandbox.json(&format!("train bank.csv {QUICK_TRAINING} --out model.jam"))["notices"].to_string();
    for notices in [described, trained] {
        let expected = ["`serial` looks like an id", "`token`", "`refunded` gives the label away"];
        assert!(expected.iter().all(|words| notices.contains(words)) && !notices.contains("`amount`"), "{notices}");
    }
}

#[test]
fn a_pipe_can_be_read_twice() {
    // The last row turns a column of numbers into one of codes, so the column is read again.
    let text = format!("code,fraud\n{}007,yes\n", "12,no\n".repeat(200_000));
    assert!(run_piped(&Sandbox::new(), "describe -", text.as_bytes()).contains("2: 12, 007"));
}

#[test]
fn a_file_saved_another_way_trains_the_same_model() {
    let sandbox = with_model();
    let continental = payments(3000, 1).replace(',', ";").replace('.', ",").replace('\n', ";\r\n");
    sandbox.write("bank.txt", format!("\u{feff}Payments, March\r\n\r\n{continental};;;;;\r\n"));
    sandbox.run(&format!("train bank.txt {QUICK_TRAINING} --out other.jam"));
    assert_eq!(sandbox.run("predict other.jam rows.csv"), sandbox.run("predict model.jam rows.csv"));
}
