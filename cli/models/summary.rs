//! What a job found, to be read at a glance.

use jam_model::text::{counted, printable, with_commas};
use jam_model::{Loss, MemberSummary, SiteState, SiteSummary, Summary, Validation};

use super::figures;
use crate::print::aligned;

/// The longest list that a glance takes in.
const GLANCE: usize = 12;

/// The closing summary of a job, which ends with a line break. Long lists are cut short.
pub fn render(summary: &Summary) -> String {
    paragraphs(summary, false)
}

/// The same, with every class, site, member and column.
pub fn render_in_full(summary: &Summary) -> String {
    paragraphs(summary, true)
}

fn paragraphs(summary: &Summary, in_full: bool) -> String {
    let most = if in_full { usize::MAX } else { GLANCE };
    let notices = summary.notices.iter().map(|notice| format!("Note: {}", printable(notice)));
    let decisions = summary.thresholds.as_ref();
    let paragraphs = [
        super::detector::overview(summary).unwrap_or_else(|| overview(summary, most)),
        summary.figures().map(|found| figures::table(figures::lines(found))).unwrap_or_default(),
        decisions.map(|decisions| figures::decisions(&decisions.common, summary.figures())).unwrap_or_default(),
        decisions.and_then(|decisions| figures::own_thresholds(decisions, most)).unwrap_or_default(),
        super::detector::sites(summary, most).unwrap_or_else(|| sites(summary, most)),
        members(&summary.members, in_full),
        if in_full { columns(summary) } else { String::new() },
        summary.disclosure().unwrap_or_default().into(),
        shortened(notices.collect(), most).join("\n"),
        summary
            .warning()
            .filter(|_| in_full)
            .map(|warning| format!("WARNING: the model {warning}."))
            .unwrap_or_default(),
    ];
    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn overview(summary: &Summary, most: usize) -> String {
    let class = |(index, name): (usize, &String)| {
        // A site's copy has no counts.
        let mut notes: Vec<String> = summary.class_rows.get(index).map(|&rows| with_commas(rows)).into_iter().collect();
        notes.extend((summary.positive.as_ref() == Some(name)).then(|| "positive".to_owned()));
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        format!("{}{notes}", printable(name))
    };
    let took_part = summary.sites_learned_from();
    let mut lines = vec![
        format!(
            "Model of `{}` from {} and {} at {}",
            printable(&summary.label),
            counted(summary.rows, "row"),
            counted(summary.columns.len() as u64, "column"),
            counted(took_part as u64, "site"),
        ),
        format!("Classes: {}", shortened(summary.classes.iter().enumerate().map(class).collect(), most).join(", ")),
    ];
    lines.extend(summary.split.lines());
    let is_unusual = |meta: &&str| !["stack", "none"].contains(meta);
    lines.extend(summary.meta.as_deref().filter(is_unusual).map(|meta| format!("Combiner: {}", printable(meta))));
    lines.extend(summary.validation.as_ref().map(validation));
    lines.extend(summary.detector.as_ref().map(super::detector::novelty));
    lines.extend(summary.against_serving.as_ref().map(|paired| {
        format!(
            "On {} newer than {}: log loss {:.4}, against {:.4} for the version then serving",
            counted(paired.rows, "held-out row"),
            paired.newer_than,
            paired.log_loss,
            paired.serving_log_loss,
        )
    }));
    lines.join("\n")
}

fn validation(figures: &Validation) -> String {
    let mut parts =
        vec![format!("log loss {:.4}", figures.log_loss), format!("accuracy {:.2}%", 100.0 * figures.accuracy)];
    if figures.figures.is_none() {
        parts.extend(figures.roc_auc.map(|area| format!("ROC AUC {area:.3}")));
        parts.extend(figures.average_precision.map(|precision| format!("average precision {precision:.3}")));
    }
    format!("On {}: {}", counted(figures.rows, "held-out row"), parts.join(", "))
}

fn sites(summary: &Summary, most: usize) -> String {
    let sites = &summary.sites;
    // A site that dropped out matters more than any that did not.
    let mut listed: Vec<&SiteSummary> = sites.iter().collect();
    if listed.len() > most {
        listed.sort_by_key(|site| (site.state != SiteState::Lost, std::cmp::Reverse(site.rows)));
        listed.truncate(most);
    }
    let loss = |loss: Option<Loss>| loss.map_or("-".into(), |loss| format!("{:.4}", loss.log_loss));
    let row = |site: &SiteSummary| {
        let outcome = match (site.state, change(site)) {
            (SiteState::Lost, _) => "lost".into(),
            (SiteState::LeftOut, _) => "left out".into(),
            _ if summary.lacks_cases(site) => "unclear".into(),
            (SiteState::TookPart, change) => change.map_or("-".into(), |change| format!("{:+.1}%", 100.0 * change)),
        };
        let sent = indicatif::DecimalBytes(site.bytes_sent).to_string();
        let (alone, together) = (loss(site.alone), loss(site.together));
        [
            printable(&site.name),
            with_commas(site.rows),
            alone,
            together,
            outcome,
            interval(site).filter(|_| !summary.lacks_cases(site)).unwrap_or_default(),
            sent,
        ]
    };
    let mut text = table(
        ["Site", "Rows", "Loss alone", "Together", "Change", "95% interval", "Sent"],
        listed.into_iter().map(row),
    );
    if sites.len() > most {
        let changes: Vec<f64> = sites.iter().filter(|site| !summary.lacks_cases(site)).filter_map(change).collect();
        text += &format!("\nand {} more, which `jam inspect` lists", sites.len() - most);
        if !changes.is_empty() {
            let better = changes.iter().filter(|&&change| change < 0.0).count();
            text += &format!("; {better} of the {} with both figures do better together", changes.len());
        }
    }
    if sites.iter().any(|site| summary.lacks_cases(site)) {
        text += "\nunclear: the site's held-out rows have too few of a class";
    }
    text
}

/// How much higher the site's loss is together than alone, as a share.
fn change(site: &SiteSummary) -> Option<f64> {
    Some(site.together?.log_loss / site.alone?.log_loss - 1.0).filter(|change| change.is_finite())
}

/// Of the change.
fn interval(site: &SiteSummary) -> Option<String> {
    let alone = Some(site.alone?.log_loss).filter(|&loss| loss > 0.0)?;
    let [high, low] = site.gain?.interval?.map(|gain| -100.0 * gain / alone);
    Some(format!("{low:+.1}% to {high:+.1}%"))
}

fn members(members: &[MemberSummary], in_full: bool) -> String {
    let mut listed: Vec<&MemberSummary> = members.iter().collect();
    listed.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
    let weighted = members.iter().filter(|member| member.weight != 0.0).count();
    if !in_full {
        listed.truncate(weighted.min(GLANCE));
    }
    let row = |member: &&MemberSummary| {
        let weight = if member.weight == 0.0 { "pruned".into() } else { format!("{:.3}", member.weight) };
        [printable(&member.name), weight, member.log_loss.map_or("-".into(), |loss| format!("{loss:.4}"))]
    };
    let text = table(["Member", "Weight", "Loss by itself"], listed.iter().map(row));
    let pruned = members.len() - weighted;
    match (members.len() - listed.len(), listed.is_empty()) {
        (0, _) => text,
        (_, true) => "No member beat the classes' overall shares, so every row gets the same score.".into(),
        (hidden, _) if hidden == pruned => format!("{text}\nand {pruned} pruned"),
        (hidden, _) => format!("{text}\nand {} lighter, and {pruned} pruned", hidden - pruned),
    }
}

fn columns(summary: &Summary) -> String {
    let columns = summary.columns.iter();
    table(["Column", "Type"], columns.map(|column| [printable(&column.name), column.column_type.to_string()]))
}

fn shortened(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let hidden = items.len() - most;
        items.truncate(most);
        items.push(format!("and {hidden} more"));
    }
    items
}

