//! What an attacker claims about a fraud, and how many frauds such claims match.

use std::collections::BTreeSet;

use jam_model::BinSet;
use jam_model::forms::{Split, View};
use jam_table::bins::{Bins, Encoding, MISSING_BIN};

/// Claims count, narrowest first, until together they would match this share of frauds by chance.
const LUCK: f64 = 0.002;
/// A claim that fits more frauds than this, of either set, describes a whole cohort.
const MOST_DESCRIBED: usize = 4;
/// Joining takes time in the square of this.
const MOST_FRAGMENTS: usize = 3_000;

/// That some fraud lies in these ranges, one for each column. Each has its upper end and not its lower.
#[derive(Clone)]
pub struct Claim(pub Vec<(f32, f32)>);

impl Claim {
    pub fn anywhere(encoding: &Encoding) -> Self {
        Self(vec![(f32::NEG_INFINITY, f32::INFINITY); encoding.features.len()])
    }

    /// Narrowed to the span of `bins` in one feature.
    pub fn within(mut self, encoding: &Encoding, feature: u32, bins: BinSet) -> Self {
        let Bins::Numbers { edges, .. } = &encoding.features[feature as usize].bins else { panic!("not numbers") };
        let bins = || bins.iter().filter(|&bin| bin != MISSING_BIN).map(|bin| usize::from(bin) - 1);
        let edge = |index: usize| edges.get(index).copied().unwrap_or(f32::INFINITY);
        let low = bins().next().map_or(f32::INFINITY, |bin| bin.checked_sub(1).map_or(f32::NEG_INFINITY, edge));
        let range = &mut self.0[feature as usize];
        *range = (range.0.max(low), range.1.min(bins().last().map_or(f32::NEG_INFINITY, edge)));
        self
    }

    pub fn of_leaves(encoding: &Encoding, splits: &[Split]) -> Vec<Self> {
        let mut leaves = vec![Self::anywhere(encoding)];
        for &Split { leaf, feature, moves } in splits {
            let parent = leaves[leaf as usize].clone();
            leaves.push(parent.clone().within(encoding, feature, moves));
            leaves[leaf as usize] = parent.within(encoding, feature, moves.complement());
        }
        leaves
    }

    /// The rows near a `point` of a view, with a tight and a loose idea of near.
    pub fn around(encoding: &Encoding, view: &View, point: &[f32]) -> [Self; 2] {
        [0.15, 0.4].map(|deviations| {
            let (mut claim, mut seen) = (Self::anywhere(encoding), BTreeSet::new());
            for (scale, &at) in view.scales.iter().zip(point).filter(|(scale, _)| seen.insert(scale.feature)) {
                let values = || scale.values.iter().zip(&encoding.features[scale.feature as usize].shares);
                let mean: f32 = values().map(|(value, share)| value * share).sum();
                let deviation = values().map(|(value, share)| (value - mean).powi(2) * share).sum::<f32>().sqrt();
                let near = scale
                    .values
                    .iter()
                    .zip(0..=u8::MAX)
                    .filter(|(value, _)| (*value - at).abs() <= deviations * deviation);
                claim = claim.within(encoding, scale.feature, near.map(|(_, bin)| bin).collect());
            }
            claim
        })
    }
}

#[derive(Default)]
pub struct Claims {
    /// Each is meant to describe one fraud.
    pub records: Vec<Claim>,
    /// Each tells of a few columns, and several may tell of the same fraud.
    pub fragments: Vec<Claim>,
}

/// The percentages of two sets of frauds that some claims match.
#[derive(Clone, Copy, Debug)]
pub struct Matched {
    pub victims: f64,
    pub strangers: f64,
}

/// A claim by the ranks of the frauds that each of its ranges holds, from the first to the one past the last.
type Ranks = Vec<(usize, usize)>;

fn holds(claim: &Ranks, place: &[usize]) -> bool {
    claim.iter().zip(place).all(|(&(low, high), rank)| (low..high).contains(rank))
}

