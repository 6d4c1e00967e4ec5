//! What matters most in the forms that are too large to write out.

use std::collections::BTreeMap;

use jam_table::bins::{Feature, MISSING_BIN};

use super::bins::condition;
use super::{Reader, counted, printable};
use crate::BinSet;
use crate::forms::{AdditiveTable, Blended, Network, Prototypes, RandomFourierFeatures, Term, Trees, View};

/// The most columns that an outline names.
const MOST_COLUMNS: usize = 20;

impl Reader<'_> {
    pub(super) fn trees(&self, form: &Trees) -> Vec<String> {
        self.trees_over(form, BinSet::starting_at(0))
    }

    pub(super) fn blended(&self, form: &Blended) -> Vec<String> {
        let mut lines = self.trees_over(&form.trees, BinSet::starting_at(MISSING_BIN + 1));
        lines.insert(
            1,
            "An empty cell goes down every branch of a test, in the shares that the training rows did.".into(),
        );
        lines
    }

    pub(super) fn fourier(&self, RandomFourierFeatures(form): &RandomFourierFeatures) -> Vec<String> {
        let mut lines =
            vec![format!("A weighted sum of {}.", counted(form.layers[0].biases.len() as u64, "random cosine"))];
        lines.extend(self.ranking("Share of the distance between two rows:", self.variances(&form.view)));
        lines
    }

    /// Tests are written for cells in `bins`.
    fn trees_over(&self, form: &Trees, bins: BinSet) -> Vec<String> {
        let leaves = form.trees.iter().flat_map(|tree| &tree.covers).filter(|&&cover| cover > 0.0).count();
        let leaves =
            if leaves == 1 { "1 leaf".into() } else { format!("{} leaves", super::with_commas(leaves as u64)) };
        let mut lines = vec![format!("{} with {leaves}.", counted(form.trees.len() as u64, "tree"))];
        if form.trees.len() > 1 {
            let mut tested = Vec::new();
            for tree in &form.trees {
                let mut covers = tree.covers.clone();
                for (index, split) in tree.splits.iter().enumerate().rev() {
                    covers[split.leaf as usize] += covers[index + 1];
                    tested.push((split.feature, covers[split.leaf as usize]));
                }
            }
            lines.extend(self.ranking("Share of the tests that a row meets:", tested));
            lines.extend([String::new(), "The first tree:".into()]);
        } else {
            lines.extend([self.legend(), String::new()]);
        }
        lines.extend(form.trees.first().into_iter().flat_map(|tree| self.tree(form, tree, bins)));
        lines
    }

    pub(super) fn table(&self, form: &AdditiveTable) -> Vec<String> {
        if form.terms.is_empty() {
            return vec!["The same score for every row.".into()];
        }
        let table = form.centred(&self.model.encoding.features);
        let mut terms: Vec<(f32, Vec<String>)> = table.terms.iter().map(|term| self.term(term)).collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut lines = vec![
            format!("A sum of {}, one for each column. The strongest come first,", counted(terms.len() as u64, "term")),
            "each with the values that add the most and the least to a class's log-odds.".into(),
            String::new(),
        ];
        lines.extend(terms.into_iter().take(MOST_COLUMNS).flat_map(|(_, lines)| lines));
        lines
    }

    /// How much a centred term varies for the class that it says most about, and its two ends.
    fn term(&self, term: &Term) -> (f32, Vec<String>) {
        let feature = self.feature(term.feature);
        let by_class: Vec<&[f32]> = term.logits.chunks(feature.bin_count()).collect();
        let pushes = |class: usize| -> Vec<f32> {
            let others = |bin: usize| by_class.iter().map(|logits| logits[bin]).sum::<f32>() - by_class[class][bin];
            (0..feature.bin_count())
                .map(|bin| by_class[class][bin] - others(bin) / (by_class.len() - 1) as f32)
                .collect()
        };
        let classes = self
            .model
            .summary
            .positive_class()
            .filter(|_| by_class.len() == 2)
            .map_or(0..by_class.len(), |class| class..class + 1);
        let spreads = classes.map(|class| (variance(&pushes(class), feature), class));
        let (spread, class) = spreads.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();

        let pushes = pushes(class);
        let held = || pushes.iter().zip(0..=u8::MAX).filter(|(_, bin)| feature.shares[usize::from(*bin)] > 0.0);
        let end = |extreme: fn(f32, f32) -> f32| {
            let push = held().map(|(push, _)| *push).reduce(extreme)?;
            let bins = held().filter(|(other, _)| **other == push).map(|(_, bin)| bin).collect();
            Some(format!(
                "{push:>+7.2} for {} if {}",
                self.class(class),
                condition(feature, bins, BinSet::starting_at(0))
            ))
        };
        (spread, [end(f32::max), end(f32::min)].into_iter().flatten().collect())
    }

    pub(super) fn network(&self, form: &Network) -> Vec<String> {
        let widths = std::iter::once(form.view.width()).chain(form.layers.iter().map(|layer| layer.biases.len()));
        let widths: Vec<String> = widths.map(|width| width.to_string()).collect();
        let mut lines = vec![format!("A network with layers of {} units.", widths.join(", "))];
        lines.extend(self.inflows("Share of the variance that reaches the first layer:", form));
        lines
    }

    /// The columns that weigh most in a network's first layer.
    pub(super) fn inflows(&self, title: &str, form: &Network) -> Vec<String> {
        let weights = form.layers.first().map_or([].as_slice(), |layer| &layer.weights);
        let gain = |dimension| weights.iter().skip(dimension).step_by(form.view.width()).map(|w| w * w).sum::<f32>();
        let inflows =
            self.variances(&form.view).enumerate().map(|(at, (feature, spread))| (feature, spread * gain(at)));
        self.ranking(title, inflows)
    }

    pub(super) fn prototypes(&self, form: &Prototypes) -> Vec<String> {
        let count = |class| form.prototypes.iter().filter(|prototype| usize::from(prototype.class) == class).count();
        let counts = (0..form.base.len()).map(|class| format!("{} of {}", count(class), self.class(class)));
        let mut lines = vec![format!(
            "The nearest {} of {} vote ({}).",
            form.neighbours,
            counted(form.prototypes.len() as u64, "prototype"),
            counts.collect::<Vec<_>>().join(", ")
        )];
        lines.extend(self.ranking("Share of the distance between two rows:", self.variances(&form.view)));
        lines
    }

    /// The feature and variance of each of a view's dimensions.
    fn variances(&self, view: &View) -> impl Iterator<Item = (u32, f32)> {
        let scales = view.scales.iter().map(|scale| variance(&scale.values, self.feature(scale.feature)));
        let one_hots = view.one_hots.iter().map(|one_hot| {
            let share = self.feature(one_hot.feature).shares[usize::from(one_hot.bin)];
            one_hot.value * one_hot.value * share * (1.0 - share)
        });
        view.features().zip(scales.chain(one_hots))
    }

    /// The columns with the largest shares of some amounts, which are given by feature.
    fn ranking(&self, title: &str, amounts: impl IntoIterator<Item = (u32, f32)>) -> Vec<String> {
        let mut totals = BTreeMap::<u32, f32>::new();
        amounts
            .into_iter()
            .for_each(|(feature, amount)| *totals.entry(self.feature(feature).input).or_default() += amount);
        let total = totals.values().sum::<f32>().max(f32::MIN_POSITIVE);
        let mut ranked: Vec<(u32, f32)> = totals.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let line = |&(input, amount): &(u32, f32)| {
            format!("{:>6.1}%  {}", 100.0 * amount / total, printable(&self.model.encoding.inputs[input as usize].name))
        };
        [String::new(), title.into()].into_iter().chain(ranked.iter().take(MOST_COLUMNS).map(line)).collect()
    }
}

/// Over the training rows, of a number for each of a feature's bins.
fn variance(values: &[f32], feature: &Feature) -> f32 {
    let pairs = || values.iter().zip(&feature.shares);
    let mean: f32 = pairs().map(|(value, share)| value * share).sum();
    pairs().map(|(value, share)| (value - mean) * (value - mean) * share).sum()
}
