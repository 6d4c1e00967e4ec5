//! The pages of a coordinator's dashboard, from plain descriptions of its state.
//!
//! Links are relative, so the pages work under any prefix. They are `/`, `/jobs/ID`, `/models/NAME`, and
//! `/models/NAME/VERSION` with its `/download`.

mod jobs;
mod models;
mod sites;

use jam_model::text::with_commas;
pub use jobs::{Job, JobState};
use maud::{Markup, html};
pub use models::{ServedModel, Traffic, Version};
pub use sites::{Health, Site};

use crate::Report;
use crate::page::Page;
use crate::parts::{Tone, badge, tile};
use crate::words::name;

/// Someone who looks at the dashboard.
pub struct Viewer {
    /// The name in their credentials. `None` if the coordinator asks for none.
    pub name: Option<String>,
}

impl Viewer {
    pub fn overview(&self, sites: &[Site], jobs: &[Job], models: &[ServedModel]) -> String {
        let connected = sites.iter().filter(|site| site.health == Health::Connected).count();
        let in_state = |state| jobs.iter().filter(|job| job.state == state).count();
        let last_hour: u64 = models.iter().map(|model| model.traffic.rows_in_last_hour()).sum();
        let main = html! {
            h1 { "Federation" }
            dl.tiles {
                (tile("Sites connected", connected, format!("of {}", sites.len())))
                (tile("Jobs running", in_state(JobState::Running), format!("{} queued", in_state(JobState::Queued))))
                (tile("Models serving", models.len(), models::drift_remark(models)))
                (tile("Rows scored", with_commas(last_hour), "in the last hour"))
            }
            (jobs::running(jobs))
            (sites::list(sites))
            (models::list(models))
            (jobs::list(jobs))
        };
        self.live_page("Federation", "./", main)
    }

    pub fn job(&self, job: &Job) -> String {
        self.live_page(&format!("Job {}", job.id), "../", jobs::details(job))
    }

    pub fn model(&self, model: &ServedModel) -> String {
        self.live_page(&model.name, "../", models::details(model))
    }

    pub fn report(&self, model: &str, version: u32, report: &Report<'_>) -> String {
        let links = html! {
            a href={ "../" (model) } { "Versions of " (name(model)) }
            a href={ (version) "/download" } { "Download" }
        };
        Page { title: report.title, bar: self.bar("../../", links), main: report.body(), is_live: false }.render()
    }

    fn live_page(&self, title: &str, root: &str, main: Markup) -> String {
        Page { title, bar: self.bar(root, html! {}), main, is_live: true }.render()
    }

    fn bar(&self, root: &str, links: Markup) -> Markup {
        html! {
            nav { a href=(root) { "Overview" } (links) }
            span.end.faint {
                @if let Some(viewer) = &self.name { (name(viewer)) } @else { (badge(Tone::Warn, "insecure: open to anyone")) }
            }
        }
    }
}

/// A page that says why there is nothing to show. Backticks in `advice` mark commands.
pub fn refusal(title: &str, advice: &str) -> String {
    let main = html! { h1 { (title) } p.lead { (crate::words::message(advice)) } };
    Page { title, bar: html! {}, main, is_live: false }.render()
}
