//! A classifier's outputs as evidence for states that last, after Smyth (1994). The first state is the normal one.

use jam_learn::Setting;
use jam_table::name_key;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::{Detector, Method, Normal, Recipe, Row, RowFault, Setup, Verdict, WatchError, call};

pub(super) const THRESHOLD: Setting =
    Setting { key: "threshold", about: "the score that is an alarm (0.5)", least: 0.0, most: 1.0, whole: false };

const SETTINGS: &[Setting] = &[
    Setting {
        key: "prior",
        about: "the share of faults in the rows that the model was trained on",
        least: 1e-9,
        most: 0.999_999,
        whole: false,
    },
    Setting {
        key: "stay",
        about: "how many rows a fault lasts, on average (20)",
        least: 1.01,
        most: 1e9,
        whole: false,
    },
    Setting { key: "calm", about: "how many rows lie between faults (500)", least: 1.01, most: 1e9, whole: false },
    THRESHOLD,
];

pub const METHOD: Method = Method {
    default_columns,
    ..Method::of::<Smooth>("smooth", "a model's probabilities, weighed by how long a fault lasts", SETTINGS)
};

/// No output rules a state out for good.
const LEAST_OUTPUT: f64 = 1e-6;

fn default_columns(mut columns: Vec<String>) -> Result<Vec<String>, WatchError> {
    if columns.iter().any(|name| name_key(name) == "score") {
        columns.retain(|name| name_key(name) == "score");
    }
    if columns.len() != 1 {
        return call("give --columns the probability of a fault, or those of all classes with the normal one first");
    }
    Ok(columns)
}

#[derive(Serialize, Deserialize)]
pub struct Smooth {
    chain: Chain,
    priors: Vec<f64>,
    start: Vec<f64>,
    threshold: f64,
}

/// The share of faults, and the mean lengths of calm and of faulty stretches, each with one added to its counts.
fn count_stretches(normal: &Normal) -> Result<[f64; 3], WatchError> {
    let mut counts = [[1.0; 2]; 2];
    for series in normal.series() {
        for (from, to) in series.windows(2).filter_map(|pair| pair[0].is_fraud.zip(pair[1].is_fraud)) {
            counts[usize::from(from)][usize::from(to)] += 1.0;
        }
    }
    let [calm, faulty] = counts.map(|row| row[0] + row[1]);
    if faulty == 2.0 {
        let problem =
            "smooth counts how long faults last, and no row is labelled as one; pass --label, or drop --normal";
        return Err(WatchError::Normal(problem.into()));
    }
    Ok([faulty / (calm + faulty), calm / counts[0][1], faulty / counts[1][0]])
}

impl Detector for Smooth {
    type State = Vec<f64>;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let states = setup.recipe.columns.len().max(2);
        if states > jam_model::MAX_CLASSES {
            return call(format!("smooth takes a column for each of at most {} classes", jam_model::MAX_CLASSES));
        }
        let faults = (states - 1) as f64;
        let [prior, calm, stay] = setup.normal.map_or(Ok([f64::NAN, 500.0, 20.0]), count_stretches)?;
        let [prior, calm, stay] =
            [("prior", prior), ("calm", calm), ("stay", stay)].map(|(key, usual)| setup.setting(key).unwrap_or(usual));
        if prior.is_nan() {
            return call(
                "smooth needs the share of faults in the rows that the model was trained on, as in \
                 --set smooth.prior=0.02; or let it count them, with --normal FILE and --label",
            );
        }
        let shares =
            |faulty: f64| (0..states).map(|state| if state == 0 { 1.0 - faulty } else { faulty / faults }).collect();
        let chain = Chain::new(states, |from, to| {
            let leaving = 1.0 / if from == 0 { calm } else { stay };
            if from == to { 1.0 - leaving } else { leaving / faults }
        });
        let threshold = setup.setting(THRESHOLD.key).unwrap_or(0.5);
        Ok(Self { chain, priors: shares(prior), start: shares(stay / (calm + stay)), threshold })
    }

    fn details(&self, recipe: &Recipe) -> Vec<String> {
        recipe.columns.iter().filter(|_| recipe.columns.len() > 1).map(|name| format!("smooth_{name}")).collect()
    }

    fn start(&self) -> Vec<f64> {
        self.start.clone()
    }

    fn state_bytes(&self) -> usize {
        8 * self.start.len()
    }

    fn step(&self, belief: &mut Vec<f64>, row: Row<'_>, _: f64, details: &mut [f32]) -> Result<Verdict, RowFault> {
        if let Some(place) = row.numbers.iter().position(|&output| (output - 0.5).abs() > 0.5 + LEAST_OUTPUT) {
            let problem = format!("{} is not a probability; name a model's outputs with --columns", row.numbers[place]);
            return Err(RowFault::Number(place, problem));
        }
        let is_missing = row.numbers.iter().any(|output| output.is_nan());
        let evidence = |state: usize| {
            let output = if let &[fault] = row.numbers { [1.0 - fault, fault][state] } else { row.numbers[state] };
            // An output holds the model's prior, and the chain brings its own.
            if is_missing { 1.0 } else { output.max(LEAST_OUTPUT) / self.priors[state] }
        };
        match belief[..] {
            // The usual case needs no copy on the heap.
            [calm, faulty] => self.chain.filter(&[calm, faulty], evidence, belief),
            _ => self.chain.filter(&belief.clone(), evidence, belief),
        }
        details.iter_mut().zip(&*belief).for_each(|(detail, &chance)| *detail = chance as f32);
        Ok(Verdict::against(self.threshold, belief[1..].iter().sum()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Watch, recipe, row};
    use super::*;

    fn scores(settings: &[&str], outputs: &[f64]) -> Vec<f64> {
        let mut watch = Watch::fit(recipe("smooth", 1, settings), None, 0).unwrap();
        outputs.iter().map(|&output| watch.step(Some(""), row(&[output]), &mut []).unwrap().score).collect()
    }

    #[test]
    fn a_chain_with_no_memory_gives_back_the_outputs() {
        let outputs = [0.9, 0.01, 0.3, 0.5];
        let found = scores(&["prior=0.2", "calm=5", "stay=1.25"], &outputs);
        assert!(found.iter().zip(outputs).all(|(found, output)| (found - output).abs() < 1e-12), "{found:?}");
    }

    /// From even odds 0.8 stays 0.8, and a step with no output then gives 0.8 × 0.9 + 0.2 × 0.1.
    #[test]
    fn a_missing_output_only_lets_time_pass() {
        let found = scores(&["prior=0.5", "calm=10", "stay=10"], &[0.8, f64::NAN]);
        assert!((found[0] - 0.8).abs() < 1e-12 && (found[1] - 0.74).abs() < 1e-12, "{found:?}");
    }

    #[test]
    fn labels_give_the_prior_and_the_lengths() {
        let mut normal = Normal::default();
        for label in "000001110000".bytes() {
            normal.push("", Row { is_fraud: Some(label == b'1'), ..row(&[0.0]) });
        }
        assert_eq!(count_stretches(&normal).unwrap(), [5.0 / 15.0, 10.0 / 2.0, 5.0 / 2.0]);
    }
}
