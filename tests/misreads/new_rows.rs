//! A model reads new rows as it read its training rows.

use serde_json::json;

use super::*;
use crate::serving::fixture::Server;

fn served(sandbox: &Sandbox, rows: serde_json::Value) -> Vec<f64> {
    std::fs::copy(sandbox.path("model.jam"), sandbox.path("fraud.jam")).unwrap();
    let reply = Server::start(sandbox, "fraud.jam").score(json!({"rows": rows}));
    reply["results"].as_array().unwrap().iter().map(|result| result["score"].as_f64().unwrap()).collect()
}

#[track_caller]
fn assert_alike(found: &[f64], right: &[f64]) {
    assert!(
        found.len() == right.len() && found.iter().zip(right).all(|(a, b)| (a - b).abs() < 1e-5),
        "{found:?} is not {right:?}"
    );
}

#[test]
fn reading_flags_are_remembered() {
    let thousands = |_, chance: usize| (format!("{}.{:03}", 1 + chance % 9, chance / 9 % 1000), chance % 9 >= 7);
    let sandbox = trained(&labelled("amount", thousands).replace(',', "\t"), "--decimal comma");
    let right = scores(&sandbox, "amount\n8500\n1500\n");
    assert!(right[0] > 0.5 && right[1] < 0.2, "{right:?}");
    assert_alike(&scores(&sandbox, "amount\n8.500\n1.500\n"), &right);

    let dated =
        |_, chance: usize| (format!("{:02}/{:02}/2024", 1 + chance % 12, 1 + chance / 12 % 12), chance % 12 >= 10);
    let sandbox = trained(&labelled("due", dated), "--dates month-first --no-time");
    assert_tells_apart(&sandbox, "due\n12/01/2024\n01/12/2024\n");
    assert_alike(&served(&sandbox, json!([{"due": "12/01/2024"}])), &scores(&sandbox, "due\n2024-12-01\n"));
}

#[test]
fn booleans_and_codes_are_known_in_other_programs_spellings() {
    for spelt in [["False", "True"], ["0", "1"]] {
        let sandbox =
            trained(&labelled("abroad", |_, chance| (spelt[usize::from(chance % 4 == 0)].into(), chance % 4 == 0)), "");
        for rows in ["abroad\nTRUE\nFALSE\n", "abroad\n1\n0\n", "abroad\nt\nf\n"] {
            assert_tells_apart(&sandbox, rows);
        }
        let right = scores(&sandbox, "abroad\n1\n0\n");
        assert_alike(&served(&sandbox, json!([{"abroad": true}, {"abroad": 0}])), &right);
        let tensor = json!({"inputs": [{"name": "abroad", "datatype": "BOOL", "shape": [2], "data": [true, false]}], "outputs": [{"name": "score"}]});
        let (_, reply) = Server::start(&sandbox, "model.jam").post("/v2/models/model/infer", tensor);
        assert_alike(&serde_json::from_value::<Vec<f64>>(reply["outputs"][0]["data"].clone()).unwrap(), &right);
    }
    let sandbox = trained(&labelled("branch", |_, chance| (format!("{:03}", chance % 8), chance % 8 == 7)), "");
    assert_tells_apart(&sandbox, "branch\n7\n3\n");
}

