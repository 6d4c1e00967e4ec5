//! FADO, after Pelckmans (2017): a row outside a ball is an alarm, and only alarms move the ball.

use jam_learn::Setting;
use serde::{Deserialize, Serialize};

use super::normal::{RATE, limit, scale};
use super::{Detector, Method, Recipe, Row, RowFault, Setup, Verdict, WatchError, call};

const SETTINGS: &[Setting] = &[
    Setting { key: "radius", about: "a fixed radius (learned)", least: 1e-9, most: 1e15, whole: false },
    RATE,
    Setting {
        key: "tau",
        about: "the step at alarm m is the radius over m to the power 0.5 + tau (0.25)",
        least: 0.001,
        most: 0.499,
        whole: false,
    },
    Setting { key: "step", about: "a constant step, for a stream that drifts", least: 1e-9, most: 1e15, whole: false },
];

pub const METHOD: Method = Method {
    follows_labels: true,
    ..Method::of::<Fado>("fado", "a row far from a centre that moves only on alarms; needs no fitting", SETTINGS)
};

/// The rows that set a learned radius's first value, so that the unit of the columns does not matter.
const WARM_UP_ROWS: u64 = 20;
/// A first row is a glitch if it lies this many times as far from their median as all but the farthest few do.
const GLITCH_DISTANCES: f64 = 5.0;
const MOST_GLITCHES: usize = 4;
/// How fast the logarithm of a learned radius moves.
const RADIUS_RATE: f64 = 0.05;
/// A stream that stands still shrinks the radius to no less than this share of its first value.
const LEAST_SHARE: f64 = 1e-3;
/// The score of any move away from a centre that has no radius yet.
const HIGHEST_SCORE: f64 = 1e9;

#[derive(Serialize, Deserialize)]
pub struct Fado {
    start: Ball,
    /// What each column's distance from the centre is multiplied by.
    weights: Vec<f64>,
    /// The share of alarms to aim for, if the radius is learned.
    rate: Option<f64>,
    tau: f64,
    step: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ball {
    /// NaN in a column that the key has never filled, such as a sensor that one gauge lacks. During the warm-up, its rows
    /// follow the centre's own numbers.
    centre: Vec<f64>,
    radius: f64,
    least_radius: f64,
    alarms: u64,
    /// Counts up to the end of the warm-up.
    warmth: u64,
}

impl Ball {
    fn move_towards(&mut self, numbers: &[f64], share: f64) {
        self.centre.iter_mut().zip(numbers).for_each(|(centre, number)| *centre += share * (number - *centre));
    }

    fn fill_gaps(&mut self, numbers: &[f64]) {
        self.centre
            .iter_mut()
            .zip(numbers)
            .filter(|(centre, _)| centre.is_nan())
            .for_each(|(centre, &number)| *centre = number);
    }

    fn set_first_radius(&mut self, radius: f64) {
        (self.radius, self.least_radius) = (radius, LEAST_SHARE * radius);
    }
}

impl Fado {
    /// Over the cells that are there, and how many those are.
    fn distance(&self, centre: &[f64], numbers: &[f64]) -> (f64, usize) {
        let offsets =
            numbers.iter().zip(centre).zip(&self.weights).map(|((number, centre), weight)| (number - centre) * weight);
        let (squares, count) = offsets
            .filter(|offset| !offset.is_nan())
            .fold((0.0, 0), |(sum, count), offset| (sum + offset * offset, count + 1));
        (f64::sqrt(squares), count)
    }

    fn warm_up(&self, ball: &mut Ball, numbers: &[f64]) {
        let (distance, _) = self.distance(&ball.centre, numbers);
        ball.fill_gaps(numbers);
        ball.warmth += 1;
        ball.move_towards(numbers, 1.0 / ball.warmth as f64);
        ball.set_first_radius(if ball.warmth == 1 { 0.0 } else { ball.radius.max(distance) });
    }

    /// Warms up again without them. One would make the radius so wide that nothing raised an alarm for hours.
    fn forget_glitches(&self, ball: &mut Ball, first_rows: &[f64]) {
        let (width, rows) = (self.weights.len(), || first_rows.chunks(self.weights.len()));
        let median = |mut numbers: Vec<f64>| {
            numbers.retain(|number| !number.is_nan());
            numbers.sort_by(f64::total_cmp);
            numbers.get(numbers.len() / 2).copied().unwrap_or(f64::NAN)
        };
        let middle = Vec::from_iter((0..width).map(|column| median(rows().map(|row| row[column]).collect())));
        let distances = Vec::from_iter(rows().map(|row| self.distance(&middle, row).0));
        let mut sorted = distances.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let Some(&usual) = sorted.get(MOST_GLITCHES).filter(|_| sorted.len() as u64 == WARM_UP_ROWS) else { return };
        if sorted[0] > GLITCH_DISTANCES * usual {
            *ball = self.start();
            let sound = rows().zip(distances).filter(|(_, distance)| *distance <= GLITCH_DISTANCES * usual);
            sound.for_each(|(row, _)| self.warm_up(ball, row));
            ball.warmth = WARM_UP_ROWS;
        }
    }