/// Names on the left and figures on the right, or nothing if there are no rows.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    aligned(&header, 1..N, rows.map(Vec::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crowded() -> Summary {
        let loss = |log_loss| Some(Loss { log_loss, interval: [0.0, 1.0] });
        let site = |index: u64| SiteSummary {
            name: format!("shop-{index}"),
            rows: 1000 + index,
            state: if index == 0 { SiteState::Lost } else { SiteState::TookPart },
            bytes_sent: 5_210_044,
            alone: loss(0.4).filter(|_| index > 0),
            together: loss(0.3),
            ..SiteSummary::default()
        };
        let member = |index: u32| MemberSummary {
            name: format!("member-{index}"),
            learner: "tree".into(),
            site: None,
            weight: f64::from(index.saturating_sub(24)) / 100.0,
            log_loss: Some(0.5),
        };
        Summary {
            label: "fraud\x1b[2J".into(),
            classes: vec!["no".into(), "y\res".into()],
            class_rows: vec![9000, 100],
            sites: (0..64).map(site).collect(),
            members: (0..40).map(member).collect(),
            notices: vec!["column `\x07` stays home".into()],
            ..Summary::default()
        }
    }

    #[test]
    fn many_sites_and_members_fit_one_screen() {
        let text = render(&crowded());
        assert!(text.lines().count() <= 36 && text.lines().all(|line| line.len() <= 100), "{text}");
        for expected in
            ["lost", "shop-63", "-25.0%", "52 more", "63 of the 63", "member-39", "3 lighter, and 25 pruned"]
        {
            assert!(text.contains(expected), "no `{expected}` in {text}");
        }
    }

    #[test]
    fn the_full_summary_lists_everything_and_holds_no_control_characters() {
        let text = render_in_full(&crowded());
        assert_eq!((text.matches("shop-").count(), text.matches("member-").count()), (64, 40));
        assert!(!text.contains(|character: char| character.is_control() && character != '\n'));
    }
}
