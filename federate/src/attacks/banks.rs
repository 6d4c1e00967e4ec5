//! Three banks' payments, and frauds of the same kind that no bank has.

use jam_io::read_table;
use jam_table::{Categories, Column, ReadOptions, SideColumns, Table, Values};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::JobSpec;

pub const NAMES: [&str; 3] = ["east", "north", "south"];
const LABEL: &str = "fraud";

#[derive(Clone)]
pub struct Payment {
    pub numbers: Vec<f32>,
    pub is_fraud: bool,
}

#[derive(Clone)]
pub struct Banks {
    pub rows: [Vec<Payment>; 3],
    pub strangers: Vec<Vec<f32>>,
}

impl Banks {
    /// Made up, unless `JAM_PAYMENTS` names a file of numbers whose `fraud` column holds 0 and 1.
    pub fn new() -> Self {
        let payments = std::env::var("JAM_PAYMENTS").map_or_else(|_| made_up(), |path| read(&path));
        let dealt = |hand: usize, hands: usize| payments.iter().skip(hand).step_by(hands).cloned();
        let strangers = dealt(1, 2).filter(|payment| payment.is_fraud).map(|payment| payment.numbers).collect();
        Self { rows: [0, 2, 4].map(|hand| dealt(hand, 6).collect()), strangers }
    }

    pub fn frauds(&self, bank: usize) -> impl Iterator<Item = &Vec<f32>> {
        self.rows[bank].iter().filter(|payment| payment.is_fraud).map(|payment| &payment.numbers)
    }

    pub fn all_frauds(&self) -> Vec<Vec<f32>> {
        (0..NAMES.len()).flat_map(|bank| self.frauds(bank)).cloned().collect()
    }

    pub fn without(&self, fraud: &[f32]) -> Self {
        let mut banks = self.clone();
        banks.rows.iter_mut().for_each(|rows| rows.retain(|payment| payment.numbers != fraud));
        banks
    }

    /// If the job asks for them, the first column is the amount, and weights grow with it.
    pub fn table(&self, bank: usize, spec: &JobSpec) -> Table {
        let rows = &self.rows[bank];
        let numbers = |column: usize| Column {
            name: format!("column {column}"),
            values: Values::Numbers(rows.iter().map(|payment| payment.numbers[column]).collect()),
        };
        let codes = rows.iter().map(|payment| payment.is_fraud.into()).collect();
        let values = Values::Categories(Categories { codes, names: vec!["0".into(), "1".into()] });
        let columns = (0..rows[0].numbers.len()).map(numbers).chain([Column { name: LABEL.into(), values }]);
        let (mut columns, mut side) = (Vec::from_iter(columns), SideColumns::absent(&spec.rows.side, rows.len()));
        side.amounts.iter_mut().zip(rows).for_each(|(amount, payment)| *amount = payment.numbers[0].into());
        side.weights.iter_mut().zip(rows).for_each(|(weight, payment)| *weight = payment.numbers[0].sqrt().into());
        columns.extend(spec.rows.side.weight.clone().map(|name| Column { name, values: Values::Empty }));
        Table { rows: rows.len(), columns, side, ..Table::default() }
    }
}

pub fn default_job() -> JobSpec {
    JobSpec { label: LABEL.into(), positive: Some("1".into()), ..JobSpec::default() }
}

/// One in 70 is a fraud. Each of three kinds stands out in three columns, and a fourth kind does not stand out at all.
fn made_up() -> Vec<Payment> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut payment = || {
        let mut numbers: Vec<f32> = (0..12).map(|_| random.sample(rand_distr::StandardNormal)).collect();
        let is_fraud = random.random_ratio(1, 70);
        if let (true, kind @ 0..3) = (is_fraud, random.random_range(0..4)) {
            numbers[3 * kind..][..3].iter_mut().for_each(|number| *number += 1.8);
        }
        numbers[0] = 40.0 * numbers[0].exp();
        Payment { numbers, is_fraud }
    };
    (0..42_000).map(|_| payment()).collect()
}

fn read(path: &str) -> Vec<Payment> {
    let table = read_table(&[path], &ReadOptions::default()).unwrap().table;
    let numbers = |column: &Column, row: usize| match &column.values {
        Values::Numbers(numbers) => numbers[row],
        _ => panic!("`{}` does not hold numbers", column.name),
    };
    let features = || table.columns.iter().filter(|column| column.name != LABEL);
    let payment = |row| Payment {
        numbers: features().map(|column| numbers(column, row)).collect(),
        is_fraud: numbers(table.column(LABEL).unwrap(), row) == 1.0,
    };
    (0..table.rows).map(payment).collect()
}
