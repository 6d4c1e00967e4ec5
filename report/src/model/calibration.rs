//! Whether a score can be read as a chance.

use jam_model::{CalibrationBin, Figures};
use maud::{Markup, html};

use crate::chart::{Axis, Chart, Dot};
use crate::parts::Tone;
use crate::words::{percent, short, whole};

/// A dot that stands for fewer cases, expected or found, would show mostly chance.
const FEWEST_CASES: f64 = 10.0;
/// Under this share of cases, the axes are logarithmic.
const RARE: f64 = 0.1;

/// `a` with `b` added, or for a `sign` of −1 taken out.
fn joined(a: CalibrationBin, b: CalibrationBin, sign: f64) -> CalibrationBin {
    let weight = a.weight + sign * b.weight;
    let mean = |of_a: f64, of_b: f64| ((a.weight * of_a + sign * b.weight * of_b) / weight).clamp(0.0, 1.0);
    CalibrationBin { weight, score: mean(a.score, b.score), observed: mean(a.observed, b.observed) }
}

/// Groups that share no rows, highest scores first: the bins of `all`, with those of `top` cut out of its first.
fn groups(all: &[CalibrationBin], top: &[CalibrationBin]) -> Vec<CalibrationBin> {
    let mut bins = all.to_vec();
    let whole_top = top.iter().copied().reduce(|a, b| joined(a, b, 1.0));
    if let Some((&first, whole_top)) =
        all.first().zip(whole_top).filter(|(first, top)| first.weight >= top.weight + 1.0)
    {
        bins.splice(..1, top.iter().copied().chain([joined(first, whole_top, -1.0)]));
    }
    let is_thin = |bin: &CalibrationBin| bin.weight * bin.score.max(bin.observed) < FEWEST_CASES;
    let mut groups: Vec<CalibrationBin> = Vec::new();
    for bin in bins.into_iter().filter(|bin| bin.weight > 0.0) {
        match groups.last_mut() {
            Some(last) if is_thin(last) => *last = joined(*last, bin, 1.0),
            _ => groups.push(bin),
        }
    }
    // A thin group at the end joins the one before it, unless that would drown the only dot of high scores.
    if let [_, .., before, last] = &mut groups[..]
        && is_thin(last)
    {
        *before = joined(*before, *last, 1.0);
        groups.pop();
    }
    groups
}

pub fn chart(figures: &Figures, base_rate: f64) -> Markup {
    let groups = groups(&figures.calibration.bins, &figures.top_calibration.bins);
    let axis = |title| {
        let chances = groups.iter().flat_map(|group| [group.score, group.observed]);
        if base_rate < RARE { Axis::chances(title, chances) } else { Axis::shares(title) }
    };
    let (across, up) = (axis("Score"), axis("Share of rows that were cases"));
    let dot = |group: &CalibrationBin| {
        let hint = format!(
            "{} rows scored {}, and {} were cases",
            whole(group.weight),
            percent(group.score),
            percent(group.observed)
        );
        Dot { at: [group.score, group.observed], tone: Tone::Main, label: "", hint }
    };
    let guide = across.ends().map(|end| [end, end]).to_vec();
    let points = |share: f64| short(100.0 * share, 2);
    html! {
        (Chart { guide, dots: groups.iter().map(dot).collect(), ..Chart::new(across, up, Vec::new()) })
        p.note {
            "Each dot is a group of rows" @if groups.iter().any(|group| group.observed == 0.0) { ", on the bottom line if it held no case" }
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
    fn each_row_is_in_one_group_and_thin_groups_are_joined() {
        let bins = |bins: &[(f64, f64)]| {
            Vec::from_iter(bins.iter().map(|&(weight, cases)| CalibrationBin {
                weight,
                score: cases / weight,
                observed: cases / weight,
            }))
        };
        let all = bins(&[(1000.0, 100.0), (1000.0, 6.0), (1000.0, 5.0), (1000.0, 1.0)]);
        let found = groups(&all, &bins(&[(20.0, 19.0), (20.0, 11.0)]));
        let found = Vec::from_iter(found.iter().map(|group| (group.weight, (group.weight * group.observed).round())));
        assert_eq!(found, [(20.0, 19.0), (20.0, 11.0), (960.0, 70.0), (3000.0, 12.0)]);
    }
}
