//! The combined model: a softmax over the weighted evidence of its members.

use serde::{Deserialize, Serialize};

use crate::forms::Form;
use crate::{Member, Shape, Unsound, require, require_finite};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// One for each class.
    pub bias: Vec<f32>,
    pub members: Vec<Member>,
}

impl Stack {
    /// What scores depend on: the weighted members, without their counts of rows.
    pub fn for_scoring(&self) -> Self {
        let plain = |member: &Member| Member {
            name: member.name.clone(),
            weight: member.weight,
            classifier: member.classifier.without_covers(),
        };
        let members = self.members.iter().filter(|member| member.weight != 0.0).map(plain).collect();
        Self { bias: self.bias.clone(), members }
    }

    /// The same without the members' names, which hold those of their sites.
    pub fn for_sites(&self) -> Self {
        let members = self.members.iter().filter(|member| member.weight != 0.0).map(Member::for_sites).collect();
        Self { bias: self.bias.clone(), members }
    }

    /// Its members, and those that sit on a combiner's committee.
    pub fn named_members(&self) -> Vec<&Member> {
        let mut named: Vec<&Member> = self.members.iter().collect();
        for member in &self.members {
            if let Form::Committee(committee) = &member.classifier.form {
                named.extend(committee.everyone().filter(|member| !member.name.is_empty()));
            }
        }
        named
    }

    pub fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.bias.len() == shape.classes, "the stack has the wrong number of classes")?;
        let numbers = || self.bias.iter().chain(self.members.iter().map(|member| &member.weight));
        require_finite(numbers())?;
        // Their weighted sum must stay finite too, or the softmax gives NaN.
        require(numbers().all(|number| number.abs() < 1e12), "one of its weights is absurdly large")?;
        self.members.iter().try_for_each(|member| member.classifier.check(shape))
    }
}