#[test]
fn a_moment_scores_alike_in_any_zone_that_it_is_written_in() {
    // New York's clock, in winter and in summer.
    let at_night = |_, chance: usize| {
        let ((month, offset), hour) = ([(1, "-05:00"), (7, "-04:00")][chance % 2], chance / 2 % 24);
        (format!("2024-{month:02}-{:02}T{hour:02}:30:00{offset}", 1 + chance / 48 % 28), hour < 5)
    };
    let rows = labelled("paid", at_night);
    let in_utc = "paid\n2024-07-10T06:30:00Z\n2024-07-10T02:30:00Z\n";
    let sandbox = trained(&rows, "--zone America/New_York --no-time");
    assert_tells_apart(&sandbox, in_utc);
    let right = scores(&sandbox, "paid\n2024-07-10T02:30:00-04:00\n2024-07-09 22:30:00 EDT\n");
    assert_alike(&scores(&sandbox, in_utc), &right);
    assert_alike(&served(&sandbox, json!([{"paid": "2024-07-10T06:30:00Z"}])), &right[..1]);

    // Offsets alone may fit zones that differ later on. Then UTC is refused, and otherwise it is converted.
    let sandbox = trained(&rows, "--no-time");
    sandbox.write("new.csv", in_utc);
    let output = sandbox.command("predict model.jam new.csv").output().unwrap();
    if output.status.success() {
        assert_tells_apart(&sandbox, in_utc);
    } else {
        assert_has(&String::from_utf8_lossy(&output.stderr), &["`paid`", "--zone"]);
    }
    let unzoned = trained(&rows.replace("-05:00", "").replace("-04:00", ""), "--no-time");
    unzoned.write("new.csv", in_utc);
    assert_has(&said(&unzoned, "predict model.jam new.csv"), &["`paid`", "--zone"]);
    let (_, reply) = Server::start(&unzoned, "model.jam")
        .post("/v1/models/model/score", json!({"rows": [{"paid": "2024-07-10T06:30:00Z"}]}));
    assert_eq!(reply["results"][0]["warnings"][0]["kind"], "other_zone");
    sandbox.write("new.csv", "paid\n2024-07-10\n2024-07-11\n");
    assert_has(&said(&sandbox, "predict model.jam new.csv"), &["`paid`", "had an hour in training"]);
}

#[test]
fn the_nested_objects_that_a_model_learned_from_can_be_sent_to_it() {
    let rows = labelled("country", |_, chance| (["DE", "FR", "ES", "IT"][chance % 4].into(), chance % 4 == 0));
    let object = |line: &str| {
        line.split_once(',')
            .map(|(country, fraud)| format!("{}\n", json!({"card": {"country": country}, "fraud": fraud})))
    };
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", String::from_iter(rows.lines().skip(1).filter_map(object)));
    sandbox.run(&format!("train rows.jsonl {QUICK}"));
    let found = served(&sandbox, json!([{"card": {"country": "DE"}}, {"card.country": "FR"}, {"card": null}]));
    assert_alike(&found, &scores(&sandbox, "card.country,other\nDE,1\nFR,1\n,1\n"));
    assert!(found[0] > 0.5 && found[1] < 0.2, "{found:?}");
}

#[test]
fn commands_on_files_sum_up_what_a_server_warns_of() {
    let rows = |city: &str, scale: usize, age: &str| {
        let row = |_, chance: usize| {
            (
                format!(
                    "{}{city},{}.5,{}",
                    ["Lyon", "Oslo"][chance % 2],
                    chance % 200 * scale,
                    age.replace('?', &(chance % 7).to_string())
                ),
                chance % 200 >= 160,
            )
        };
        labelled("city,amount,age", row)
    };
    let sandbox = trained(&rows("", 1, "2?"), "");
    sandbox.write("odd.csv", rows(".", 100_000, ""));
    for command in [
        "predict model.jam FILE --out scores.csv",
        "evaluate model.jam FILE",
        "report model.jam FILE --out report.html",
    ] {
        let notes = ["`city`, in 1,500 of 1,500 rows: the category was not seen", "`amount`, in", "`age`, in 1,500"];
        assert_has(&said(&sandbox, &command.replace("FILE", "odd.csv")), &notes);
        assert!(!said(&sandbox, &command.replace("FILE", "rows.csv")).contains(", in 1"));
    }
}

#[test]
fn no_cell_is_a_formula_wherever_a_spreadsheet_splits_the_line() {
    let sandbox = trained(&labelled("amount", by_amount), "");
    sandbox.write("new.csv", "id,note,amount\n1,a;=1+1;,5\n");
    let written = sandbox.run("predict model.jam new.csv --keep id,note");
    assert!(written.contains("=1+1") && !written.split([';', ',', '"']).any(|cell| cell.starts_with('=')), "{written}");
}
