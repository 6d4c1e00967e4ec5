//! `jam compare`: a leaderboard of learners and combiners.

use jam_federate::{Entry, EntryKind, Leaderboard, Meta};
use jam_model::text::{counted, printable};
use jam_model::{SiteState, Summary};

use super::train::Train;
use crate::models::summary::table;
use crate::print::{print_json, print_text};

#[derive(clap::Args)]
#[command(
    mut_arg("out", |out| out.hide(true)),
    mut_arg("name", |name| name.hide(true)),
    mut_arg("novelty", |novelty| novelty.hide(true)),
    mut_arg("json", |json| json.help("Print the leaderboard as JSON")),
    mut_arg("meta", |meta| meta.help("The combiner to mark, as the one in use; all are compared")),
    after_help = "Examples:\n  jam compare north.csv south.csv --label fraud\n  \
                  jam compare payments.csv --label fraud --learners c45,bagging:c45,adaboost-m1:c45,booster"
)]
pub struct Compare {
    #[command(flatten)]
    train: Train,
}

impl Compare {
    pub fn run(self) -> anyhow::Result<()> {
        self.train.compare()
    }
}

#[derive(serde::Serialize)]
struct Document<'a> {
    label: &'a str,
    classes: &'a [String],
    positive: &'a Option<String>,
    rows: u64,
    sites: Vec<&'a str>,
    leaderboard: &'a [Entry],
    notices: Vec<String>,
}

pub fn print(board: &Leaderboard, chosen: Meta, as_json: bool) -> anyhow::Result<()> {
    let Summary { label, classes, positive, rows, notices, .. } = &board.job;
    let took_part = board.job.participants();
    let sites: Vec<&str> = took_part.map(|site| site.name.as_str()).collect();
    let lost = board.job.sites.iter().filter(|site| site.state == SiteState::Lost);
    let notices: Vec<String> = lost.map(|site| format!("{} was lost", site.name)).chain(notices.clone()).collect();
    if as_json {
        return print_json(&Document {
            label,
            classes,
            positive,
            rows: *rows,
            sites,
            leaderboard: &board.entries,
            notices,
        });
    }
    let held_out = board.entries.first().map_or(0, |entry| entry.validation.rows);
    let title = format!(
        "Models of `{}` from {} at {}, best first, on {}",
        printable(label),
        counted(*rows, "row"),
        counted(sites.len() as u64, "site"),
        counted(held_out, "held-out row"),
    );
    let notices: String = notices.iter().map(|notice| format!("Note: {}\n", printable(notice))).collect();
    print_text(&format!(
        "{title}\n\n{}\n\n{}{notices}",
        ranking(&board.entries, chosen),
        legend(&board.entries, chosen)
    ))
}

fn ranking(entries: &[Entry], chosen: Meta) -> String {
    let figure = |figure: Option<f64>| figure.map_or("-".into(), |figure| format!("{figure:.3}"));
    let row = |Entry { name, kind, members, validation, fit_seconds, score_microseconds, disagreement, .. }: &Entry| {
        let mark = if name == chosen.name() { " *" } else { "" };
        [
            format!("{} {}{mark}", flag(*kind), printable(name)),
            members.to_string(),
            format!("{:.4}", validation.log_loss),
            format!("{:.2}%", 100.0 * validation.accuracy),
            figure(validation.roc_auc),
            figure(validation.average_precision),
            format!("{fit_seconds:.3} s"),
            format!("{score_microseconds:.3} µs"),
            disagreement.map_or("-".into(), |share| format!("{:.2}%", 100.0 * share)),
        ]
    };
    let header = ["", "Members", "Log loss", "Accuracy", "ROC AUC", "Avg prec", "Fit", "Score", "Disagrees"];
    table(header, entries.iter().map(row))
}

fn flag(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::Learner => "--learners",
        EntryKind::Combiner => "--meta",
    }
}

fn legend(entries: &[Entry], chosen: Meta) -> String {
    let mut lines = vec![
        "Fit covers all folds, and for a combiner all the learners too. Score is for each row of a batch.",
        "Disagrees is the mean share of rows on which it and another learner predict different classes.",
    ];
    if entries.iter().any(|entry| entry.kind == EntryKind::Learner && entry.members > 1) {
        lines.push("A learner that is fitted at each site stands for the mean of its members.");
    }
    if entries.iter().any(|entry| entry.name == chosen.name()) {
        lines.push("* is what `jam train` makes with these flags.");
    }
    lines.join("\n") + "\n"
}
