//! A logit for each bin of each feature, summed: naive Bayes and the linear models.

use jam_table::bins::{Block, Feature};
use serde::{Deserialize, Serialize};

use super::{Fitted, Plan};
use crate::{ScoreLane, Shape, Unsound, require, require_finite};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub feature: u32,
    /// Class by class, one for each of the feature's bins.
    pub logits: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdditiveTable {
    pub base: Vec<f32>,
    pub terms: Vec<Term>,
}

impl AdditiveTable {
    /// The table that ignores every feature.
    pub fn constant(logits: Vec<f32>) -> Self {
        Self { base: logits, terms: Vec::new() }
    }

    /// The same logits, from terms whose mean over the training rows is 0.
    pub(crate) fn centred(&self, features: &[Feature]) -> Self {
        let mut centred = self.clone();
        for Term { feature, logits } in &mut centred.terms {
            let shares = &features[*feature as usize].shares;
            for (logits, base) in logits.chunks_mut(shares.len()).zip(&mut centred.base) {
                let mean: f32 = logits.iter().zip(shares).map(|(logit, share)| logit * share).sum();
                logits.iter_mut().for_each(|logit| *logit -= mean);
                *base += mean;
            }
        }
        centred
    }
}

impl Fitted for AdditiveTable {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.base.len() == shape.classes, "a table has the wrong number of classes")?;
        require_finite(&self.base)?;
        self.terms.iter().try_for_each(|term| {
            require(term.logits.len() == shape.bin_count(term.feature)? * shape.classes, "a table lacks bins")?;
            require_finite(&term.logits)
        })
    }

    fn operations(&self) -> f64 {
        (self.terms.len() * (self.base.len() - 1)) as f64
    }

    fn compile(&self) -> Box<dyn Plan> {
        // Only differences between classes matter, so the first class needs no lookups.
        let mut lookups = Vec::new();
        for Term { feature, logits } in &self.terms {
            let mut classes = logits.chunks(logits.len() / self.base.len()).enumerate();
            let Some((_, first)) = classes.next() else { continue };
            lookups.extend(classes.map(|(class, logits)| Lookup {
                feature: *feature as usize,
                class,
                logits: std::array::from_fn(|bin| logits.get(bin).map_or(0.0, |logit| logit - first[bin])),
            }));
        }
        Box::new(AdditivePlan { base: self.base.clone(), lookups })
    }
}

struct Lookup {
    feature: usize,
    class: usize,
    logits: [f32; 256],
}

struct AdditivePlan {
    base: Vec<f32>,
    lookups: Vec<Lookup>,
}

impl Plan for AdditivePlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        for (lane, &base) in out.iter_mut().zip(&self.base) {
            lane[..block.rows].fill(base);
        }
        for Lookup { feature, class, logits } in &self.lookups {
            for (sum, &bin) in out[*class][..block.rows].iter_mut().zip(&block.lanes[*feature]) {
                *sum += logits[usize::from(bin)];
            }
        }
    }
}