    fn learn(&self, ball: &mut Ball, numbers: &[f64], distance: f64, alarm: bool) {
        if ball.warmth < WARM_UP_ROWS {
            self.warm_up(ball, numbers);
            ball.centre.extend_from_slice(numbers);
            if ball.warmth == WARM_UP_ROWS {
                let first_rows = ball.centre.split_off(numbers.len());
                self.forget_glitches(ball, &first_rows);
            }
            return;
        }
        ball.fill_gaps(numbers);
        if alarm {
            if ball.radius == 0.0 {
                ball.set_first_radius(distance);
            }
            ball.alarms += 1;
            let step = self.step.unwrap_or_else(|| ball.radius / (ball.alarms as f64).powf(0.5 + self.tau));
            ball.move_towards(numbers, (step / distance).min(1.0));
        }
        if let Some(rate) = self.rate {
            ball.radius = (ball.radius * (RADIUS_RATE * (f64::from(alarm) - rate)).exp()).max(ball.least_radius);
        }
    }
}

impl Detector for Fado {
    type State = Ball;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let (width, radius) = (setup.recipe.columns.len(), setup.setting("radius"));
        if width == 0 {
            return call("there is no column of numbers to watch; name some with --columns");
        }
        for (one, other) in [("radius", "rate"), ("step", "tau")] {
            if setup.setting(one).is_some() && setup.setting(other).is_some() {
                return call(format!("fado.{other} has no effect beside fado.{one}; set one of them"));
            }
        }
        let warmth = if radius.is_some() || setup.normal.is_some() { WARM_UP_ROWS } else { 0 };
        let mut fado = Self {
            start: Ball {
                centre: vec![if warmth == 0 { f64::NAN } else { 0.0 }; width],
                radius: radius.unwrap_or(0.0),
                least_radius: 0.0,
                alarms: 0,
                warmth,
            },
            weights: vec![1.0; width],
            rate: radius.is_none().then(|| setup.rate()),
            tau: setup.setting("tau").unwrap_or(0.25),
            step: setup.setting("step"),
        };
        let Some(normal) = setup.normal else { return Ok(fado) };
        let rows =
            normal.sound_rows().map(|row| row.numbers).filter(|numbers| !numbers.iter().any(|number| number.is_nan()));
        let (fitted, held) = setup.hold_out(rows.collect(), "rows with no missing cell")?;
        let scales = (0..width).map(|column| scale(fitted.iter().map(|numbers| numbers[column])));
        (fado.start.centre, fado.weights) =
            scales.map(|scale| (f64::from(scale.mean), 1.0 / f64::from(scale.spread))).unzip();
        let learned = limit(held.iter().map(|numbers| fado.distance(&fado.start.centre, numbers).0), setup.rate());
        fado.start.set_first_radius(radius.unwrap_or(learned));
        // The centre is known already, so it moves as it would have after the normal rows' share of alarms.
        fado.start.alarms = (fitted.len() as f64 * setup.rate()).clamp(10.0, 100.0) as u64;
        Ok(fado)
    }

    fn details(&self, _: &Recipe) -> Vec<String> {
        vec!["radius".into()]
    }

    fn start(&self) -> Ball {
        self.start.clone()
    }

    fn state_bytes(&self) -> usize {
        8 * self.weights.len() * if self.start.warmth == 0 { WARM_UP_ROWS as usize / 2 } else { 1 }
    }

