use super::{cells, ones, rows_of};
use crate::support::{Sandbox, payments};

#[test]
fn a_row_unlike_all_training_rows_is_novel_however_sure_the_model_is() {
    let sandbox = Sandbox::new();
    sandbox.write("north.csv", payments(2000, 1));
    sandbox.write("south.csv", payments(2000, 2));
    sandbox.write("usual.csv", payments(3000, 3));
    sandbox.write("new.csv", "amount,age,city,channel\n20,400,Oslo,shop\n20,50,Atlantis,shop\n20,50,Oslo,shop\n");
    let train = "train north.csv south.csv --label fraud --learners bayes";
    assert!(sandbox.run(&format!("{train} --novelty --out with.jam")).contains("Novelty: auto"));
    sandbox.run(&format!("{train} --out without.jam"));

    let new = sandbox.run("predict with.jam new.csv");
    assert_eq!(cells(&new, "novel"), ["1", "1", "0"]);
    assert!(rows_of(&new).iter().all(|row| row["score"].parse::<f64>().unwrap() < 0.1), "{new}");

    let usual = sandbox.run("predict with.jam usual.csv");
    assert_eq!(cells(&usual, "score"), cells(&sandbox.run("predict without.jam usual.csv"), "score"));
    assert!((10..=60).contains(&ones(&usual, "novel")), "{} of 3,000 are novel", ones(&usual, "novel"));
    let lower_half = cells(&usual, "novelty").iter().filter(|cell| cell.parse::<f64>().unwrap() < 0.5).count();
    assert!((1350..=1650).contains(&lower_half), "{lower_half}");

    assert!(sandbox.run(&format!("{train} --novelty=parzen --out parzen.jam")).contains("Novelty: parzen"));
    assert_eq!(cells(&sandbox.run("predict parzen.jam new.csv"), "novel"), ["1", "1", "0"]);
    sandbox.refused(&format!("{train} --novelty=parzan --out x.jam"), 2, &["did you mean `parzen`"]);
}
