//! Holding out whole groups.

use super::JobError;
use super::sites::Sites;
use crate::protocol::Step;

/// A few large groups can leave a fold with all the rows, or none.
pub fn check_groups(group: &str, active: &[usize], sites: &mut Sites<'_>) -> Result<(), JobError> {
    let counts = sites.sum(active, Step::CountHeldOut)?;
    let noise = sites.noise();
    let (rows, folds) = (noise.read(counts[0]), || counts[1..].iter().map(|&count| noise.read(count)));
    if folds().sum::<u64>() > 0 && folds().all(|held_out| 4 * held_out <= 3 * rows) {
        return Ok(());
    }
    Err(JobError::Data(format!(
        "column `{group}` has too few groups to hold some out; give --group a finer column, such as the card, or drop it"
    )))
}
