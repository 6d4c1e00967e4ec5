//! Jobs, with their progress and their loss curves.

use jam_federate::Progress;
use jam_model::text::with_commas;
use maud::{Markup, html};

use crate::chart::{Axis, Chart, bar};
use crate::parts::{Tone, badge, folded_table};
use crate::words::{compact, message, name, number, or_nothing, span};

const JOBS_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

pub struct Job {
    /// Such as `j-7`.
    pub id: String,
    pub model: String,
    pub state: JobState,
    /// What it waits for, why it failed, or why its model was not promoted.
    pub detail: String,
    /// The version that it made.
    pub version: Option<u32>,
    /// While it runs.
    pub progress: Option<Progress>,
    /// How long it has run, if that is known.
    pub seconds: Option<u64>,
    /// Steps of the joint members, each with the lowest held-out log loss so far.
    pub losses: Vec<(u64, f64)>,
}

impl Job {
    fn badge(&self) -> Markup {
        match self.state {
            JobState::Queued => badge(Tone::Faint, "queued"),
            JobState::Running => badge(Tone::Main, "running"),
            JobState::Done => badge(Tone::Good, "done"),
            JobState::Failed => badge(Tone::Bad, "failed"),
            JobState::Cancelled => badge(Tone::Faint, "cancelled"),
        }
    }

    /// Where it stands, or how it ended.
    fn standing(&self, root: &str) -> Markup {
        html! {
            @if let Some(Progress { stage, done, total, log_loss }) = self.progress {
                (stage.activity())
                @if done > 0 { ", step " (with_commas(done)) @if let Some(total) = total { " of " (with_commas(total)) } }
                @if let Some(loss) = log_loss { ", held-out log loss " (number(loss, 3)) }
            }
            @if let Some(version) = self.version {
                a href={ (root) "models/" (self.model) "/" (version) } { "Report on version " (version) }
            }
            @if !self.detail.is_empty() && self.progress.is_some() { "; " }
            @if !self.detail.is_empty() && self.version.is_some() { ", which was held back: " }
            // An error lists its reasons on lines of their own.
            @for (index, line) in self.detail.lines().enumerate() { @if index > 0 { br; } (message(line)) }
        }
    }

    fn course(&self, root: &str) -> Markup {
        let points: Vec<[f64; 2]> = self.losses.iter().map(|&(step, loss)| [step as f64, loss]).collect();
        let planned = self.progress.and_then(|progress| Some((progress.done as f64, progress.total? as f64)));
        let steps = points.iter().map(|point| point[0]).chain([0.0, 5.0]);
        let (across, losses) = (Axis::linear("Step", steps, compact), points.iter().map(|point| point[1]));
        let up = Axis::linear("Held-out log loss of the best joint booster (lower is better)", losses, compact);
        html! {
            p { (self.badge()) " " (self.standing(root)) @if let Some(seconds) = self.seconds { span.faint { " · " (span(seconds)) } } }
            @if let Some((done, total)) = planned { (bar(done / total, Tone::Main)) }
            @if points.len() > 1 { (Chart::new(across, up, points)) }
        }
    }
}

/// It is there, though empty, when no job runs, so that the parts after it keep their places.
pub fn running(jobs: &[Job]) -> Markup {
    html! {
        div #running {
            @for job in jobs.iter().filter(|job| job.state == JobState::Running) {
                section { h2 { "Training " (name(&job.model)) } (job.course("")) }
            }
        }
    }
}

/// `jobs` come oldest first.
pub fn list(jobs: &[Job]) -> Markup {
    let head = html! { th { "Job" } th.wide { "Model" } th { "State" } th.wide { "Time" } th { "Outcome" } };
    let row = |job: &Job| {
        html! {
            th.whole { a href={ "jobs/" (job.id) } { (job.id) } }
            td.wide { (name(&job.model)) }
            td { (job.badge()) }
            td.wide.whole { (or_nothing(job.seconds, span)) }
            td.prose { (job.standing("")) }
        }
    };
    html! {
        section #jobs {
            h2 { "Jobs" }
            @if jobs.is_empty() {
                p.faint { "None yet. Start one with " code { "jam train --label COLUMN --name NAME" } "." }
            } @else {
                (folded_table(&head, &Vec::from_iter(jobs.iter().rev().map(row)), JOBS_SHOWN, "jobs"))
            }
        }
    }
}

pub fn details(job: &Job) -> Markup {
    html! {
        h1 { "Job " (job.id) ": " (name(&job.model)) }
        section #job {
            (job.course("../"))
            @if job.state == JobState::Done && job.losses.len() < 2 {
                p.note { "There is no loss curve: no joint booster was stopped by its held-out loss, or the coordinator has restarted since." }
            }
        }
    }
}
