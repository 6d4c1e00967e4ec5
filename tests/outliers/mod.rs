//! `jam outliers` on one file and across sites, and `jam train --novelty`.

mod novelty;
mod one_file;
mod sites;

use std::collections::HashMap;
use std::fmt::Write;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A CSV file of daytime sales, whose amounts lie near `price` for each item. Every ninth row lacks its items.
fn sales(rows: usize, price: f64, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut csv = String::from("receipt,when,city,items,amount\n");
    for row in 0..rows {
        let (day, hour) = (random.random_range(1..=28), random.random_range(9..18));
        let city = ["Porto", "Oslo", "Łódź"][random.random_range(0..3)];
        let items = random.random_range(1..=9);
        let amount = price * (f64::from(items) + random.random_range(-0.5..0.5));
        let items = if row % 9 == 8 { String::new() } else { items.to_string() };
        writeln!(csv, "r{seed}-{row},2026-03-{day:02} {hour:02}:15,{city},{items},{amount:.3}").unwrap();
    }
    csv
}

/// Rows that follow [`sales`] at a price of 10, each odd in the column that its receipt names.
const ODD: &str = "\
amount,2026-03-10 12:15,Oslo,5,900
city,2026-03-11 13:15,Atlantis,4,40
when,2026-03-12 01:15,Porto,5,50
";

/// The rows of output whose cells hold no comma.
fn rows_of(csv: &str) -> Vec<HashMap<String, String>> {
    let mut lines = csv.lines().map(|line| line.split(',').map(str::to_owned));
    let header = lines.next().unwrap();
    lines.map(|cells| header.clone().zip(cells).collect()).collect()
}

fn cells(csv: &str, column: &str) -> Vec<String> {
    rows_of(csv).into_iter().map(|row| row[column].clone()).collect()
}

/// How many cells of a column are 1.
fn ones(csv: &str, column: &str) -> usize {
    cells(csv, column).iter().filter(|cell| *cell == "1").count()
}
