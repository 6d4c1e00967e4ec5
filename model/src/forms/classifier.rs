//! A fitted form with its prior, and the evidence that it gives as a member.

use jam_table::bins::Block;
use serde::{Deserialize, Serialize};

use super::{Blended, Form, Plan};
use crate::{ScoreLane, Shape, Unsound, math, require, require_finite};

/// No one member may claim more than this, in nats, for or against a class.
pub(crate) const EVIDENCE_LIMIT: f32 = 10.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    pub form: Form,
    /// The log share of each class among the rows it was fitted on, or `None` for a class it never saw.
    pub log_prior: Vec<Option<f32>>,
}

impl Classifier {
    pub fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.log_prior.len() == shape.classes, "a member has the wrong number of classes")?;
        require_finite(self.log_prior.iter().flatten())?;
        self.form.check(shape)
    }

    /// What a committee adds to its evidence for each class. In a stack, a member has nothing to say of a class that it
    /// never saw. An opinion must add up to 1, so there it all but rules that class out.
    pub fn doubts(&self) -> Vec<f32> {
        self.log_prior.iter().map(|log_prior| if log_prior.is_some() { 0.0 } else { -EVIDENCE_LIMIT }).collect()
    }

    /// Visits it and every classifier within it, each before those within it.
    pub fn visit(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        if let Form::Committee(committee) = &mut self.form {
            committee.everyone_mut().for_each(|member| member.classifier.visit(visit));
        }
    }

    /// The counts of rows of each of its own trees, or of its rules. Scores do not depend on them.
    pub fn covers_mut(&mut self) -> Vec<Vec<&mut f32>> {
        match &mut self.form {
            Form::Trees(form) | Form::Blended(Blended { trees: form, .. }) => {
                form.trees.iter_mut().map(|tree| tree.covers.iter_mut().collect()).collect()
            }
            Form::Rules(form) => vec![form.rules.iter_mut().map(|rule| &mut rule.cover).collect()],
            Form::Additive(_) | Form::Network(_) | Form::Prototypes(_) | Form::Fourier(_) | Form::Committee(_) => {
                Vec::new()
            }
        }
    }

    /// Sets every count of rows within it to 1.
    pub fn clear_covers(&mut self) {
        self.visit(&mut |part| part.covers_mut().into_iter().flatten().for_each(|cover| *cover = 1.0));
    }

    pub fn without_covers(&self) -> Self {
        let mut plain = self.clone();
        plain.clear_covers();
        plain
    }

    pub fn compile(&self) -> Evidence {
        Evidence { plan: self.form.compile(), log_prior: self.log_prior.clone() }
    }
}

/// A classifier laid out to give the stack its inputs.
pub struct Evidence {
    plan: Box<dyn Plan>,
    log_prior: Vec<Option<f32>>,
}

impl Evidence {
    /// Writes ln p(class | row) − ln p(class), so that a site's own class mix says nothing about other sites' rows.
    pub fn write(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        self.plan.logits(block, out);
        Self::from_logits(&self.log_prior, out, block.rows);
    }

    /// Turns a classifier's logits into its evidence.
    pub fn from_logits(log_prior: &[Option<f32>], lanes: &mut [ScoreLane], rows: usize) {
        math::log_softmax(lanes, rows);
        for (lane, log_prior) in lanes.iter_mut().zip(log_prior) {
            let lane = &mut lane[..rows];
            match log_prior {
                Some(log_prior) => lane.iter_mut().for_each(|value| *value = limited(*value - log_prior)),
                None => lane.fill(0.0),
            }
        }
    }
}

/// A member whose sums overflow says nothing, rather than spoiling the others.
fn limited(evidence: f32) -> f32 {
    if evidence.is_nan() { 0.0 } else { evidence.clamp(-EVIDENCE_LIMIT, EVIDENCE_LIMIT) }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    /// 0 for a pruned member that is kept only to be read.
    pub weight: f32,
    pub classifier: Classifier,
}

impl Member {
    /// It scores alike, but has no name and no count of rows anywhere within it.
    pub fn for_sites(&self) -> Self {
        let mut plain = Self { name: String::new(), weight: self.weight, classifier: self.classifier.without_covers() };
        plain.visit(&mut |member| member.name.clear());
        plain
    }

    /// Visits it and every member that sits on a committee within it.
    pub fn visit(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        if let Form::Committee(committee) = &mut self.classifier.form {
            committee.everyone_mut().for_each(|member| member.visit(visit));
        }
    }
}
