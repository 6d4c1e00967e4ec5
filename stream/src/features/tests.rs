use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WINDOWS: [u64; 3] = [7, 2, 20];
const DELAY: u64 = 5;
const WIDTH: usize = 13;

#[derive(Clone, Debug)]
struct Row {
    time: Option<u64>,
    key: Option<u8>,
    amount: Option<i32>,
    is_fraud: Option<bool>,
}

fn plan() -> Plan {
    Plan { windows: WINDOWS.map(Duration::from_secs).into(), label_delay: Some(Duration::from_secs(DELAY)) }
}

fn add(features: &mut Features, rows: &[Row]) -> Vec<Option<f32>> {
    let payment = |row: &Row| {
        Payment::new(
            row.time.map_or(f64::NAN, |time| time as f64),
            row.amount.map_or(f64::NAN, f64::from),
            row.is_fraud,
        )
    };
    let keys = rows.iter().map(|row| row.key.map(|key| key.to_string().into())).collect();
    let found = features.add(&Vec::from_iter(rows.iter().map(payment)), &[keys]).remove(0);
    found.into_iter().map(|value| (!value.is_nan()).then_some(value)).collect()
}

fn features(rows: &[Row]) -> Vec<Option<f32>> {
    add(&mut Features::new(&plan(), 1), rows)
}

/// The features of the last of `rows`, from their definitions.
fn brute_force(rows: &[Row]) -> Vec<Option<f32>> {
    let row = rows.last().unwrap();
    let (Some(now), Some(_)) = (row.time, row.key) else { return vec![None; WIDTH] };
    let own = rows.iter().filter(|other| other.key == row.key);
    let own: Vec<(u64, &Row)> = own.filter_map(|other| Some((now - other.time?, other))).collect();
    let aged = |ages: std::ops::Range<u64>| own.iter().filter(move |(age, _)| ages.contains(age)).map(|(_, row)| row);
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    let mut values =
        vec![own.iter().rev().nth(1).filter(|(age, _)| *age < 20).map_or(f64::NAN, |(age, _)| *age as f64)];
    for window in WINDOWS {
        let amount = mean(aged(0..window).filter_map(|row| row.amount.map(f64::from)).collect());
        let rate = mean(aged(DELAY..DELAY + window).filter_map(|row| row.is_fraud.map(f64::from)).collect());
        values.extend([aged(0..window).count() as f64, amount, row.amount.map_or(f64::NAN, f64::from) / amount, rate]);
    }
    values.into_iter().map(|value| value.is_finite().then_some(value as f32)).collect()
}

/// In time order, with many ties, gaps longer than every window, and missing cells.
fn rows() -> impl Strategy<Value = Vec<Row>> {
    use prop::option::weighted;
    let gap = prop_oneof![20 => 0..3u64, 1 => 15..30u64];
    let row = (weighted(0.95, gap), weighted(0.95, 0..4u8), weighted(0.9, -5..50), weighted(0.8, any::<bool>()));
    prop::collection::vec(row, 1..120).prop_map(|rows| {
        let mut now = 0;
        let row = |(gap, key, amount, is_fraud): (Option<u64>, _, _, _)| {
            now += gap.unwrap_or(0);
            Row { time: gap.map(|_| now), key, amount, is_fraud }
        };
        rows.into_iter().map(row).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn features_equal_their_definitions_however_the_rows_are_batched(rows in rows(), batch in 1..50usize) {
        let mut features = Features::new(&plan(), 1);
        let found: Vec<_> = rows.chunks(batch).flat_map(|rows| add(&mut features, rows)).collect();
        prop_assert_eq!(found, (1..=rows.len()).flat_map(|end| brute_force(&rows[..end])).collect::<Vec<_>>());
    }

    #[test]
    fn no_row_sees_later_rows_or_labels_that_are_not_yet_due(rows in rows(), later in rows(), cut: prop::sample::Index) {
        let past = &rows[..=cut.index(rows.len())];
        let now = past.iter().filter_map(|row| row.time).max().unwrap_or(0);
        let mut changed = past.to_vec();
        for row in changed.iter_mut().filter(|row| row.time.is_some_and(|time| time + DELAY > now)) {
            row.is_fraud = Some(row.is_fraud != Some(true));
        }
        changed.extend(later.into_iter().map(|row| Row { time: row.time.map(|time| now + time), ..row }));
        prop_assert_eq!(&features(&changed)[..past.len() * WIDTH], &features(&rows)[..past.len() * WIDTH]);
    }

    #[test]
    fn rows_sorted_by_key_or_newest_first_get_the_same_features(rows in rows()) {
        let expected = features(&rows);
        let times = |rows: &mut dyn Iterator<Item = &Row>| rows.filter_map(|row| row.time).collect::<Vec<_>>();
        let mut by_key: Vec<usize> = (0..rows.len()).collect();
        by_key.sort_by_key(|&row| rows[row].key);
        let mut distinct = times(&mut rows.iter());
        distinct.dedup();
        // A handful of times cannot show which way a file runs.
        prop_assume!(distinct.len() > 15);
        for order in [by_key, (0..rows.len()).rev().collect()] {
            let found = features(&Vec::from_iter(order.iter().map(|&row| rows[row].clone())));
            for (found, row) in found.chunks(WIDTH).zip(order) {
                prop_assert_eq!(found, &expected[row * WIDTH..][..WIDTH]);
            }
        }
    }
}

#[test]
fn a_huge_amount_leaves_no_trace_once_it_is_out_of_the_window() {
    let (mut history, mut out) = (History::new(&plan()), [0.0; WIDTH]);
    for second in 0..1000 {
        let amount = if second % 100 == 0 { 1e17 } else { 0.1 };
        history.add("card", second * 1_000_000, &Payment::new(0.0, amount, None), &mut out);
    }
    assert_eq!([out[2], out[6], out[10]], [0.1; 3]);
}

#[test]
fn memory_follows_the_windows_and_not_the_stream() {
    let mut history = History::new(&plan());
    for second in 0..10_000 {
        history.add(&second.to_string(), second * 1_000_000, &Payment::new(0.0, 1.0, None), &mut [0.0; WIDTH]);
    }
    assert_eq!(history.size(), (25, 25));
}
