//! A model file that a release wrote must open, and score alike, in every later one. Never regenerate these files.

use crate::support::{Sandbox, payments};

#[test]
fn a_model_of_format_1_with_every_form_scores_as_it_did() {
    let sandbox = Sandbox::new();
    sandbox.write("model.jam", include_bytes!("stored/format-1.jam"));
    sandbox.write("rows.csv", include_bytes!("stored/rows.csv"));
    assert_eq!(sandbox.run("predict model.jam rows.csv"), include_str!("stored/format-1-scores.csv"));
    assert_eq!(sandbox.json("inspect model.jam")["label"], "fraud");
}

#[test]
fn a_damaged_model_is_refused_by_name() {
    let (sandbox, whole) = (Sandbox::new(), include_bytes!("stored/format-1.jam").as_slice());
    sandbox.write("rows.csv", payments(3, 1));
    let mut flipped = whole.to_vec();
    flipped[whole.len() / 2] ^= 1;
    for content in [&[][..], &whole[..10], &whole[..whole.len() / 2], &flipped] {
        sandbox.write("broken.jam", content);
        sandbox.refused("predict broken.jam rows.csv", 1, &["broken.jam"]);
    }
}
