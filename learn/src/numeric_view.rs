//! Bins as standardised numbers, made from the agreed encoding alone, so that every site builds the same view.

use jam_model::forms::{OneHot, Scale, View};
use jam_model::math;
use jam_table::bins::{Bins, Feature, MISSING_BIN};

/// What stands for a numeric bin before it is standardised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// Its mean, which keeps the column's shape.
    Means,
    /// The normal quantile of its rank, which tames long tails.
    NormalScores,
}

/// Numbers get mean 0 and variance 1, with 0 for an empty cell. Each category, and each column's empty cells, get a
/// one-hot of 1. Past `most_dimensions` the rarest one-hots are dropped; numeric columns never are.
pub fn numeric_view(features: &[Feature], scaling: Scaling, most_dimensions: usize) -> View {
    let (mut scales, mut one_hots) = (Vec::new(), Vec::new());
    for (feature, index) in features.iter().zip(0..).filter(|(feature, _)| feature.varies()) {
        let flagged_bins = match &feature.bins {
            Bins::Numbers { means, .. } => {
                let known = &feature.shares[1..];
                let values = match scaling {
                    Scaling::Means => standardised(means, known),
                    Scaling::NormalScores => standardised(&normal_scores(known), known),
                };
                scales.extend(values.map(|values| Scale { feature: index, values }));
                usize::from(MISSING_BIN) + 1
            }
            Bins::Categories { .. } => feature.bin_count(),
        };
        let held = feature.shares[..flagged_bins].iter().zip(0..=u8::MAX).filter(|(share, _)| **share > 0.0);
        one_hots.extend(held.map(|(share, bin)| (share.min(1.0 - share), OneHot { feature: index, bin, value: 1.0 })));
    }
    one_hots.sort_by(|a, b| b.0.total_cmp(&a.0));
    one_hots.truncate(most_dimensions.saturating_sub(scales.len()));
    one_hots.sort_by_key(|(_, one_hot)| (one_hot.feature, one_hot.bin));
    View { scales, one_hots: one_hots.into_iter().map(|(_, one_hot)| one_hot).collect() }
}

/// Each number scaled in the first way, and again in the second if that gives it another shape and there is room.
pub(crate) fn twofold_view(features: &[Feature], [first, second]: [Scaling; 2], most_dimensions: usize) -> View {
    let mut view = numeric_view(features, first, most_dimensions);
    let is_different = |other: &Scale| {
        let own = view.scales.binary_search_by_key(&other.feature, |own| own.feature).map(|at| &view.scales[at].values);
        let pairs = other.values.iter().zip(own.into_iter().flatten());
        let shares = &features[other.feature as usize].shares;
        pairs.zip(shares).map(|((other, own), share)| share * (other - own).powi(2)).sum::<f32>() > 0.05
    };
    let others = numeric_view(features, second, 0).scales.into_iter().filter(is_different);
    let further: Vec<Scale> = others.take(most_dimensions.saturating_sub(view.width())).collect();
    view.scales.extend(further);
    view
}

/// Each number halfway between its mean, which keeps clusters apart, and its normal score, which tames long tails.
pub(crate) fn blended_view(features: &[Feature], most_dimensions: usize) -> View {
    let mut view = numeric_view(features, Scaling::Means, most_dimensions);
    let ranks = numeric_view(features, Scaling::NormalScores, 0).scales;
    for Scale { feature, values } in &mut view.scales {
        if let Ok(at) = ranks.binary_search_by_key(feature, |scale| scale.feature) {
            values
                .iter_mut()
                .zip(&ranks[at].values)
                .for_each(|(mean, &rank)| *mean = mean.clamp(-6.0, 6.0).midpoint(rank));
        }
    }
    view
}

/// The root of a row's mean squared length in a standardised view, with 1 for the input of a bias.
pub fn typical_length(view: &View, features: &[Feature]) -> f32 {
    let one_hots = view.one_hots.iter().map(|hot| features[hot.feature as usize].shares[usize::from(hot.bin)]);
    (1.0 + view.scales.len() as f32 + one_hots.sum::<f32>()).sqrt()
}

/// The normal quantile at the middle of each bin, by Tukey's lambda approximation (λ = 0.14).
pub(crate) fn normal_scores(shares: &[f32]) -> Vec<f32> {
    let power = |share: f32| math::exp(0.14 * math::ln(share));
    let total = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let mut below = 0.0;
    let score = |share: &f32| {
        let rank = ((below + share / 2.0) / total).clamp(1e-6, 1.0 - 1e-6);
        below += share;
        4.91 * (power(rank) - power(1.0 - rank))
    };
    shares.iter().map(score).collect()
}

/// A value for the missing bin and then each of `values`, or `None` if they do not vary.
fn standardised(values: &[f32], shares: &[f32]) -> Option<Vec<f32>> {
    let pairs = || values.iter().zip(shares).map(|(&value, &share)| (f64::from(value), f64::from(share)));
    let total: f64 = pairs().map(|(_, share)| share).sum();
    let mean = pairs().map(|(value, share)| value * share).sum::<f64>() / total;
    let variance = pairs().map(|(value, share)| (value - mean) * (value - mean) * share).sum::<f64>() / total;
    let varies = shares.iter().filter(|&&share| share > 0.0).count() > 1 && variance > 0.0;
    // Only a bin that no training row reached can lie this far out.
    let standardise = |(value, _): (f64, f64)| ((value - mean) / variance.sqrt()).clamp(-1e4, 1e4) as f32;
    varies.then(|| std::iter::once(0.0).chain(pairs().map(standardise)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features() -> Vec<Feature> {
        let numbers = Bins::Numbers { part: None, edges: vec![15.0], means: vec![10.0, 20.0] };
        let categories = Bins::Categories { names: vec!["a".into(), "b".into(), "c".into()] };
        let shares = [vec![0.2, 0.4, 0.4], vec![0.0, 1.0, 0.0], vec![0.0, 0.0, 0.6, 0.3, 0.1]];
        let feature = |(bins, shares)| Feature { input: 0, name: String::new(), bins, shares };
        [numbers.clone(), numbers, categories].into_iter().zip(shares).map(feature).collect()
    }

    #[test]
    fn numbers_are_standardised_and_constant_columns_left_out() {
        let view = numeric_view(&features(), Scaling::Means, 100);
        assert_eq!(view.scales, [Scale { feature: 0, values: vec![0.0, -1.0, 1.0] }]);
        assert_eq!(view.one_hots.len(), 4);
    }

    #[test]
    fn the_rarest_one_hots_go_first() {
        let view = numeric_view(&features(), Scaling::NormalScores, 4);
        let kept: Vec<_> = view.one_hots.iter().map(|one_hot| (one_hot.feature, one_hot.bin)).collect();
        assert_eq!(kept, [(0, 0), (2, 2), (2, 3)]);
    }

    #[test]
    fn normal_scores_match_the_normal_table() {
        let scores = normal_scores(&[0.05, 0.4, 0.1, 0.45]);
        for (score, expected) in scores.iter().zip([-1.960, -0.674, 0.0, 0.755]) {
            assert!((score - expected).abs() < 0.01, "{scores:?}");
        }
    }
}
