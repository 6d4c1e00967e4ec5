//! `jam audit`.

use std::io::BufRead;
use std::path::PathBuf;

use anyhow::Context;
use jam_agent::AuditEntry;
use jam_model::text::{counted, listed, printable, with_commas};
use serde::Serialize;

use super::agent::AUDIT_FILE;
use crate::print::{print_json, print_text, text_table};

const JOBS_NAMED: usize = 4;

#[derive(clap::Args)]
pub struct Audit {
    /// The agent's folder
    #[arg(long, env = "JAM_STATE", value_name = "DIR")]
    state: PathBuf,
    /// Only this job, such as j-7
    #[arg(long, value_name = "JOB")]
    job: Option<jam_proto::federation::wire::JobId>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    connections: u64,
    jobs: Vec<JobTotals>,
    /// Lines that a full disk cut short, or that were altered.
    unreadable_lines: u64,
}

#[derive(Serialize)]
struct JobTotals {
    job: String,
    started: String,
    /// What the site's terms let the coordinator learn. Logs from before there was a choice of sums lack it.
    terms: Option<String>,
    sent: Vec<KindTotals>,
}

#[derive(Serialize)]
struct KindTotals {
    kind: String,
    messages: u64,
    masked: u64,
    bytes: u64,
}

impl Report {
    fn add(&mut self, AuditEntry { job, time, kind, bytes, masked, terms, .. }: AuditEntry) {
        let Some(job) = job else { return self.connections += 1 };
        // An agent serves one job at a time, so a job's lines come together.
        if self.jobs.last().is_none_or(|last| last.job != job) {
            self.jobs.push(JobTotals { job, started: time, terms, sent: Vec::new() });
        }
        let sent = &mut self.jobs.last_mut().expect("there is one now").sent;
        let position = sent.iter().position(|totals| totals.kind == kind).unwrap_or_else(|| {
            sent.push(KindTotals { kind, messages: 0, masked: 0, bytes: 0 });
            sent.len() - 1
        });
        let totals = &mut sent[position];
        totals.messages += 1;
        totals.masked += u64::from(masked);
        totals.bytes = totals.bytes.saturating_add(bytes);
    }

    fn render(&self) -> String {
        let rows = self.jobs.iter().flat_map(|job| {
            job.sent.iter().enumerate().map(|(position, totals)| {
                let once = |text: &String| if position == 0 { text.clone() } else { String::new() };
                let size = indicatif::DecimalBytes(totals.bytes).to_string();
                let (messages, masked) = (with_commas(totals.messages), with_commas(totals.masked));
                [once(&job.job), once(&job.started), totals.kind.clone(), messages, masked, size]
            })
        });
        let table = text_table(["Job", "Started", "Sent", "Messages", "Masked", "Size"], rows);
        let mut text = table.unwrap_or_else(|| "Nothing has been sent for any such job.".into());
        text += "\n\n";
        for alike in self.jobs.chunk_by(|a, b| a.terms == b.terms) {
            let jobs = listed(alike.iter().map(|job| job.job.clone()), JOBS_NAMED);
            text.extend(alike[0].terms.as_ref().map(|terms| printable(&format!("{jobs}: {terms}")) + "\n"));
        }
        text += &format!("The agent has made {}.\n", counted(self.connections, "connection"));
        if self.unreadable_lines > 0 {
            text += &format!("{} of the log cannot be read.\n", counted(self.unreadable_lines, "line"));
        }
        text
    }
}

impl Audit {
    pub fn run(self) -> anyhow::Result<()> {
        let path = self.state.join(AUDIT_FILE);
        let context = || format!("{}: give the --state of an agent that has run", path.display());
        let (mut report, wanted) = (Report::default(), self.job.map(|job| job.to_string()));
        for line in std::io::BufReader::new(std::fs::File::open(&path).with_context(context)?).split(b'\n') {
            match serde_json::from_slice::<AuditEntry>(&line.with_context(context)?) {
                Ok(entry) if wanted.is_none() || entry.job.is_none() || entry.job == wanted => report.add(entry),
                Ok(_) => {}
                Err(_) => report.unreadable_lines += 1,
            }
        }
        if self.json { print_json(&report) } else { print_text(&report.render()) }
    }
}
