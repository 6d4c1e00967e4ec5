//! Models: their versions, their traffic and their drift.

use jam_model::Decision;
use jam_model::text::{counted, with_commas};
use maud::{Markup, html};

use crate::chart::{Axis, Chart};
use crate::drift;
use crate::parts::{Tone, badge, decision_badge, folded_table, table, tile};
use crate::words::{NOTHING, compact, listed, message, moment, name, number, or_nothing, percent};

const VERSIONS_SHOWN: usize = 10;
const ODD_COLUMNS_SHOWN: usize = 8;

pub struct ServedModel {
    pub name: String,
    /// Oldest first.
    pub versions: Vec<Version>,
    pub traffic: Traffic,
}

pub struct Version {
    pub number: u32,
    pub is_serving: bool,
    /// Seconds since 1970.
    pub created: u64,
    pub sites: Vec<String>,
    pub rows: u64,
    pub log_loss: Option<f64>,
    /// Why it was not promoted when it was trained.
    pub held_back: Option<String>,
}

/// Since the serving version began to serve, or the coordinator started.
#[derive(Default)]
pub struct Traffic {
    pub calls: u64,
    pub refused: u64,
    pub mean_seconds: Option<f64>,
    /// Of all versions, in each minute of the last hour. The last is the minute under way.
    pub rows_by_minute: Vec<u64>,
    /// How many rows were allowed, reviewed and blocked.
    pub decisions: [u64; 3],
    /// Each column's population stability index, or nothing while too few rows have been scored.
    pub drift: Vec<(String, f64)>,
    /// A column, what was odd about some of its cells, and how many they were.
    pub odd_cells: Vec<(String, &'static str, u64)>,
}

impl Traffic {
    pub(super) fn rows_in_last_hour(&self) -> u64 {
        self.rows_by_minute.iter().sum()
    }

    fn chart(&self) -> Chart {
        let point = |(ago, &rows): (usize, &u64)| [-(ago as f64), rows as f64];
        let points: Vec<[f64; 2]> = self.rows_by_minute.iter().rev().enumerate().map(point).collect();
        let ago = |minute: f64| if minute == 0.0 { "now".into() } else { compact(-minute) };
        let across = Axis::linear("Minutes ago", points.iter().map(|point| point[0]), ago);
        let rows = points.iter().map(|point| point[1]).chain([0.0, 5.0]);
        Chart::new(across, Axis::linear("Rows scored each minute", rows, compact), points)
    }
}

pub fn drift_remark(models: &[ServedModel]) -> String {
    match models.iter().filter(|model| drift::has_shifted(&model.traffic.drift)).count() {
        0 => counted(models.iter().map(|model| model.versions.len() as u64).sum(), "version") + " kept",
        shifted => format!("{shifted} with drift"),
    }
}

pub fn list(models: &[ServedModel]) -> Markup {
    let head = html! {
        th { "Model" } th { "Serving" } th.wide { "Trained" } th.wide.number { "Rows, last hour" } th { "Drift" }
    };
    let row = |model: &ServedModel| {
        let serving = model.versions.iter().find(|version| version.is_serving);
        html! {
            th { a href={ "models/" (model.name) } { (name(&model.name)) } }
            td.whole { @if let Some(Version { number, .. }) = serving {
                a href={ "models/" (model.name) "/" (number) } { "version " (number) }
            } }
            td.wide.whole { (or_nothing(serving, |version| moment(version.created))) }
            td.wide.number { (with_commas(model.traffic.rows_in_last_hour())) }
            td { (drift::worst(&model.traffic.drift).unwrap_or_else(|| html! { span.faint { "too few rows" } })) }
        }
    };
    html! {
        section #models {
            h2 { "Models" }
            @if models.is_empty() {
                p.faint { "No model has been trained yet." }
            } @else {
                (table(&head, &Vec::from_iter(models.iter().map(row))))
            }
        }
    }
}

pub fn details(model: &ServedModel) -> Markup {
    html! {
        h1 { (name(&model.name)) }
        section #versions { h2 { "Versions" } (versions(model)) }
        section #traffic { h2 { "Traffic" } (traffic(&model.traffic)) }
        section #drift {
            h2 { "Drift" }
            @if model.traffic.drift.is_empty() {
                p.faint { "The serving version has scored too few rows to tell." }
            } @else {
                (drift::columns("the rows scored lately", &model.traffic.drift))
            }
            (odd_cells(&model.traffic.odd_cells))
        }
    }
}

fn versions(model: &ServedModel) -> Markup {
    let head = html! {
        th { "Version" } th { "State" } th.wide { "Trained" } th.wide { "Sites" } th.wide.number { "Rows" }
        th.number { "Log loss" } th {}
    };
    let row = |version: &Version| {
        html! {
            td { strong { (version.number) } }
            td { @match &version.held_back {
                _ if version.is_serving => (badge(Tone::Good, "serving")),
                Some(reason) => { (badge(Tone::Warn, "held back")) small.prose { (message(reason)) } },
                None => (NOTHING),
            } }
            td.wide.whole { (moment(version.created)) }
            td.wide.prose { (listed(version.sites.iter().map(String::as_str), 3)) }
            td.wide.number { (with_commas(version.rows)) }
            td.number { (or_nothing(version.log_loss, |loss| number(loss, 3))) }
            td.whole { a href={ (model.name) "/" (version.number) } { "Report" } }
        }
    };
    html! {
        (folded_table(&head, &Vec::from_iter(model.versions.iter().rev().map(row)), VERSIONS_SHOWN, "versions"))
        p.note { "Each loss is on the rows that its own job held out." }
    }
}

fn traffic(traffic: &Traffic) -> Markup {
    let refused = (traffic.calls > 0).then(|| traffic.refused as f64 / traffic.calls as f64);
    let decided: u64 = traffic.decisions.iter().sum();
    let mean_time = or_nothing(traffic.mean_seconds, |seconds| number(1000.0 * seconds, 2) + " ms");
    html! {
        dl.tiles {
            (tile("Rows scored", with_commas(traffic.rows_in_last_hour()), "in the last hour"))
            (tile("Calls", with_commas(traffic.calls), "to the serving version"))
            (tile("Refused", with_commas(traffic.refused), or_nothing(refused, |share| percent(share) + " of calls")))
            (tile("Time to answer", mean_time, "on average"))
        }
        @if decided > 0 {
            p { @for (decision, count) in Decision::ALL.into_iter().zip(traffic.decisions) {
                span.whole.apart { (decision_badge(decision)) " " (with_commas(count)) " (" (percent(count as f64 / decided as f64)) ")" } " "
            } }
        }
        (traffic.chart())
        p.note { "Only calls to this coordinator count, since it last started. Each " code { "jam serve" } " has its own " code { "/metrics" } "." }
    }
}

fn odd_cells(odd_cells: &[(String, &'static str, u64)]) -> Markup {
    let mut ranked: Vec<_> = odd_cells.iter().collect();
    ranked.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
    let row = |(column, oddity, count): &(String, &str, u64)| {
        html! { th { (name(column)) } td { (oddity) } td.number { (with_commas(*count)) } }
    };
    let head = html! { th { "Column" } th { "What was odd" } th.number { "Cells" } };
    html! {
        @if !ranked.is_empty() {
            h3 { "Cells unlike any in training" }
            (folded_table(&head, &Vec::from_iter(ranked.into_iter().map(row)), ODD_COLUMNS_SHOWN, "columns"))
        }
    }
}
