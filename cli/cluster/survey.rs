//! What the dry runs print.

use jam_agent::{Preview, Terms};
use jam_federate::Share;
use jam_federate::protocol::ColumnDescription;
use jam_model::text::{counted, listed, printable, with_commas};
use jam_model::{SiteState, SiteSummary, Summary};

use crate::print::text_table;

const CATEGORIES_SHOWN: usize = 8;

fn joined(paragraphs: impl IntoIterator<Item = Option<String>>) -> String {
    paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + "\n"
}

fn notes(notices: &[String]) -> Option<String> {
    notices.iter().map(|notice| format!("Note: {}", printable(notice))).reduce(|all, note| all + "\n" + &note)
}

/// For `jam train --dry-run`.
pub fn render(summary: &Summary) -> String {
    let site = |site: &SiteSummary| {
        let state = match site.state {
            SiteState::TookPart => "would take part",
            SiteState::LeftOut => "would be left out",
            SiteState::Lost => "lost",
        };
        [site.name.clone(), with_commas(site.rows), state.into()]
    };
    let column = |column: &jam_model::ColumnSummary| [column.name.clone(), column.column_type.to_string()];
    let (label, classes) = (printable(&summary.label), printable(&summary.classes.join(", ")));
    joined([
        Some(format!("A job would predict `{label}` from {}.\nClasses: {classes}", counted(summary.rows, "row"))),
        summary.split.lines().into_iter().reduce(|all, line| all + "\n" + &line),
        text_table(["Site", "Rows", ""], summary.sites.iter().map(site)),
        text_table(["Column", "Type"], summary.columns.iter().map(column)),
        summary.disclosure().map(String::from),
        notes(&summary.notices),
        Some("This was a dry run: nothing was trained.".into()),
    ])
}

/// For `jam agent --dry-run`.
pub fn render_offer(terms: &Terms, Preview { description, withheld }: &Preview) -> String {
    let share = match terms.policy.share {
        Share::All => "its own models, and sums for the bins, the joint models and the stack",
        Share::Sums => "sums for the bins, the joint models and the stack, but no models of its own",
        Share::Models => "its own models, and sums for the bins and the stack, but none for joint models",
    };
    let label = terms.label.as_ref().map_or("any column on offer".into(), |label| {
        format!("only `{label}`, with the classes {}", description.classes.join(", "))
    });
    let mut lines = vec![
        format!("This site has {} to offer.", counted(description.rows, "row")),
        terms.disclosure().into(),
        format!("It sends {share} (--share {}).", terms.policy.share.name()),
        match &terms.policy.group {
            Some(group) => format!(
                "No model's part or category name describes fewer than {} of `{group}` (--cohort, --group).",
                counted(terms.policy.cohort.into(), "value")
            ),
            None => format!(
                "No model's part or category name describes fewer than {} (--cohort); --group counts people instead.",
                counted(terms.policy.cohort.into(), "row")
            ),
        },
        match terms.min_peers {
            0 => "Sums leave even if no other site masks with it (--min-peers 0).".into(),
            peers => format!(
                "Sums leave only when masked with at least {} (--min-peers).",
                counted(peers.into(), "other site")
            ),
        },
        format!("The label may be {label} (--label)."),
    ];
    lines.extend(terms.renames.iter().map(|rename| format!("It renames {rename}.")));
    let offered = |column: &ColumnDescription| {
        let names = listed(column.categories.iter().cloned(), CATEGORIES_SHOWN);
        [column.name.clone(), column.column_type.map_or("its name only".into(), |kind| kind.to_string()), names]
    };
    let withheld = withheld.iter().map(|name| [name.clone(), "not at all".into(), String::new()]);
    joined([
        Some(lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")),
        text_table(
            ["Column", "Offered as", "Category names that leave"],
            description.columns.iter().map(offered).chain(withheld),
        ),
        notes(&description.notices),
        Some("This was a dry run: nothing was sent or saved.".into()),
    ])
}
