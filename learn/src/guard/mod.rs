//! What a guarded answer is made with: secret noise, the bounds on one row's part in a sum, and cohorts of people.

mod layout;
mod people;
mod secret;

pub use layout::{Layout, Word};
pub use people::{Cohorts, one_row_each, person_of};
pub use secret::{Secret, secret_sample};

/// In a guarded job, a row's log loss counts for at most this many nats.
pub const MOST_LOSS: f32 = 12.0;
/// The fewest people that a part of a model may describe, unless a site's owner says otherwise.
pub const USUAL_COHORT: u32 = 5;
