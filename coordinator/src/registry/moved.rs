//! Number columns that look like other quantities than in the serving version. A model trained on cents fits its own
//! rows as well as ever, so no loss shows that callers, who send euros, would get wrong scores.

use std::collections::HashMap;

use jam_model::Model;
use jam_table::bins::{Bins, Feature};
use jam_table::name_key;

/// Each quartile of a column's sizes must change by this factor.
const RESCALED: f64 = 4.0;
/// The quantiles of fewer cells move by chance.
const LEAST_ROWS: f64 = 30.0;

/// Names the first such column.
pub fn moved_column(candidate: &Model, serving: &Model, other: &str) -> Option<String> {
    let before: HashMap<_, _> = number_columns(serving).map(|(name, spread)| (name_key(name), spread)).collect();
    number_columns(candidate).find_map(|(name, new)| {
        let change = new.change_from(before.get(&name_key(name))?)?;
        Some(format!("its values of `{name}` are {change} those of {other}; check that column's units at every site"))
    })
}

fn number_columns(model: &Model) -> impl Iterator<Item = (&str, Spread)> {
    model.encoding.features.iter().filter_map(|Feature { input, bins, shares, .. }| {
        let Bins::Numbers { part: None, means, .. } = bins else { return None };
        let rows = shares[1..].iter().map(|&share| f64::from(share) * model.summary.rows as f64);
        let spread = Spread(means.iter().map(|&mean| f64::from(mean)).zip(rows).collect());
        Some((model.encoding.inputs[*input as usize].name.as_str(), spread))
    })
}

/// Each bin's mean and rows, in ascending order.
struct Spread(Vec<(f64, f64)>);

impl Spread {
    fn quantile(&self, share: f64) -> Option<f64> {
        let rows = Some(self.0.iter().map(|bin| bin.1).sum::<f64>()).filter(|&rows| rows >= LEAST_ROWS)?;
        let mut below = 0.0;
        let reached = self.0.iter().find(|bin| {
            below += bin.1;
            below >= share * rows
        });
        reached.map(|bin| bin.0)
    }

    /// Without signs, and without zeros, which are the same in any unit.
    fn sizes(&self) -> Self {
        let mut bins: Vec<_> = self.0.iter().filter(|bin| bin.0 != 0.0).map(|bin| (bin.0.abs(), bin.1)).collect();
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(bins)
    }

    fn change_from(&self, old: &Self) -> Option<String> {
        let (sizes, old_sizes) = (self.sizes(), old.sizes());
        let ratios = [0.25, 0.5, 0.75].map(|share| Some(sizes.quantile(share)? / old_sizes.quantile(share)?));
        if ratios.iter().all(|ratio| ratio.is_some_and(|ratio| ratio > RESCALED)) {
            return Some(format!("about {:.0} times", ratios[1]?));
        }
        if ratios.iter().all(|ratio| ratio.is_some_and(|ratio| ratio < 1.0 / RESCALED)) {
            return Some(format!("about 1/{:.0} of", 1.0 / ratios[1]?));
        }
        // A counter that carries on from where it stood leaves a smaller gap than this.
        let middle = |spread: &Self| Some((spread.quantile(0.1)?, spread.quantile(0.9)?));
        let ((low, high), (old_low, old_high)) = (middle(self)?, middle(old)?);
        let width = (high - low).max(old_high - old_low);
        match (low - old_high > width, old_low - high > width) {
            (true, _) => Some("far above".into()),
            (_, true) => Some("far below".into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_unit_or_sign_is_a_change_and_growth_is_not() {
        let change = |zeros: f64, convert: fn(f64) -> f64| {
            let spread = |convert: fn(f64) -> f64| {
                let mut bins: Vec<_> = (101..200).map(|value| (convert(value.into()), 10.0)).collect();
                bins.push((0.0, zeros));
                bins.sort_by(|a, b| a.0.total_cmp(&b.0));
                Spread(bins)
            };
            spread(convert).change_from(&spread(|value| value)).unwrap_or_default()
        };
        assert_eq!(change(0.0, |value| value * 100.0), "about 100 times");
        assert_eq!(change(50_000.0, |value| value / 100.0), "about 1/100 of");
        assert_eq!(change(0.0, |value| -value), "far below");
        assert_eq!(change(0.0, |value| value + 273.0), "far above");
        assert_eq!(change(0.0, |value| value * 1.5), "");
        assert_eq!(change(0.0, |value| value + 100.0), "");
    }
}
