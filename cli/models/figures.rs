//! Figures and thresholds as text, for `train`, `inspect`, `evaluate` and `thresholds`.

use jam_learn::metrics::{Difference, Measured};
use jam_model::text::{printable, with_commas};
use jam_model::{Count, Decisions, Estimate, Figures, Thresholds};

use crate::print::aligned;

/// A recall at a rate that allows fewer false positives than this is mostly chance.
const FEWEST_FALSE_POSITIVES: f64 = 10.0;

/// A figure's name, value, interval and a remark.
pub type Line = [String; 4];

fn share(value: f64) -> String {
    format!("{value:.4}")
}

/// Money, or a weight of rows.
fn quantity(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match value.abs() {
        size if size < 100.0 && (size - size.round()).abs() > 1e-3 => format!("{value:.2}"),
        size => format!("{sign}{}", with_commas(size.round() as u64)),
    }
}

fn interval(estimate: Estimate, show: fn(f64) -> String) -> String {
    estimate.interval.map(|[low, high]| format!("{} to {}", show(low), show(high))).unwrap_or_default()
}

pub fn shown(figure: Option<f64>) -> String {
    figure.map_or("-".into(), share)
}

pub fn plain(name: &str, figure: Option<f64>, remark: &str) -> Line {
    [name.into(), shown(figure), String::new(), remark.into()]
}

pub fn line(name: &str, estimate: Estimate, remark: &str) -> Line {
    [name.into(), share(estimate.value), interval(estimate, share), remark.into()]
}

/// Those of the positive class.
pub fn lines(figures: &Figures) -> Vec<Line> {
    let by_chance = format!("{} by chance", share(figures.positives / (figures.positives + figures.negatives)));
    let mut lines =
        vec![line("average precision", figures.average_precision, &by_chance), line("ROC AUC", figures.roc_auc, "")];
    for at in &figures.recall_at {
        let is_rough = at.false_positive_rate * figures.negatives < FEWEST_FALSE_POSITIVES;
        let name = format!("recall at {}% false positives", 100.0 * at.false_positive_rate);
        lines.push(line(&name, at.recall, if is_rough { "rough: few rows" } else { "" }));
    }
    let (rows, cards) = (figures.precision_at_k, figures.card_precision_at_k);
    lines.push(line(&format!("precision in the top {}", rows.k), rows.precision, ""));
    lines.extend(cards.map(|cards| line(&format!("card precision, top {} a day", cards.k), cards.precision, "")));
    let in_top = format!("{} in the top 1%", share(figures.top_calibration.error));
    lines.push(plain("calibration error", Some(figures.calibration.error), &in_top));
    if let Some((money, saved)) = figures.money.as_ref().and_then(|money| Some((money, money.saved?))) {
        let remark = format!("of {}, at {} a review", quantity(money.at_stake), money.cost.review_cost);
        lines.push(["money saved".into(), quantity(saved.value), interval(saved, quantity), remark]);
        lines.extend(Some(money.rows_without_amount).filter(|&rows| rows > 0).map(|rows| {
            ["rows without an amount".into(), with_commas(rows), String::new(), "not in the money".into()]
        }));
    }
    lines
}

pub fn table(lines: Vec<Line>) -> String {
    aligned(&["Figure", "Value", "95% interval", ""], 1..3, lines.into_iter().map(Vec::from))
}

/// With how many rows get each decision, if `figures` say.
pub fn decisions(thresholds: &Thresholds, figures: Option<&Figures>) -> String {
    let [review, block] = thresholds.describe().map(|when| printable(&when));
    let rows = [("block", block), ("review", review), ("allow", "otherwise".into())];
    let Some((outcome, figures)) = figures.and_then(|figures| Some((figures.outcome?, figures))) else {
        return aligned(&["Decision", "When"], 0..0, rows.into_iter().map(|(name, when)| vec![name.into(), when]));
    };
    let counted = |weight: f64, all: f64| format!("{} ({:.2}%)", quantity(weight), 100.0 * weight / all);
    let row = |((name, when), count): ((&str, String), Count)| {
        vec![
            name.into(),
            counted(count.positives, figures.positives),
            counted(count.negatives, figures.negatives),
            when,
        ]
    };
    let rows = rows.into_iter().zip([outcome.block, outcome.review, outcome.allow]).map(row);
    aligned(&["Decision", "Positive rows", "Other rows", "When"], 1..3, rows)
}

/// The first `most` of the sites that have their own.
pub fn own_thresholds(decisions: &Decisions, most: usize) -> Option<String> {
    let row = |(site, own): (&String, &Thresholds)| {
        [site.clone()].into_iter().chain(own.describe()).map(|cell| printable(&cell)).collect()
    };
    let table = || aligned(&["Own thresholds", "Review", "Block"], 0..0, decisions.sites.iter().take(most).map(row));
    (!decisions.sites.is_empty()).then(table)
}

/// Two models on the same rows. The difference is the first's figure less the second's.
pub fn comparison(names: [String; 2], both: [&Measured; 2], difference: &Difference) -> String {
    type Read = fn(&Measured) -> Option<Estimate>;
    let names = names.map(|name| printable(&name));
    let row = |name: &str, read: Read, difference: Option<Estimate>, show: fn(f64) -> String, more_is_better: bool| {
        let difference = difference?;
        let verdict = match difference.interval {
            Some([low, high]) if low > 0.0 || high < 0.0 => {
                format!("{} is better", names[usize::from((low > 0.0) != more_is_better)])
            }
            Some(_) => "no clear difference".into(),
            None => String::new(),
        };
        let [own, other] = [read(both[0])?, read(both[1])?].map(|estimate| show(estimate.value));
        Some(vec![name.into(), own, other, show(difference.value), interval(difference, show), verdict])
    };
    let Difference { log_loss, average_precision, roc_auc, saved } = *difference;
    let rows = [
        row("log loss", |own| Some(own.log_loss), Some(log_loss), share, false),
        row("average precision", |own| Some(own.figures.as_ref()?.average_precision), average_precision, share, true),
        row("ROC AUC", |own| Some(own.figures.as_ref()?.roc_auc), roc_auc, share, true),
        row("money saved", |own| own.figures.as_ref()?.money.as_ref()?.saved, saved, quantity, true),
    ];
    aligned(
        &["On the same rows", &names[0], &names[1], "Difference", "95% interval", ""],
        1..5,
        rows.into_iter().flatten(),
    )
}
