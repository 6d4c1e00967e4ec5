//! A ranking as running totals, in full or in few enough points to keep in a model.

use jam_model::CurvePoint;

use super::Group;
use super::ranking::{is_within, total};

/// In each power of ten. A rule that names a round false-positive rate finds a point of its own.
const RATES: [f64; 18] = [1.0, 1.1, 1.2, 1.3, 1.5, 1.7, 2.0, 2.2, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0];
const RECALL_STEPS: f64 = 50.0;

fn point(passed: &Group) -> CurvePoint {
    let Group { score: threshold, positives, negatives, amount, saved, .. } = *passed;
    CurvePoint { threshold, positives, negatives, amount, saved }
}

pub(super) fn in_full(groups: &[Group]) -> Vec<CurvePoint> {
    let mut passed = Group::default();
    let next = |group| {
        passed += group;
        point(&passed)
    };
    groups.iter().map(next).collect()
}

/// The last threshold within each of a ladder of false-positive rates, and the first to reach each step of recall.
/// At least `least_rows` rows lie between two points.
pub(super) fn compact(groups: &[Group], least_rows: u32) -> Vec<CurvePoint> {
    let all = total(groups);
    let rates = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1].into_iter().flat_map(|power| RATES.map(|rate| rate * power));
    let mut rates = rates.peekable();
    let (mut points, mut passed, mut kept) = (Vec::new(), Group::default(), Group::default());
    for (index, group) in groups.iter().enumerate() {
        passed += group;
        let Some(next) = groups.get(index + 1) else {
            points.push(point(&passed));
            break;
        };
        let step = |group: &Group| (RECALL_STEPS * group.positives / all.positives).floor();
        let mut is_marked = step(&passed) > step(&kept);
        while rates.next_if(|&rate| !is_within(passed.negatives + next.negatives, rate, all.negatives)).is_some() {
            is_marked = true;
        }
        if is_marked && (passed.rows - kept.rows).min(all.rows - passed.rows) >= least_rows {
            points.push(point(&passed));
            kept = passed;
        }
    }
    if least_rows > 1 && all.amount > 0.0 {
        let lightest =
            groups.iter().map(|group| group.positives).filter(|&weight| weight > 0.0).fold(f64::MAX, f64::min);
        even_out_money(&mut points, f64::from(least_rows) * lightest);
    }
    points
}

/// A step with one positive would show that row's amount. So money is exact only at points that are `least` positives
/// apart, and spread evenly between them.
fn even_out_money(points: &mut [CurvePoint], least: f64) {
    let all = points.last().map_or(0.0, |all| all.positives);
    let (mut from, mut rest) = (CurvePoint::default(), points);
    while !rest.is_empty() {
        let is_far = |point: &CurvePoint| (point.positives - from.positives).min(all - point.positives) >= least;
        let (run, later) = rest.split_at_mut(rest.iter().position(is_far).map_or(rest.len(), |last| last + 1));
        let (to, between) = run.split_last_mut().expect("a run has a point");
        let spent = |point: &CurvePoint| point.amount - point.saved;
        for point in between {
            let progress = |of: fn(&CurvePoint) -> f64| (of(point) - of(&from)) / (of(to) - of(&from));
            let amount = from.amount + (to.amount - from.amount) * progress(|point| point.positives);
            let spent = spent(&from) + (spent(to) - spent(&from)) * progress(CurvePoint::weight);
            (point.amount, point.saved) = (amount, amount - spent);
        }
        (from, rest) = (*to, later);
    }
}
