//! `jam status`.

use jam_proto::federation::one_line;
use jam_proto::federation::wire::{Holder, Job, JobId, ModelVersion, Overview, OverviewRequest, SiteStatus};
use serde_json::json;

use crate::flags::ClientFlags;
use crate::print::{print_json, print_text, text_table};

const JOBS_AT_A_GLANCE: usize = 10;

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    client: ClientFlags,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> anyhow::Result<()> {
        let overview = self
            .client
            .run(async |client| Ok(client.reply(client.control().get_overview(OverviewRequest {}).await)?))?;
        if self.json { print_json(&as_json(&overview)) } else { print_text(&as_text(&overview)) }
    }
}

fn id_of(job: &Job) -> String {
    JobId { number: job.number }.to_string()
}

fn as_json(Overview { sites, models, jobs, holders, damaged }: &Overview) -> serde_json::Value {
    let job = |job: &Job| {
        let detail = Some(&job.detail).filter(|detail| !detail.is_empty());
        json!({"id": id_of(job), "name": job.name, "state": job.state().name(), "version": job.version, "detail": detail})
    };
    json!({
        "sites": Vec::from_iter(sites.iter().map(|site| json!({"name": site.name, "connected": site.connected}))),
        "models": Vec::from_iter(models.iter().map(|model| json!({"name": model.name, "version": model.version, "damaged": damaged.contains(&model.name)}))),
        "jobs": Vec::from_iter(jobs.iter().map(job)),
        "credentials": Vec::from_iter(holders.iter().map(|holder| json!({"name": holder.name, "role": holder.role().name()}))),
    })
}

fn as_text(Overview { sites, models, jobs, holders, damaged }: &Overview) -> String {
    let site = |site: &SiteStatus| [site.name.clone(), if site.connected { "connected" } else { "away" }.into()];
    let model = |model: &ModelVersion| {
        let fault = if damaged.contains(&model.name) { ", which is damaged and answers no call" } else { "" };
        [model.name.clone(), format!("{}{fault}", model.version())]
    };
    let job = |job: &Job| {
        let detail = job.version.map_or_else(|| one_line(&job.detail), |version| format!("version {version}"));
        [id_of(job), job.name.clone(), job.state().name().into(), detail]
    };
    let holder = |holder: &Holder| [holder.name.clone(), holder.role().name().into()];
    let is_shown =
        |(position, job): &(usize, &Job)| position + JOBS_AT_A_GLANCE >= jobs.len() || !job.state().has_ended();
    let shown = jobs.iter().enumerate().filter(is_shown).map(|(_, shown)| job(shown));
    let paragraphs = [
        text_table(["Site", "State"], sites.iter().map(site)).or(Some("No site has connected yet.".into())),
        text_table(["Model", "Serving version"], models.iter().map(model)).or(Some("No model is serving yet.".into())),
        text_table(["Job", "Model", "State", ""], shown),
        text_table(["Credentials", "Role"], holders.iter().map(holder)),
    ];
    paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + "\n"
}
