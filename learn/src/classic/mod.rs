//! The learners that are fitted in one call, on one site's rows.

use crate::Learner;

pub(crate) const LEARNERS: &[Learner] = &[];
