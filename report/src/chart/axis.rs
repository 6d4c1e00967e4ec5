//! An axis: where values lie along it, and which of them are marked.

use crate::words::percent;

const MOST_TICKS: usize = 6;

pub struct Axis {
    pub title: String,
    /// Ascending. The first and the last are the axis's ends.
    pub ticks: Vec<f64>,
    pub label: fn(f64) -> String,
    is_logarithmic: bool,
}

fn range(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

impl Axis {
    /// From 0% to 100%.
    pub fn shares(title: &str) -> Self {
        Self { title: title.into(), ticks: vec![0.0, 0.25, 0.5, 0.75, 1.0], label: percent, is_logarithmic: false }
    }

    /// Round numbers that take in all of `values`.
    pub fn linear(title: &str, values: impl IntoIterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let (low, high) = range(values).unwrap_or_default();
        let high = if high - low > 1e-9 * high.abs().max(1e-9) { high } else { low + low.abs().max(1.0) };
        let unit = 10f64.powf((high - low).log10().floor() - 1.0);
        let steps = [2.0, 5.0, 10.0, 20.0, 50.0].map(|multiple| multiple * unit);
        let ends = |step: f64| (low / step + 1e-9).floor() as i64..=(high / step - 1e-9).ceil() as i64;
        let step = steps.into_iter().find(|&step| ends(step).count() <= MOST_TICKS).unwrap_or(100.0 * unit);
        let ticks = ends(step).map(|index| index as f64 * step).collect();
        Self { title: title.into(), ticks, label, is_logarithmic: false }
    }

    /// Powers of ten from under the least of `chances` up to 100%, since a rare class's chances crowd near zero.
    pub fn chances(title: &str, chances: impl IntoIterator<Item = f64>) -> Self {
        let least = range(chances).map_or(0.01, |(low, _)| low.clamp(1e-4, 0.1));
        let ticks = ((least.log10() + 1e-9).floor() as i32..=0).map(|power| 10f64.powi(power)).collect();
        Self { title: title.into(), ticks, label: percent, is_logarithmic: true }
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.ticks[0], self.ticks[self.ticks.len() - 1]]
    }

    /// From 0 to 100. A value past an end lies on that end.
    pub fn place(&self, value: f64) -> f64 {
        let [low, high] = self.ends();
        let value = value.max(low).min(high);
        100.0 * if self.is_logarithmic { (value / low).ln() / (high / low).ln() } else { (value - low) / (high - low) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::compact;

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|&tick| (axis.label)(tick)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_take_in_every_value() {
        let cases: [(&[f64], &str); 5] = [
            (&[0.0, 87.0], "0 20 40 60 80 100"),
            (&[-1200.0, 41_000.0], "−20k 0 20k 40k 60k"),
            (&[0.021, 0.0345, f64::NAN], "0.02 0.025 0.03 0.035"),
            (&[0.0], "0 0.2 0.4 0.6 0.8 1"),
            (&[], "0 0.2 0.4 0.6 0.8 1"),
        ];
        for (values, expected) in cases {
            assert_eq!(labels(&Axis::linear("", values.iter().copied(), compact)), expected);
        }
    }

    #[test]
    fn chances_are_spread_by_powers_of_ten() {
        let axis = Axis::chances("", [0.0, 0.3]);
        assert_eq!(labels(&axis), "0.01% 0.1% 1% 10% 100%");
        assert_eq!([0.0, 0.01, 1.0].map(|chance| axis.place(chance).round()), [0.0, 50.0, 100.0]);
    }
}
