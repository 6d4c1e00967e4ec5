//! Small streams with planted faults, like those of `examples/make_streams.py`. The column `fault` marks them.

use std::fmt::Write;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

struct Random(Xoshiro256PlusPlus);

impl Random {
    fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    fn normal(&mut self, mean: f64, spread: f64) -> f64 {
        mean + spread * (-2.0 * self.between(1e-12, 1.0).ln()).sqrt() * self.between(0.0, std::f64::consts::TAU).cos()
    }
}

fn numbered(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!(",{prefix}{number}")).collect()
}

/// Noisy frames, with a cut at frame 3 and a fade over the `fade` frames from 6 on.
pub fn clip(pixels: usize, fade: usize) -> String {
    let (mut random, mut csv) = (Random::new(0), format!("fault{}\n", numbered("p", pixels)));
    let scenes: [Vec<f64>; 3] = std::array::from_fn(|_| (0..100).map(|_| random.between(40.0, 215.0)).collect());
    for frame in 0..6 + fade {
        let faded = frame.saturating_sub(5) as f64 / fade.max(1) as f64;
        csv += if frame == 3 {
            "cut"
        } else if frame > 5 {
            "fade"
        } else {
            "none"
        };
        for pixel in 0..pixels {
            let level = (1.0 - faded) * scenes[usize::from(frame >= 3)][pixel % 100] + faded * scenes[2][pixel % 100];
            write!(csv, ",{}", (level + random.between(-14.0, 14.0)) as u8).unwrap();
        }
        csv += "\n";
    }
    csv
}

/// The output of a classifier that was trained with 4% faults, which show only faintly.
pub fn pump() -> String {
    let (mut random, mut csv) = (Random::new(0), String::from("fault,score\n"));
    for row in 0..5000 {
        let is_fault = (500..540).contains(&(row % 1000));
        let score = 1.0 / (1.0 + 24.0 * (1.125 - 1.5 * random.normal(1.5 * f64::from(is_fault), 1.0)).exp());
        writeln!(csv, "{},{score:.5}", if is_fault { "worn" } else { "none" }).unwrap();
    }
    csv
}

/// A month of 100 cards. A tenth are taken over for a day, and used in bursts for the usual amounts.
pub fn cards(seed: u64) -> String {
    let (mut random, mut rows) = (Random::new(seed), Vec::new());
    for card in 0..100 {
        let start = if card % 10 == 0 { random.between(100.0, 690.0) } else { f64::MAX };
        for payment in 0..if card % 10 == 0 { 52 } else { 40 } {
            let burst = start + f64::from(payment % 3 * 9);
            let hour = if payment < 40 { random.between(0.0, 720.0) } else { random.between(burst, burst + 3.0) };
            let fault = if (0.0..21.0).contains(&(hour - start)) { "takeover" } else { "none" };
            rows.push(((hour * 3600.0) as u64, format!("{card},{:.2},{fault}", random.normal(3.5, 0.8).exp())));
        }
    }
    rows.sort();
    rows.iter().fold("at,card,amount,fault\n".into(), |csv, (at, rest)| csv + &format!("{at},{rest}\n"))
}

/// `sound` names of "none", and then five of each of `faults`.
fn planted(sound: usize, faults: &[&'static str]) -> Vec<&'static str> {
    [vec!["none"; sound], faults.repeat(5)].concat()
}

/// Curves of 64 points with a peak in one of two places. A `shape` has some of both, and a `jump` one point too high.
pub fn engines(seed: u64, sound: usize, faults: &[&'static str]) -> String {
    let (mut random, mut csv) = (Random::new(seed), format!("fault{}\n", numbered("v", 64)));
    for fault in planted(sound, faults) {
        let (size, place) = (random.between(0.9, 1.1), random.between(16.0, 48.0) as u8);
        let share = if fault == "shape" { 0.8 } else { random.between(0.0, 2.0).floor() };
        csv += fault;
        for point in 0..64 {
            let peak = |at: f64| (-((f64::from(point) / 63.0 - at) / 0.15).powi(2)).exp();
            let jump = if fault == "jump" && point == place { 0.1 } else { 0.0 };
            write!(csv, ",{:.4}", random.normal(size * (share * peak(0.3) + (1.0 - share) * peak(0.7)) + jump, 0.01))
                .unwrap();
        }
        csv += "\n";
    }
    csv
}

/// Flights of 200 stress cycles. With a `loose` gauge the mean and range each look as usual, but no longer go together.
/// A `mismatch` has the cycles of calm air and the shaking of rough.
pub fn flights(seed: u64, sound: usize, faults: &[&'static str]) -> String {
    let (mut random, mut csv) = (Random::new(seed), String::from("fault,mean,range,vertical,lateral\n"));
    for fault in planted(sound, faults) {
        let air = if fault == "mismatch" { 0.1 } else { random.between(0.0, 1.0) };
        for _ in 0..200 {
            let mean = random.normal(air, 1.0);
            let range =
                0.9 * if fault == "loose" { random.normal(air, 1.0) } else { mean } + random.normal(air + 5.0, 0.4);
            let [vertical, lateral] = [(); 2].map(|()| random.normal(if fault == "mismatch" { 0.9 } else { air }, 0.3));
            writeln!(csv, "{fault},{mean:.3},{range:.3},{vertical:.3},{lateral:.3}").unwrap();
        }
    }
    csv
}
