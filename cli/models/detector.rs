//! A detector in words.

use jam_model::detect::DetectorSummary;
use jam_model::text::{counted, printable, with_commas};
use jam_model::{SiteState, SiteSummary, Summary};

/// The opening lines of an outlier detector's summary, or `None` for a classifier.
pub fn overview(summary: &Summary) -> Option<String> {
    let detector = summary.detector.as_ref().filter(|_| summary.classes.is_empty())?;
    let sites = summary.participants().count() as u64;
    Some(format!(
        "Outlier detector from {} and {}{}\nMethod: {}\nIt flags scores above {:.4}, as {} of rows like those have",
        counted(summary.rows, "row"),
        counted(summary.columns.len() as u64, "column"),
        if sites == 0 { String::new() } else { format!(" at {}", counted(sites, "site")) },
        method(detector),
        detector.threshold,
        percentage(detector.rate),
    ))
}

/// A detector's sites, which have no losses to show, or `None` for a classifier.
pub fn sites(summary: &Summary, most: usize) -> Option<String> {
    let row = |site: &SiteSummary| {
        let rows = match site.state {
            SiteState::TookPart => with_commas(site.rows),
            SiteState::Lost => "lost".into(),
            SiteState::LeftOut => "left out".into(),
        };
        [printable(&site.name), rows, indicatif::DecimalBytes(site.bytes_sent).to_string()]
    };
    let listed = super::summary::table(["Site", "Rows", "Sent"], summary.sites.iter().take(most).map(row));
    let hidden = summary.sites.len().saturating_sub(most);
    let more = if hidden == 0 { String::new() } else { format!("\nand {hidden} more, which `jam inspect` lists") };
    summary.classes.is_empty().then(|| listed + &more)
}

/// The line about a classifier's novelty.
pub fn novelty(detector: &DetectorSummary) -> String {
    let (method, rate) = (method(detector), percentage(detector.rate));
    format!("Novelty: {method}; above {:.3} a row is novel, as {rate} of held-out rows are", detector.threshold)
}

/// A sentence that follows another, on what a saved detector gives away.
pub fn contents(detector: &DetectorSummary) -> String {
    match detector.cohort {
        1 => " It holds values of single rows, so guard it as you do the data.".into(),
        cohort => format!(" It and these scores rest on means of {cohort} rows or more, so it holds no row."),
    }
}

fn method(DetectorSummary { method, members, reference_points, cohort, .. }: &DetectorSummary) -> String {
    let members = if *members > 1 { format!(", of {}", counted(*members, "member")) } else { String::new() };
    let points = match (*reference_points, *cohort) {
        (0, _) => String::new(),
        (points, 1) => format!(", holding {}", counted(points, "reference row")),
        (points, cohort) => format!(", holding {}, each a mean of {cohort} rows or more", counted(points, "point")),
    };
    format!("{}{members}{points}", printable(method))
}

fn percentage(share: f64) -> String {
    format!("{}%", (100.0 * share) as f32)
}