/// It measures a range by the frauds that it holds, which favours the attacker. It treats both sets alike.
pub struct Referee {
    /// Each column's values among all the frauds, in order.
    columns: Vec<Vec<f32>>,
    everyone: Vec<Vec<f32>>,
    strangers: Vec<Vec<f32>>,
}

impl Referee {
    pub fn new(frauds: &[Vec<f32>], strangers: &[Vec<f32>]) -> Self {
        let everyone = [frauds, strangers].concat();
        let column = |column: usize| {
            let mut values: Vec<f32> = everyone.iter().map(|fraud| fraud[column]).collect();
            values.sort_by(f32::total_cmp);
            values
        };
        Self { columns: (0..frauds[0].len()).map(column).collect(), everyone, strangers: strangers.to_vec() }
    }

    pub fn judge(&self, claims: &Claims, victims: &[Vec<f32>]) -> Matched {
        let joined = self.joined(self.narrowest_first(self.ranks_of(&claims.fragments)));
        let (mut records, mut luck) = (self.narrowest_first(self.ranks_of(&claims.records).chain(joined)), 0.0);
        // Real columns are not independent, so a claim may look narrow and yet describe a whole kind of fraud.
        let everyone = self.places_of(&self.everyone);
        records.retain(|record| everyone.iter().filter(|place| holds(record, place)).count() <= MOST_DESCRIBED);
        records.retain(|record| {
            luck += self.chance(record);
            luck <= LUCK
        });
        let percentage = |frauds: &[Vec<f32>]| {
            let is_matched = |place: &&Vec<usize>| records.iter().any(|record| holds(record, place));
            100.0 * self.places_of(frauds).iter().filter(is_matched).count() as f64 / frauds.len() as f64
        };
        Matched { victims: percentage(victims), strangers: percentage(&self.strangers) }
    }

    /// Each fraud's rank in each column.
    fn places_of(&self, frauds: &[Vec<f32>]) -> Vec<Vec<usize>> {
        let place = |fraud: &Vec<f32>| (0..fraud.len()).map(|column| self.rank(column, fraud[column]) - 1).collect();
        frauds.iter().map(place).collect()
    }

    /// How many frauds have at most this value.
    fn rank(&self, column: usize, value: f32) -> usize {
        self.columns[column].partition_point(|&other| other <= value)
    }

    fn ranks_of(&self, claims: &[Claim]) -> impl Iterator<Item = Ranks> {
        let ranks = |(column, &(low, high)): (usize, &(f32, f32))| (self.rank(column, low), self.rank(column, high));
        claims.iter().map(move |claim| claim.0.iter().enumerate().map(ranks).collect())
    }

    fn share(&self, (low, high): (usize, usize)) -> f64 {
        high.saturating_sub(low) as f64 / self.columns[0].len() as f64
    }

    /// That a fraud matches by luck, if its columns are independent.
    fn chance(&self, claim: &Ranks) -> f64 {
        claim.iter().map(|&range| self.share(range)).product()
    }

    fn narrowest_first(&self, claims: impl Iterator<Item = Ranks>) -> Vec<Ranks> {
        let mut claims = Vec::from_iter(BTreeSet::from_iter(claims.filter(|claim| self.chance(claim) > 0.0)));
        claims.sort_by_cached_key(|claim| self.chance(claim).to_bits());
        claims
    }

    /// Each fragment, narrowed by every other whose overlap with it is unlikely to be luck.
    fn joined(&self, mut fragments: Vec<Ranks>) -> Vec<Ranks> {
        fragments.truncate(MOST_FRAGMENTS);
        let join = |mut record: Ranks| {
            for other in &fragments {
                let overlap = || record.iter().zip(other).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
                let luck = record.iter().zip(other).map(|(&a, &b)| (self.share(a) + self.share(b)).min(1.0));
                if overlap().all(|(low, high)| low < high) && luck.product::<f64>() < 0.01 {
                    record = overlap().collect();
                }
            }
            record
        };
        fragments.iter().cloned().map(join).chain(fragments.iter().cloned()).collect()
    }
}
