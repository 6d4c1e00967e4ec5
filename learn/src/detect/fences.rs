//! What `auto` adds for one cell that lies far beyond the rest of its column.
//!
//! Among many columns, one such cell barely moves a distance or a path length. Each column has a fence instead, which
//! moves out with the length of its tail, so that the tail of a skewed column stays inside.

use jam_model::detect::{Coordinates, Form, Lens, Output, Part, Scaling};
use jam_model::points::{Points, Standard};

use super::bare_part;
use super::columns::by_dimension;

/// What a cell far outside adds to a mean of z-scores. Half of it is reached at 1.5 times the fence's distance.
const MOST_ADDED: f32 = 12.0;
/// Through the lens, every fence is at 1.
const BEYOND: Standard = Standard { mean: 1.0, spread: 0.7 };
/// In standard deviations for a number. For a category, it is a share that is e times smaller.
const MARGIN: f32 = 1.0;

/// It adds nothing to a row whose cells are all inside.
pub(super) fn part(scaling: &Scaling, rows: &Points) -> Part {
    // A standard with no spread shows nothing, which suits the marks of categories and gaps.
    let (tails, mut fences) = (by_dimension(rows, Tails::of), vec![Standard::default(); rows.width]);
    for coding in &scaling.codings {
        let first = coding.dimensions().start;
        match &coding.coordinates {
            Coordinates::Numbers(numbers) => {
                (first..first + numbers.len()).for_each(|at| fences[at] = tails[at].fence())
            }
            Coordinates::Categories { .. } => fences[first].spread = tails[first].ends[1].max(0.0) + MARGIN,
        }
    }
    let mut part = bare_part(Lens::Rescaled(fences), rows.width, Form::Largest);
    (part.members[0].output, part.members[0].weight) = (Output::Chance(BEYOND), MOST_ADDED);
    part
}

/// Pairs of a low and a high number, ever further in.
struct Tails {
    /// All but the few numbers that may be the strays themselves lie between these.
    ends: [f32; 2],
    fiftieths: [f32; 2],
    tenths: [f32; 2],
}

impl Tails {
    fn of(mut numbers: Vec<f32>) -> Self {
        numbers.sort_unstable_by(f32::total_cmp);
        let count = numbers.len();
        let past = |skipped: usize| {
            let skipped = skipped.min((count - 1) / 2);
            [numbers[skipped], numbers[count - 1 - skipped]]
        };
        let strays = (count / 200).clamp(1, 4).max(count / 1000);
        Self { ends: past(strays), fiftieths: past((count / 50).max(strays + 1)), tenths: past(count / 10) }
    }

    /// Each end moves out by twice its tail's length. A column of mostly one value has no tail to judge by.
    fn fence(&self) -> Standard {
        if self.tenths[0] == self.tenths[1] {
            return Standard::default();
        }
        let [low, high] = [0, 1].map(|side| self.ends[side] + 2.0 * (self.ends[side] - self.fiftieths[side]));
        Standard { mean: low.midpoint(high), spread: (high - low) / 2.0 + MARGIN }
    }
}
