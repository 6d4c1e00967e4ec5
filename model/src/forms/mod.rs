//! Every classifier fits to one of a few forms. Only forms are stored, sent and scored.

mod additive;
mod blended;
mod chair;
mod classifier;
mod committee;
mod fourier;
mod network;
mod prototypes;
mod router;
mod rules;
mod trees;
mod view;

pub use additive::{AdditiveTable, Term};
pub use blended::Blended;
pub use chair::{Chair, Testimony, favourites};
pub(crate) use classifier::EVIDENCE_LIMIT;
pub use classifier::{Classifier, Evidence, Member};
pub use committee::{Ballot, Committee, Pooling, Procedure};
pub use fourier::RandomFourierFeatures;
use jam_table::bins::Block;
pub use network::{Layer, Network, multiply};
pub use prototypes::{Prototype, Prototypes};
pub use router::Router;
pub use rules::{Condition, Rule, RuleList};
use serde::{Deserialize, Serialize};
pub(crate) use trees::Branch;
pub use trees::{Link, Split, Tree, Trees};
pub use view::{OneHot, Scale, View};

use crate::{ScoreLane, Shape, Unsound};

/// Model files store a variant by its position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Trees(Trees),
    Additive(AdditiveTable),
    Network(Network),
    Rules(RuleList),
    Prototypes(Prototypes),
    Committee(#[serde(deserialize_with = "Committee::read_within_depth")] Committee),
    Blended(Blended),
    Fourier(RandomFourierFeatures),
}

impl Form {
    /// The features that it reads, in any order and perhaps more than once.
    pub(crate) fn features(&self) -> Vec<u32> {
        match self {
            Self::Trees(form) => form.trees.iter().flat_map(|tree| &tree.splits).map(|split| split.feature).collect(),
            Self::Additive(form) => form.terms.iter().map(|term| term.feature).collect(),
            Self::Blended(form) => form.features(),
            Self::Network(form) | Self::Fourier(RandomFourierFeatures(form)) => form.view.features().collect(),
            Self::Rules(form) => form.rules.iter().flat_map(|rule| &rule.conditions).map(|test| test.feature).collect(),
            Self::Prototypes(form) => form.view.features().collect(),
            Self::Committee(form) => {
                let mut features: Vec<u32> =
                    form.everyone().flat_map(|member| member.classifier.form.features()).collect();
                if let Pooling::Gate(gate) = &form.procedure.pooling {
                    features.extend(gate.view.features());
                }
                features
            }
        }
    }
}

/// What every form can do.
pub trait Fitted {
    /// Whether a form from a file or another site is safe to score.
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound>;

    /// Roughly the processor cycles that scoring one row of a batch takes.
    fn operations(&self) -> f64;

    /// Lays a [checked](Fitted::check) form out for scoring.
    fn compile(&self) -> Box<dyn Plan>;
}

/// A form laid out for scoring.
pub trait Plan: Send + Sync {
    /// Writes the first `block.rows` places of one lane for each class: log probabilities, up to a constant per row.
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]);
}

impl std::ops::Deref for Form {
    type Target = dyn Fitted;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Trees(form) => form,
            Self::Additive(form) => form,
            Self::Network(form) => form,
            Self::Rules(form) => form,
            Self::Prototypes(form) => form,
            Self::Committee(form) => form,
            Self::Blended(form) => form,
            Self::Fourier(form) => form,
        }
    }
}
