//! Gives the members of a guarded job the counts of rows that reasons and text need, from totals over all sites.

use jam_learn::fixed::rounded;
use jam_model::Stack;

use super::JobError;
use super::agree::Agreement;
use super::sites::Sites;
use crate::protocol::{Leaves, Step};

/// About how many rows are counted.
const COUNTED_ROWS: f32 = 50_000.0;

pub fn count(stack: &mut Stack, agreement: &Agreement, sites: &mut Sites<'_>) -> Result<(), JobError> {
    if !sites.is_guarded() {
        return Ok(());
    }
    let members = stack.members.iter().map(|member| member.for_sites().classifier).collect();
    let share = rounded(COUNTED_ROWS / agreement.summary.rows as f32).min(1.0);
    let mut counts = sites.sum(&agreement.active, Step::CountLeaves(Leaves { members, share }))?.into_iter();
    for member in &mut stack.members {
        member.classifier.visit(&mut |part| {
            let covers = part.covers_mut().into_iter().flatten();
            covers.zip(&mut counts).for_each(|(cover, rows)| *cover = rows.clamp(1, 1 << 40) as f32 / share);
        });
    }
    Ok(())
}
