//! Whether a new version may replace the serving one without anyone's say.

use std::collections::{BTreeSet, HashMap};

use jam_model::text::listed;
use jam_model::{Model, Paired, Summary};
use jam_table::name_key;

use super::moved::moved_column;

/// A loss that is higher by less than this share is never held against a version.
const TOLERANCE: f64 = 0.02;

/// Why `candidate` should not replace `serving`, which is version `version`.
pub fn objection(candidate: &Model, serving: &Model, version: u32) -> Option<String> {
    let other = format!("version {version}");
    lost_output(candidate, serving, &other)
        .or_else(|| changed_output(&candidate.summary, &serving.summary, &other))
        .or_else(|| new_inputs(candidate, serving, &other))
        .or_else(|| moved_column(candidate, serving, &other))
        .or_else(|| match &candidate.summary.against_serving {
            // Another version may have been promoted while the job ran.
            Some(paired) if paired.serving_fingerprint == serving.fingerprint() => {
                let is_fair = !paired.serving_saw_later_rows;
                let is_confirmed = is_fair || worse_loss(&candidate.summary, &serving.summary, &other).is_some();
                worse_on_same_rows(paired, &other).filter(|_| is_confirmed)
            }
            _ => worse_loss(&candidate.summary, &serving.summary, &other),
        })
}

fn worse_on_same_rows(paired: &Paired, other: &str) -> Option<String> {
    let Paired { newer_than, rows, log_loss, serving_log_loss, standard_error, .. } = paired;
    let margin = (TOLERANCE * serving_log_loss).max(2.0 * standard_error);
    (log_loss - serving_log_loss > margin).then(|| {
        format!(
            "it is clearly worse on the same {rows} held-out rows, newer than {newer_than}: its log loss is {log_loss:.4}, against {serving_log_loss:.4} for {other}"
        )
    })
}

fn lost_output(candidate: &Model, serving: &Model, other: &str) -> Option<String> {
    let kind = |model: &Model| if model.is_detector() { "an outlier detector" } else { "a classifier" };
    if kind(candidate) != kind(serving) {
        return Some(format!("it is {}, and {other} is {}", kind(candidate), kind(serving)));
    }
    let is_lost = serving.detector.is_some() && candidate.detector.is_none();
    is_lost.then(|| format!("it gives no `novelty`, which callers of {other} may read; train it with --novelty"))
}

/// Callers compare `score` with thresholds and look classes up by name, so neither may change under them.
fn changed_output(candidate: &Summary, serving: &Summary, other: &str) -> Option<String> {
    let classes = |summary: &Summary| summary.classes.iter().cloned().collect::<BTreeSet<_>>();
    if name_key(&candidate.label) != name_key(&serving.label) {
        Some(format!("it predicts `{}`, and {other} predicts `{}`", candidate.label, serving.label))
    } else if classes(candidate) != classes(serving) {
        let (new, old) = (list(candidate.classes.iter()), list(serving.classes.iter()));
        Some(format!("its classes are {new}, and those of {other} are {old}"))
    } else if candidate.classes != serving.classes {
        Some(format!("its probabilities come in another order than those of {other}"))
    } else if candidate.positive != serving.positive {
        Some(format!("its `score` is about another class than that of {other}"))
    } else {
        None
    }
}

fn new_inputs(candidate: &Model, serving: &Model, other: &str) -> Option<String> {
    let sent: HashMap<_, _> =
        serving.encoding.inputs.iter().map(|old| (name_key(&old.name), old.column_type)).collect();
    let inputs = || candidate.encoding.inputs.iter().map(|input| (input, sent.get(&name_key(&input.name))));
    let unknown: Vec<_> = inputs().filter(|(_, old)| old.is_none()).map(|(input, _)| &input.name).collect();
    if !unknown.is_empty() {
        return Some(format!("it needs {}, which callers of {other} may not send", list(unknown.into_iter())));
    }
    if let Some((input, Some(old))) = inputs().find(|(input, old)| *old != Some(&input.column_type)) {
        return Some(format!("it reads `{}` as a {}, and {other} as a {old}", input.name, input.column_type));
    }
    // One tensor of all columns is matched by position, so a shuffle would be scored wrongly in silence.
    let keys = |model: &Model| model.encoding.inputs.iter().map(|input| name_key(&input.name)).collect::<Vec<_>>();
    let takes_matrix = sent.values().all(|column_type| *column_type == jam_table::ColumnType::Number);
    (takes_matrix && sent.len() == candidate.encoding.inputs.len() && keys(candidate) != keys(serving)).then(|| {
        format!("its columns are in another order than in {other}, which matters to callers that send one tensor")
    })
}

/// Each version was validated on its own job's rows. Dividing by the loss of always guessing the class shares keeps
/// a month with more fraud from counting against a model.
fn worse_loss(candidate: &Summary, serving: &Summary, other: &str) -> Option<String> {
    let old = RelativeLoss::of(serving)?;
    let Some(new) = RelativeLoss::of(candidate) else {
        return Some(format!("no rows were held out, so it cannot be compared with {other}"));
    };
    let margin = (TOLERANCE * old.share).max(new.reach.hypot(old.reach));
    (new.share > old.share + margin).then(|| {
        format!(
            "it is clearly worse, each on its own held-out rows: its log loss is {:.4} ({:.0}% of a blind guess's), against {:.4} ({:.0}%) for {other}",
            new.log_loss,
            100.0 * new.share,
            old.log_loss,
            100.0 * old.share,
        )
    })
}

struct RelativeLoss {
    log_loss: f64,
    share: f64,
    /// Half the width of the 95% interval of `share`, or 0 if no site had the rows for one.
    reach: f64,
}

