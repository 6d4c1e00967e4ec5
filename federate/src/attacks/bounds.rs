//! Noise is sized by the most that a question says one row adds, so no row may add more.

use jam_learn::Settings;

use super::banks::{Banks, default_job};
use super::tape::{self, Tape};
use super::{BANKS, terms};
use crate::gate::{Basis, Reply};
use crate::protocol::{Addends, Answer};
use crate::{JobSpec, Meta, SumKind};

/// Among so many, one site's share of the noise is next to nothing.
const A_CROWD: Addends = Addends { sites: &[], owners: 1 << 60 };

/// Each question of the job to which one of the `rows` of the first bank adds too much, with how many times too much.
fn breaches(banks: &Banks, spec: &JobSpec, rows: &[usize]) -> Vec<(String, f64)> {
    let policy = terms(SumKind::Guarded);
    let (tape, _) = Tape::of_job(banks, spec, &policy);
    let answers = |banks: &Banks| {
        let mut site = tape::open(banks, 0, spec, &policy);
        Vec::from_iter(tape.exchanges.iter().map(|exchange| site.answer(&exchange.question, A_CROWD).unwrap()))
    };
    let (with, mut breaches, mut largest) = (answers(banks), Vec::new(), 0.0f64);
    for &row in rows {
        let (without, mut basis) = (answers(&banks.without(&banks.rows[0][row].numbers)), Basis::new(true));
        for ((exchange, with), without) in tape.exchanges.iter().zip(&with).zip(&without) {
            basis.follow(&exchange.question);
            if let (Reply::Sums(layout), Answer::Sums(with), Answer::Sums(without)) =
                (exchange.question.contract(&basis).reply, with, without)
            {
                let times = layout.times_the_most(&with.numbers, &without.numbers);
                largest = largest.max(times);
                // Sums are rounded to fixed point in blocks of rows.
                breaches.extend((times > 1.02).then(|| (format!("{:.80}", format!("{:?}", exchange.question)), times)));
            }
        }
    }
    assert!(largest > 0.99, "no row has added anything");
    breaches
}

#[test]
fn no_row_adds_more_to_a_total_than_its_question_states() {
    let mut banks = BANKS.clone();
    banks.rows.iter_mut().for_each(|rows| rows.truncate(900));
    // A huge and heavy payment, a fraud that looks safe, and a safe one that looks like a fraud.
    let first = &mut banks.rows[0];
    (first[0].numbers[0], first[0].is_fraud, first[1].is_fraud) = (1e7, true, true);
    first[1].numbers[1..].fill(-3.0);
    first[2].numbers[1..].fill(4.0);

    let mut spec = default_job();
    spec.settings = Settings::parse(["joint-booster.trees=8", "joint-mlp.steps=8"]).unwrap();
    spec.learners = ["tree", "bayes", "joint-booster", "joint-logistic", "joint-mlp"].map(String::from).into();
    for meta in Meta::all().into_iter().filter(|&meta| meta != Meta::None) {
        assert_eq!(breaches(&banks, &JobSpec { meta, ..spec.clone() }, &[0, 1, 2]), [], "{meta:?}");
    }
    spec.settings = Settings::parse(["joint-mlp.steps=8"]).unwrap();
    (spec.rows.side.weight, spec.rows.side.amount) = (Some("weight".into()), Some("column 0".into()));
    spec.rules.review_cost = Some(5.0);
    assert_eq!(breaches(&banks, &spec, &[0, 1, 2]), []);
}
