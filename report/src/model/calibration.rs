//! Whether a score can be read as a chance.

use jam_model::{CurvePoint, Figures};
use maud::{Markup, html};

use crate::chart::{Axis, Chart, Dot};
use crate::parts::Tone;
use crate::words::{percent, short, whole};

/// A dot that stands for fewer cases, expected or found, would show mostly chance.
const FEWEST_CASES: f64 = 10.0;
/// A dot takes in odds down to this share of its highest, which spreads the dots along the axis.
const ODDS_STEP: f64 = 0.4;
/// Under this share of cases, the axes are logarithmic.
const RARE: f64 = 0.1;

/// Rows with neighbouring scores.
#[derive(Clone, Copy, Default)]
struct Group {
    rows: f64,
    expected: f64,
    found: f64,
}

impl Group {
    fn add(&mut self, other: Self) {
        *self = Self {
            rows: self.rows + other.rows,
            expected: self.expected + other.expected,
            found: self.found + other.found,
        };
    }

    fn is_thin(&self) -> bool {
        self.expected.max(self.found) < FEWEST_CASES
    }

    /// Its mean score, and its share of cases.
    fn point(&self) -> [f64; 2] {
        [self.expected / self.rows, self.found / self.rows]
    }
}

fn odds(score: f32) -> f64 {
    let score = f64::from(score).clamp(1e-9, 1.0 - 1e-9);
    score / (1.0 - score)
}

/// Highest scores first. They come from the curve, since tenths of the rows would put all rare cases in one dot.
/// The rows between two of its points count as scoring midway, in log-odds.
fn groups(curve: &[CurvePoint]) -> Vec<Group> {
    let (mut groups, mut highest) = (Vec::<Group>::new(), 0.0);
    let mut above =
        CurvePoint { threshold: curve.first().map_or(1.0, |point| point.threshold), ..CurvePoint::default() };
    for point in curve {
        let (rows, midway) = (point.weight() - above.weight(), (odds(point.threshold) * odds(above.threshold)).sqrt());
        let step = Group { rows, expected: rows * midway / (1.0 + midway), found: point.positives - above.positives };
        match groups.last_mut() {
            Some(last) if last.is_thin() || midway > ODDS_STEP * highest => last.add(step),
            _ => {
                groups.push(step);
                highest = midway;
            }
        }
        above = *point;
    }
    groups.retain(|group| group.rows > 0.0);
    groups
}

pub fn chart(figures: &Figures, base_rate: f64) -> Markup {
    let mut groups = groups(&figures.curve);
    // The lowest scores are left out if they hold too few cases to place a dot.
    groups.truncate(groups.iter().rposition(|group| !group.is_thin()).unwrap_or(0) + 1);
    let axis = |title| {
        let chances = groups.iter().flat_map(Group::point);
        if base_rate < RARE { Axis::chances(title, chances) } else { Axis::shares(title) }
    };
    let (across, up) = (axis("Score"), axis("Share of rows that were cases"));
    let dot = |group: &Group| {
        let [score, found] = group.point().map(percent);
        let hint = format!("{} rows scored about {score}, and {found} were cases", whole(group.rows));
        Dot { at: group.point(), tone: Tone::Main, label: "", hint }
    };
    let guide = across.ends().map(|end| [end, end]).to_vec();
    let points = |share: f64| short(100.0 * share, 2);
    html! {
        (Chart { guide, dots: groups.iter().map(dot).collect(), ..Chart::new(across, up, Vec::new()) })
        p.note {
            "Each dot is a group of rows" @if groups.iter().any(|group| group.found == 0.0) { ", on the bottom line if it held no case" }
            ". Where dots lie on the dashed line, a score can be read as a chance. The mean gap is "
            (points(figures.calibration.error)) " percentage points, and " (points(figures.top_calibration.error))
            " among the highest 1% of scores."
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thin_or_close_steps_of_the_curve_share_a_dot() {
        let totals = [(0.9, 4.0, 0.0), (0.5, 16.0, 4.0), (0.1, 41.0, 79.0), (0.08, 50.0, 170.0), (0.01, 53.0, 267.0)];
        let curve = totals.map(|(threshold, positives, negatives)| CurvePoint {
            threshold,
            positives,
            negatives,
            ..CurvePoint::default()
        });
        let found =
            Vec::from_iter(groups(&curve).iter().map(|group| (group.rows, group.found, group.expected.round())));
        // Odds of 9 and 1 have 3 midway, so the first dot expects 4 × 0.9 + 16 × 0.75 cases.
        assert_eq!(found, [(20.0, 16.0, 16.0), (100.0, 25.0, 25.0), (200.0, 12.0, 12.0)]);
    }
}
