use std::process::Command;

use jam_table::bins::{BinMatrix, Cell};

use super::*;
use crate::Scorer;
use crate::fixtures::Fixture;
use crate::forms::{AdditiveTable, Form, Link, Split, Trees};

#[test]
fn a_column_named_as_the_output_is_refused() {
    let mut model = Fixture::new(3, 2, 1).model(Vec::new());
    assert!(model.to_onnx().is_ok());
    model.encoding.inputs[1].name = OUTPUT.into();
    assert_eq!(model.to_onnx(), Err(OnnxError::UnusableName(OUTPUT.into())));
}

#[test]
#[ignore = "needs Python with onnxruntime; .ci/onnx runs it"]
fn onnx_runtime_gives_the_same_scores_for_every_form() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..6 {
        let mut fixture = Fixture::new(5, 2 + seed as usize % 3, seed);
        let mut forms = fixture.every_form([0.5, 9.0][seed as usize % 2]);
        let (base, stump) = (vec![0.5; fixture.classes], fixture.tree(0, None, -1.0..1.0));
        let trees = |trees| Form::Trees(Trees { link: Link::Logits, base: base.clone(), trees });
        forms.extend([trees(vec![stump]), trees(Vec::new()), Form::Additive(AdditiveTable::constant(base.clone()))]);
        forms.extend([0, 1].map(|class| trees(vec![fixture.tree(5, Some(class), -1.0..1.0)])));
        let mut alike_in_the_first_class = fixture.tree(2, None, -1.0..1.0);
        alike_in_the_first_class.splits =
            [2, 3].map(|bin| Split { leaf: 0, feature: 2, moves: [bin].into_iter().collect() }).into();
        alike_in_the_first_class.values.iter_mut().step_by(fixture.classes).for_each(|value| *value = 0.5);
        forms.push(trees(vec![alike_in_the_first_class]));
        let mut model = fixture.model(forms);
        model.summary.missing = vec!["-3".into(), "d1".into()];
        model.stack.members[seed as usize].classifier.log_prior[0] = None;
        model.encoding.inputs[1].name = "_7".into();

        let (drawn, rows) = (fixture.rows(500), 0..500);
        let names = ["", "new", "a0", "b0", "c0", "d0", "a1", "b1", "c1", "d1", "b0"];
        let name = |row| names[usize::from(drawn.bin(row, 0) + drawn.bin(row, 1))];
        let number = |row, feature| [f32::NAN, -3.0, 1.5, 2.6, 4.5, 9.0][usize::from(drawn.bin(row, feature))];
        let (scorer, mut bins) = (Scorer::new(&model), BinMatrix::new(500, 6));
        for row in rows.clone() {
            let category = if name(row).is_empty() { Cell::Missing } else { Cell::Category(name(row)) };
            let cells = std::iter::once(category).chain((2..6).map(|feature| Cell::Number(number(row, feature))));
            cells.enumerate().for_each(|(input, cell)| scorer.encoder().encode_cell(input, cell, &mut bins, row));
        }
        let expected = scorer.score_bins(&bins);

        let line =
            |row| (2..6).fold(name(row).to_owned(), |line, feature| format!("{line},{}", number(row, feature))) + "\n";
        let [onnx, csv] = ["model.onnx", "rows.csv"].map(|name| folder.path().join(name));
        std::fs::write(&csv, "x0,_7,x2,x3,x4\n".to_owned() + &rows.map(line).collect::<String>()).unwrap();
        std::fs::write(&onnx, model.to_onnx().unwrap()).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/models/onnx_runtime.py");
        let output = Command::new("python3").arg(script).args([onnx, csv]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let found: Vec<f32> = serde_json::from_slice(&output.stdout).unwrap();
        let worst = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(found.len() == expected.len() && worst < 2e-5, "seed {seed}: {worst}");
    }
}
