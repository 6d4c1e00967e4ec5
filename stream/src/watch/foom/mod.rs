//! Frequency-of-occurrence matrices, after Hickinbotham and Austin (2000): an episode's events are counted on a grid,
//! and a few features of the counts are judged by a Gaussian basis network.

mod components;
mod episode;
mod mixture;

use components::{Correlation, Projection};
use episode::{Episode, Grid, Tally};
use jam_learn::Setting;
use jam_learn::points::sample;
use jam_model::points::{Points, Standard};
use mixture::Mixture;
use serde::{Deserialize, Serialize};

use super::chain::normalise;
use super::normal::{RATE, limit, scale};
use super::{Detector, Method, Recipe, Row, RowFault, Setup, Verdict, WatchError};

const SETTINGS: &[Setting] = &[
    Setting {
        key: "events",
        about: "the rows in an episode, if there are two columns (200)",
        least: 2.0,
        most: 1e9,
        whole: true,
    },
    Setting { key: "bins", about: "the cells along each side of their grid (6)", least: 2.0, most: 20.0, whole: true },
    Setting {
        key: "components",
        about: "the principal components that are set against the auxiliary columns (4)",
        least: 2.0,
        most: 32.0,
        whole: true,
    },
    RATE,
];

pub const METHOD: Method = Method::of::<Foom>(
    "foom",
    "an episode whose events fall oddly on a grid, or do not fit its other columns",
    SETTINGS,
);

/// More episodes would only slow the decompositions.
const MOST_FITTED: usize = 2000;
const NETWORK_SIZES: [usize; 4] = [1, 2, 4, 8];

#[derive(Serialize, Deserialize)]
struct Features {
    /// −ln of each cell's share of normal events.
    surprises: Vec<f64>,
    components: Projection,
    scales: Vec<Standard>,
}

impl Features {
    const COUNT: usize = 4;

    fn fit(episodes: &[&Episode], components: usize) -> Result<Self, WatchError> {
        let mut counts = vec![1.0; episodes[0].shares.len()];
        for episode in episodes {
            counts.iter_mut().zip(&episode.shares).for_each(|(count, share)| *count += share * episode.events);
        }
        normalise(&mut counts);
        let shares: Vec<Vec<f64>> = episodes.iter().map(|episode| episode.shares.clone()).collect();
        let surprises = counts.iter().map(|share| -share.ln()).collect();
        let mut features =
            Self { surprises, components: Projection::principal(&shares, components)?, scales: Vec::new() };
        let raw: Vec<_> = episodes.iter().map(|episode| features.raw(episode)).collect();
        features.scales = (0..Self::COUNT).map(|place| scale(raw.iter().map(|raw| raw[place]))).collect();
        Ok(features)
    }

    /// The mean and the greatest surprise among the events, and the first two principal components.
    fn raw(&self, episode: &Episode) -> [f64; Self::COUNT] {
        let occupied = || episode.shares.iter().zip(&self.surprises).filter(|(share, _)| **share > 0.0);
        let mean = occupied().map(|(share, surprise)| share * surprise).sum();
        let greatest = occupied().map(|(_, &surprise)| surprise).fold(0.0, f64::max);
        let components = self.components.apply(&episode.shares);
        [mean, greatest, components[0], components[1]]
    }

    fn of<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Points {
        let values = episodes.into_iter().flat_map(|episode| self.raw(episode)).map(|value| value as f32).collect();
        let mut points = Points { width: Self::COUNT, values };
        points.standardise(&self.scales);
        points
    }
}

#[derive(Serialize, Deserialize)]
struct Network {
    mixture: Mixture,
    /// The least novelty of a held-out episode, and how far above it an alarm lies.
    least: f64,
    limit: f64,
}

impl Network {
    /// The size that makes the fewest mistakes on the held-out and `faulty` episodes, if there are any of those, and
    /// then that under which the held-out ones are likeliest.
    fn choose(fitted: &Points, held: &Points, faulty: &Points, rate: f64, seed: u64) -> Self {
        let candidate = |size: usize| {
            let mixture = Mixture::fit(fitted, size, seed);
            let novelties: Vec<f64> = held.iter().map(|point| mixture.novelty(point)).collect();
            let least = novelties.iter().copied().fold(f64::MAX, f64::min);
            let network = Self { mixture, least, limit: limit(novelties.iter().map(|novelty| novelty - least), rate) };
            let alarms = |points: &Points| points.iter().filter(|point| network.score(point) >= 1.0).count();
            let mistakes = if faulty.rows() == 0 { 0 } else { alarms(held) + faulty.rows() - alarms(faulty) };
            (mistakes, novelties.iter().sum::<f64>(), network)
        };
        let best = NETWORK_SIZES.into_iter().map(candidate).min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.expect("there are sizes").2
    }

