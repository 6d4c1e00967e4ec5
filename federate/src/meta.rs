//! The list of combiners.

use std::str::FromStr;

use jam_learn::SpecError;
use jam_learn::settings::parse_choice;
use serde::{Deserialize, Serialize};

/// How members are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meta {
    #[default]
    Stack,
    /// Exactly one member, fitted on all rows.
    None,
    Vote,
    WeightedVote,
    ClassAttribute,
    Arbiter,
    ArbiterTree,
    Experts,
}

impl Meta {
    pub fn all() -> [Self; 8] {
        use Meta::*;
        [Stack, Vote, WeightedVote, ClassAttribute, Arbiter, ArbiterTree, Experts, None]
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn about(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Stack => ("stack", "a weight for each member's evidence, with the useless ones pruned"),
            Self::Vote => ("vote", "the class that most members favour"),
            Self::WeightedVote => ("weighted-vote", "a vote in which members that err less count for more"),
            Self::ClassAttribute => ("class-attribute", "a stack that sees the columns as well as the members"),
            Self::Arbiter => ("arbiter", "a vote, joined by a tree that learns from the disputed rows"),
            Self::ArbiterTree => ("arbiter-tree", "members in pairs, and pairs of pairs, each with an arbiter"),
            Self::Experts => ("experts", "a gate weighs the members anew for each row"),
            Self::None => ("none", "exactly one member, fitted on all rows"),
        }
    }

    /// Whether each member has a seat of its own on a committee, and is never averaged with others of its learner.
    pub(crate) fn seats_members(self) -> bool {
        !matches!(self, Self::Stack | Self::ClassAttribute | Self::None)
    }

    pub(crate) fn has_arbiters(self) -> bool {
        matches!(self, Self::Arbiter | Self::ArbiterTree)
    }
}

impl FromStr for Meta {
    type Err = SpecError;

    fn from_str(name: &str) -> Result<Self, SpecError> {
        parse_choice("combiner", name, &Self::all().map(|meta| (meta.name(), meta)))
    }
}
