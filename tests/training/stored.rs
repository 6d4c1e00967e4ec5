//! A model file that a release wrote must open, and score alike, in every later one. Never regenerate these files.

use crate::support::{Sandbox, payments};

const TRAINED: &[u8] = include_bytes!("stored/format-1-trained.jam");
/// Every form, filled with random numbers.
const FORMS: &[u8] = include_bytes!("stored/format-1-forms.jam");

#[test]
fn models_of_format_1_score_as_they_did() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", include_bytes!("stored/rows.csv"));
    let cases =
        [(FORMS, include_str!("stored/format-1-forms.csv")), (TRAINED, include_str!("stored/format-1-trained.csv"))];
    for (model, scores) in cases {
        sandbox.write("model.jam", model);
        assert_eq!(sandbox.run("predict model.jam rows.csv"), scores);
    }
    let summary = sandbox.json("inspect model.jam");
    assert_eq!((&summary["rows"], &summary["sites"][1]["rows"]), (&600.into(), &300.into()));
}

#[test]
fn detectors_of_format_2_score_as_they_did() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", include_bytes!("stored/rows.csv"));
    // The first has a member of every form, with every lens and output.
    let cases: [(&[u8], _); 2] = [
        (include_bytes!("stored/format-2-detector.jam"), include_str!("stored/format-2-detector.csv")),
        (include_bytes!("stored/format-2-novelty.jam"), include_str!("stored/format-2-novelty.csv")),
    ];
    for (model, scores) in cases {
        sandbox.write("model.jam", model);
        assert_eq!(sandbox.run("predict model.jam rows.csv"), scores);
    }
}

#[test]
fn a_damaged_model_is_refused_by_name() {
    let (sandbox, whole) = (Sandbox::new(), TRAINED);
    sandbox.write("rows.csv", payments(3, 1));
    let mut flipped = whole.to_vec();
    flipped[whole.len() / 2] ^= 1;
    for content in [&[][..], &whole[..10], &whole[..whole.len() / 2], &flipped] {
        sandbox.write("broken.jam", content);
        sandbox.refused("predict broken.jam rows.csv", 1, &["broken.jam"]);
    }
}
