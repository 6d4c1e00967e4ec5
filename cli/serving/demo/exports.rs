//! Made-up raw exports: time, card, terminal, amount and fraud. A payment by itself says little. Fraud shows against
//! the history of its card or its terminal, which `jam features` adds.

use std::fmt::Write;

use super::payments::{FRAUD, Generator, LABEL};

/// Each bank with its number of cards.
pub const BANKS: [(&str, usize); 3] = [("north", 800), ("east", 500), ("south", 350)];

/// 2026-01-01.
const START: i64 = 1_767_225_600;
const DAYS: f64 = 70.0;
const DAY: f64 = 86_400.0;
/// A fraud is reported within this many days. Until then the export has it as honest.
const REPORTING_DAYS: f64 = 7.0;
const CARDS_PER_TERMINAL: usize = 2;
/// The chances, over the whole period, that a card is stolen and that a terminal is tampered with.
const THEFT: f64 = 0.16;
const TAMPERING: f64 = 0.03;
const TAMPERED_DAYS: f64 = 28.0;

struct Payment {
    day: f64,
    card: usize,
    terminal: usize,
    amount: f64,
    is_fraud: bool,
}

/// One bank's export, in the order of time.
pub fn to_csv(generator: &mut Generator, bank: &str, cards: usize) -> String {
    let terminals = cards / CARDS_PER_TERMINAL;
    let tampering = |_| generator.chance(TAMPERING).then(|| generator.below(DAYS + TAMPERED_DAYS) - TAMPERED_DAYS);
    let tampered_from: Vec<Option<f64>> = (0..terminals).map(tampering).collect();
    let mut payments: Vec<Payment> = (0..cards).flat_map(|card| of_card(generator, card, &tampered_from)).collect();
    payments.retain(|payment| payment.day < DAYS);
    payments.sort_by(|a, b| a.day.total_cmp(&b.day));

    let mut csv = format!("time,card,terminal,amount,{LABEL}\n");
    for Payment { day, card, terminal, amount, is_fraud } in payments {
        let time = jiff::Timestamp::from_second(START + (day * DAY) as i64).expect("the period is in this century");
        let label = if is_fraud && day + generator.below(REPORTING_DAYS) < DAYS { FRAUD } else { "no" };
        let time = time.strftime("%Y-%m-%d %H:%M:%S");
        writeln!(csv, "{time},{bank}-{card:04},T{terminal:04},{amount:.2},{label}").expect("a string grows");
    }
    csv
}

fn of_card(generator: &mut Generator, card: usize, tampered_from: &[Option<f64>]) -> Vec<Payment> {
    let any_terminal = |generator: &mut Generator| generator.below(tampered_from.len() as f64) as usize;
    let haunts = [(); 8].map(|()| any_terminal(generator));
    let (usual_amount, outings) = (generator.around(35.0, 0.9), generator.around(0.6 * DAYS, 0.4) as usize);
    let mut payments = Vec::new();
    for _ in 0..outings {
        let mut day =
            generator.below(DAYS).floor() + (f64::from(generator.hour_near(14.5, 4.0)) + generator.below(1.0)) / 24.0;
        loop {
            let terminal = if generator.chance(0.85) { generator.pick(&haunts) } else { any_terminal(generator) };
            let is_tampered = tampered_from[terminal].is_some_and(|from| (from..from + TAMPERED_DAYS).contains(&day));
            let is_fraud = is_tampered && generator.chance(0.8);
            payments.push(Payment { day, card, terminal, amount: generator.around(usual_amount, 0.55), is_fraud });
            // Honest people pay several times in a row too.
            if !generator.chance(0.15) {
                break;
            }
            day += generator.around(0.04, 0.9);
        }
    }
    // A thief spends quickly, wherever is handy, and more than the card's owner does.
    if generator.chance(THEFT) {
        let mut day = generator.below(DAYS);
        for _ in 0..generator.around(5.0, 0.4).ceil() as usize {
            let (terminal, amount) = (any_terminal(generator), generator.around(3.0 * usual_amount, 0.6));
            payments.push(Payment { day, card, terminal, amount, is_fraud: true });
            day += generator.around(0.015, 1.0);
        }
    }
    payments
}