    fn step(&self, ball: &mut Ball, row: Row<'_>, _: f64, details: &mut [f32]) -> Result<Verdict, RowFault> {
        let (distance, cells) = self.distance(&ball.centre, row.numbers);
        let known_cells = ball.centre.iter().take(self.weights.len()).filter(|centre| !centre.is_nan()).count();
        if cells == 0 && (known_cells > 0 || row.numbers.iter().all(|number| number.is_nan())) {
            return Ok(Verdict::NONE);
        }
        let is_warm = ball.warmth == WARM_UP_ROWS;
        let score = if is_warm && distance > 0.0 { (distance / ball.radius).min(HIGHEST_SCORE) } else { 0.0 };
        details[0] = if is_warm { ball.radius as f32 } else { f32::NAN };
        let verdict = Verdict::against(1.0, score);
        if cells == known_cells && row.is_fraud != Some(true) {
            self.learn(ball, row.numbers, distance, verdict.alarm);
        }
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::super::{recipe, row};
    use super::*;

    fn fado(settings: &[&str]) -> (Fado, Ball) {
        let fado = Fado::fit(&Setup { recipe: &recipe("fado", 2, settings), normal: None, seed: 0 }).unwrap();
        let ball = fado.start();
        (fado, ball)
    }

    fn alarm(fado: &Fado, ball: &mut Ball, row: Row<'_>) -> bool {
        fado.step(ball, row, f64::NAN, &mut [0.0]).unwrap().alarm
    }

    fn at(radius: f64, angle: f64) -> [f64; 2] {
        [5.0 + radius * angle.cos(), 5.0 + radius * angle.sin()]
    }

    /// Points within 0.9 of (5, 5).
    fn disc() -> impl Iterator<Item = [f64; 2]> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        (0..10_000)
            .map(move |_| at(0.9 * random.random::<f64>().sqrt(), random.random_range(0.0..std::f64::consts::TAU)))
    }

    /// With a margin μ = 0.1 inside the radius, an alarm's step γ lowers the squared error by at least 2γμ − γ².
    #[test]
    fn each_alarm_keeps_the_mistake_bound_and_the_disc_is_found() {
        let (fado, mut ball) = fado(&["radius=1"]);
        let error = |ball: &Ball| fado.distance(&ball.centre, &[5.0, 5.0]).0.powi(2);
        for point in disc() {
            let before = error(&ball);
            let step = if alarm(&fado, &mut ball, row(&point)) { (ball.alarms as f64).powf(-0.75) } else { 0.0 };
            assert!(before - error(&ball) >= 2.0 * step * 0.1 - step * step - 1e-12);
        }
        assert!((20..=60).contains(&ball.alarms), "{}", ball.alarms);
        assert!((0..100).all(|angle| alarm(&fado, &mut ball.clone(), row(&at(1.2, angle.into())))));
    }

    #[test]
    fn a_learned_radius_gives_its_rate_of_alarms_in_any_unit() {
        let alarms = [1.0, 1024.0, 1.0 / 1024.0].map(|unit| {
            let (fado, mut ball) = fado(&[]);
            let mut points = disc().map(|point| point.map(|number| number * unit));
            assert!(points.by_ref().take(20).all(|point| !alarm(&fado, &mut ball, row(&point))));
            let first_radius = ball.radius;
            let alarms = points.filter(|point| alarm(&fado, &mut ball, row(point))).count();
            assert!((alarms as f64 - (0.01 * 9980.0 + (ball.radius / first_radius).ln() / 0.05)).abs() < 1e-6);
            alarms
        });
        assert!(alarms == [alarms[0]; 3] && (80..120).contains(&alarms[0]), "{alarms:?}");
    }

    #[test]
    fn gaps_and_confirmed_frauds_are_scored_and_teach_nothing() {
        let (fado, mut ball) = fado(&["radius=1"]);
        assert!(alarm(&fado, &mut ball, row(&[f64::NAN, 3.0])));
        assert!(alarm(&fado, &mut ball, Row { is_fraud: Some(true), ..row(&[3.0, 3.0]) }));
        assert!(!alarm(&fado, &mut ball, row(&[f64::NAN; 2])));
        assert_eq!((ball.centre, ball.alarms), (vec![0.0; 2], 0));
    }

    #[test]
    fn a_key_that_never_fills_a_column_learns_from_the_others() {
        let (fado, mut ball) = fado(&[]);
        assert!((0..20).all(|step| !alarm(&fado, &mut ball, row(&[f64::from(step % 3), f64::NAN]))));
        assert!(alarm(&fado, &mut ball, row(&[50.0, f64::NAN])));
        assert!(!alarm(&fado, &mut ball, row(&[1.0, 700.0])) && alarm(&fado, &mut ball, row(&[1.0, 750.0])));
    }

    #[test]
    fn a_constant_stream_is_quiet_until_it_moves() {
        let (fado, mut ball) = fado(&[]);
        assert!((0..100).all(|_| !alarm(&fado, &mut ball, row(&[0.1, 7.0]))));
        assert!(alarm(&fado, &mut ball, row(&[0.2, 7.0])) && !alarm(&fado, &mut ball, row(&[0.2, 7.0])));
    }
}