    fn score(&self, features: &[f32]) -> f64 {
        (self.mixture.novelty(features) - self.least).max(0.0) / self.limit
    }
}

/// Sets a matrix against the episode's auxiliary columns, after Hollier and Austin (2002).
#[derive(Serialize, Deserialize)]
struct Witness {
    scales: Vec<Standard>,
    /// The mean of the standardised columns, and their first principal component if there are several.
    summary: Projection,
    correlation: Correlation,
    limit: f64,
}

fn standardised(scales: &[Standard], episode: &Episode) -> Vec<f64> {
    episode.auxiliary.iter().zip(scales).map(|(&value, scale)| scale.apply(value as f32).into()).collect()
}

impl Witness {
    fn fit(setup: &Setup<'_>, features: &Features, episodes: &[Episode], rate: f64) -> Result<Self, WatchError> {
        let complete = episodes.iter().filter(|episode| !episode.auxiliary.iter().any(|value| value.is_nan()));
        let (fitted, held) = setup.hold_out(complete.collect(), "episodes with all their auxiliary values")?;
        let column = |place: usize| scale(fitted.iter().map(move |episode| episode.auxiliary[place]));
        let scales: Vec<Standard> = (0..setup.recipe.auxiliary.len()).map(column).collect();
        let values: Vec<_> = fitted.iter().map(|episode| standardised(&scales, episode)).collect();
        let summary = Projection::mean_and_principal(&values)?;
        let matrices: Vec<_> = fitted.iter().map(|episode| features.components.apply(&episode.shares)).collect();
        let correlation =
            Correlation::fit(&matrices, &Vec::from_iter(values.iter().map(|values| summary.apply(values))))?;
        let witness = Self { scales, summary, correlation, limit: 1.0 };
        Ok(Self { limit: limit(held.iter().map(|episode| witness.score(features, episode)), rate), ..witness })
    }

    /// NaN if an auxiliary value is missing.
    fn score(&self, features: &Features, episode: &Episode) -> f64 {
        let summary = self.summary.apply(&standardised(&self.scales, episode));
        self.correlation.mismatch(&features.components.apply(&episode.shares), &summary) / self.limit
    }
}

#[derive(Serialize, Deserialize)]
pub struct Foom {
    grid: Grid,
    features: Features,
    network: Network,
    witness: Option<Witness>,
}

impl Detector for Foom {
    type State = Tally;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError> {
        let grid = Grid::fit(setup)?;
        let (sound, faulty) = grid.episodes(setup)?;
        let (mut fitted, held) = setup.hold_out(sound.iter().collect(), "episodes")?;
        fitted =
            sample(MOST_FITTED, fitted.len(), setup.seed).into_iter().map(|place| fitted[place as usize]).collect();
        // With nearly as many components as episodes, anything would seem to correlate.
        let components = (setup.setting("components").unwrap_or(4.0) as usize).min(fitted.len() / 5);
        let features = Features::fit(&fitted, components)?;
        let has_witness = !setup.recipe.auxiliary.is_empty();
        let rate = setup.rate() / if has_witness { 2.0 } else { 1.0 };
        let network =
            Network::choose(&features.of(fitted), &features.of(held), &features.of(&faulty), rate, setup.seed);
        let witness = has_witness.then(|| Witness::fit(setup, &features, &sound, rate)).transpose()?;
        Ok(Self { grid, features, network, witness })
    }

    fn details(&self, _: &Recipe) -> Vec<String> {
        self.witness.iter().flat_map(|_| ["novelty".into(), "mismatch".into()]).collect()
    }

    fn start(&self) -> Tally {
        self.grid.start()
    }

    fn state_bytes(&self) -> usize {
        self.grid.tally_bytes()
    }

    fn step(&self, tally: &mut Tally, row: Row<'_>, _: f64, details: &mut [f32]) -> Result<Verdict, RowFault> {
        let Some(episode) = self.grid.add(tally, row)? else { return Ok(Verdict::NONE) };
        let novelty = self.network.score(self.features.of([&episode]).row(0));
        let Some(witness) = &self.witness else { return Ok(Verdict::against(1.0, novelty)) };
        let mismatch = witness.score(&self.features, &episode);
        details.copy_from_slice(&[novelty as f32, mismatch as f32]);
        Ok(Verdict::against(1.0, novelty.max(mismatch)))
    }
}
