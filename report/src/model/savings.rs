//! Money saved, against the threshold.

use jam_model::{CurvePoint, Estimate, Money};
use maud::{Markup, html};

use crate::chart::{Axis, Chart, Dot};
use crate::parts::Tone;
use crate::words::{compact, percent, score, short, term, whole};

pub fn part(money: &Money, curve: &[CurvePoint]) -> Markup {
    let best = curve.iter().max_by(|a, b| a.saved.total_cmp(&b.saved)).filter(|best| best.saved > 0.0);
    html! {
        h3 { "Savings against the threshold" }
        p {
            "The cases are worth " (whole(money.at_stake)) " in " (term(&money.cost.amount)) ", and each alert costs "
            (short(money.cost.review_cost, 6)) ". "
            @if let Some(Estimate { value, interval }) = money.saved {
                "After that cost, the model's decisions " strong { @if value < 0.0 { "lose " } @else { "save " } (whole(value.abs())) }
                @if value > 0.0 && money.at_stake > 0.0 { ", which is " (percent(value / money.at_stake)) " of it" }
                @if let Some([low, high]) = interval { " (95% interval of the saving: " (whole(low)) " to " (whole(high)) ")" }
                ". "
            }
            @if let Some(best) = best {
                "With hindsight, the best single threshold, a score of " (score(best.threshold.into())) ", would have saved " (whole(best.saved)) "."
            } @else {
                "No single threshold would pay for its alerts."
            }
        }
        (chart(money, curve, best))
        @if money.saved.is_some() { p.note { "The dashed line is what the model's own decisions save." } }
    }
}

fn chart(money: &Money, curve: &[CurvePoint], best: Option<&CurvePoint>) -> Chart {
    let decided = money.saved.map(|saved| saved.value);
    // Alerting on every row can lose many times what is at stake, which would flatten the part that matters.
    let floor = -money.at_stake.abs().max(money.cost.review_cost) / 4.0;
    let savings = curve.iter().map(|point| point.saved.max(floor)).chain(decided).chain([0.0]);
    let up = Axis::linear("Money saved", savings, compact);
    let shown = &curve[..curve.iter().rposition(|point| point.saved >= up.ends()[0]).map_or(0, |last| last + 1)];
    let across = Axis::chances(
        "Threshold: the score from which rows are alerted",
        shown.iter().map(|point| point.threshold.into()),
    );
    let place = |point: &CurvePoint| [point.threshold.into(), point.saved];
    let line = shown.iter().map(place).filter(|point| point[0] >= across.ends()[0]).collect();
    let dot =
        |best| Dot { at: place(best), tone: Tone::Main, label: "best", hint: format!("saves {}", whole(best.saved)) };
    Chart {
        guide: decided.into_iter().flat_map(|saved| across.ends().map(|end| [end, saved])).collect(),
        dots: best.into_iter().map(dot).collect(),
        ..Chart::new(across, up, line)
    }
}