impl RelativeLoss {
    fn of(summary: &Summary) -> Option<Self> {
        let summed = summary.validation.as_ref()?.log_loss;
        let blind_loss = summary.blind_loss()?;
        let sites = summary.sites.iter().filter_map(|site| Some((site.rows as f64, site.together?)));
        let (rows, squares) = sites.clone().fold((0.0, 0.0), |(all_rows, squares), (rows, loss)| {
            (all_rows + rows, squares + (rows * (loss.interval[1] - loss.log_loss)).powi(2))
        });
        let reach = if rows > 0.0 { f64::sqrt(squares) / rows } else { 0.0 };
        // A guarded total of losses has a dozen times the noise of the sites' own figures.
        let are_surer = summary.is_guarded() && summary.participants().all(|site| site.together.is_some());
        let log_loss =
            if are_surer { sites.map(|(own, loss)| own * loss.log_loss).sum::<f64>() / rows } else { summed };
        Some(Self { log_loss, share: log_loss / blind_loss, reach: reach / blind_loss })
    }
}

fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    listed(names.map(|name| format!("`{name}`")), 8)
}

#[cfg(test)]
mod tests {
    use jam_model::{LastDay, Loss, SiteSummary, Stack, Validation};
    use jam_table::ColumnType;
    use jam_table::bins::{Encoding, Input};

    use super::*;

    /// Four equal sites, so the interval of the whole is half as wide as each of theirs.
    fn model(frauds: u64, log_loss: f64, reach_at_each_site: f64) -> Model {
        let together =
            Some(Loss { log_loss, interval: [log_loss - reach_at_each_site, log_loss + reach_at_each_site] });
        let site = SiteSummary { name: "a".into(), rows: 2500, together, ..SiteSummary::default() };
        let validation = Validation { rows: 10_000, folds: 5, log_loss, accuracy: 0.9, ..Validation::default() };
        let summary = Summary {
            label: "fraud".into(),
            classes: vec!["no".into(), "yes".into()],
            positive: Some("yes".into()),
            class_rows: vec![10_000 - frauds, frauds],
            validation: Some(validation),
            sites: vec![site; 4],
            ..Summary::default()
        };
        let inputs = ["amount", "age"].map(|name| Input { name: name.into(), column_type: ColumnType::Number }).into();
        Model {
            summary,
            encoding: Encoding { inputs, features: Vec::new() },
            stack: Stack { bias: Vec::new(), members: Vec::new() },
            detector: None,
        }
    }

    #[test]
    fn only_a_loss_that_neither_chance_nor_the_class_mix_explains_is_worse() {
        let is_held = |candidate, serving| objection(&candidate, &serving, 1).is_some();
        // The difference has an interval of ±0.01 × √2 / 2.
        assert!(!is_held(model(200, 0.0570, 0.01), model(200, 0.05, 0.01)));
        assert!(is_held(model(200, 0.0572, 0.01), model(200, 0.05, 0.01)));
        assert!(!is_held(model(200, 0.0509, 0.0), model(200, 0.05, 0.0)));
        // Blind guesses lose 0.098 at 2% fraud, 0.168 at 4%, and 0.0144 at 0.2%.
        assert!(!is_held(model(400, 0.08, 0.0), model(200, 0.05, 0.0)));
        assert!(is_held(model(20, 0.014, 0.0), model(200, 0.05, 0.0)));
    }

    #[test]
    fn the_same_rows_decide_if_they_were_scored_by_the_version_that_serves() {
        let serving = model(200, 0.05, 0.0);
        let said = |serving_fingerprint: String, log_loss, standard_error| {
            let mut candidate = model(200, 0.09, 0.0);
            let newer_than = LastDay { column: "when".into(), days_since_1970: 11_574 };
            candidate.summary.against_serving = Some(Paired {
                serving_fingerprint,
                newer_than,
                rows: 900,
                serving_saw_later_rows: false,
                log_loss,
                serving_log_loss: 0.1,
                standard_error,
            });
            objection(&candidate, &serving, 1).unwrap_or_default()
        };
        assert_eq!(said(serving.fingerprint(), 0.119, 0.01), "");
        assert_eq!(said(serving.fingerprint(), 0.101, 0.0), "");
        assert!(said(serving.fingerprint(), 0.121, 0.01).contains("same 900 held-out rows, newer than 2001-09-09"));
        assert!(said("another".into(), 0.1, 0.01).contains("its own held-out rows"));
    }

    #[test]
    fn a_change_that_callers_would_notice_is_named() {
        let serving = model(200, 0.05, 0.0);
        let said = |change: fn(&mut Model)| {
            let mut candidate = serving.clone();
            change(&mut candidate);
            objection(&candidate, &serving, 1).unwrap_or_default()
        };
        assert_eq!(said(|model| model.encoding.inputs.truncate(1)), "");
        assert_eq!(said(|model| model.encoding.inputs[0].name = "AMOUNT".into()), "");
        assert!(said(|model| model.encoding.inputs[1].name = "city".into()).contains("needs `city`"));
        assert!(
            said(|model| model.encoding.inputs[1].column_type = ColumnType::Category).contains("`age` as a category")
        );
        assert!(said(|model| model.encoding.inputs.reverse()).contains("another order"));
        assert!(said(|model| model.summary.positive = Some("no".into())).contains("another class"));
        assert!(said(|model| model.summary.classes.push("maybe".into())).contains("`maybe`"));
        assert!(said(|model| model.summary.label = "churn".into()).contains("`churn`"));
        assert!(said(|model| model.summary.validation = None).contains("held out"));
    }
}
