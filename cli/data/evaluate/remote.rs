//! `jam evaluate --coordinator`.

use anyhow::{Context, bail};
use jam_federate::{Evaluation, EvaluationSpec, SiteEvaluation};
use jam_model::text::{counted, printable, with_commas};
use jam_model::{Loss, SiteState};
use jam_proto::federation::check_model_name;
use jam_proto::federation::wire::EvaluateRequest;
use jam_proto::federation::wire::evaluation_service_client::EvaluationServiceClient;

use super::Evaluate;
use crate::WrongCall;
use crate::flags::{ClientFlags, ReadFlags};
use crate::models::figures;
use crate::print::{aligned, print_json, print_text};

#[derive(clap::Args)]
pub struct RemoteFlags {
    #[command(flatten)]
    client: ClientFlags,
    /// The model's name
    #[arg(long, value_name = "NAME", value_parser = check_model_name)]
    name: Option<String>,
    /// [default: the version being served]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Fail if fewer of the sites that trained it are connected [default: all of them]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_sites: Option<u32>,
}

impl RemoteFlags {
    pub fn was_typed(&self) -> bool {
        self.name.is_some() || self.version.is_some() || self.min_sites.is_some() || self.client.was_typed()
    }
}

#[derive(serde::Serialize)]
struct Printed<'a> {
    name: &'a str,
    version: u32,
    against_version: Option<u32>,
    #[serde(flatten)]
    evaluation: &'a Evaluation,
}

pub fn run(call: &Evaluate) -> anyhow::Result<()> {
    let RemoteFlags { client, name, version, min_sites } = &call.remote;
    let name = name.as_deref().unwrap_or_default();
    if call.scoring.site.is_some() {
        bail!(WrongCall("--site is for files; at a coordinator, the figures go by the common thresholds".into()));
    } else if call.read != ReadFlags::default() {
        bail!(WrongCall("flags that say how files are read belong on `jam agent`".into()));
    }
    let against = call.against.as_ref().map(|text| text.to_string_lossy().parse()).transpose();
    let against = against.map_err(|_| WrongCall("with --name, --against takes the number of a version".into()))?;
    let spec = EvaluationSpec {
        label: call.label.clone(),
        side: call.side.names(),
        period: call.side.period(),
        review_cost: call.review_cost,
        k: call.top,
        seed: call.seed,
    };
    let spec = serde_json::to_string(&spec)?;
    let request = EvaluateRequest { name: name.into(), version: *version, against, spec, min_sites: *min_sites };
    let reply = client.run(async |client| {
        let mut service = EvaluationServiceClient::new(client.connection.clone()).max_decoding_message_size(64 << 20);
        Ok(client.reply(service.evaluate(request).await)?)
    })?;
    let evaluation: Evaluation =
        serde_json::from_str(&reply.evaluation).context("the coordinator's reply cannot be read")?;
    let printed = Printed { name, version: reply.version, against_version: against, evaluation: &evaluation };
    if call.json { print_json(&printed) } else { print_text(&printed.text()) }
}

impl Printed<'_> {
    fn text(&self) -> String {
        let Evaluation { measured, thresholds, against, difference, sites, notices } = self.evaluation;
        let took_part = sites.iter().filter(|site| site.state == SiteState::TookPart).count() as u64;
        let (rows, at) = (counted(measured.rows, "labelled row"), counted(took_part, "site"));
        let mut lines = vec![figures::line("log loss", measured.log_loss, "lower is better")];
        lines.push(figures::plain("accuracy", Some(measured.accuracy), ""));
        lines.extend(measured.figures.iter().flat_map(figures::lines));
        let mut paragraphs =
            vec![format!("Version {} of {} on {rows} at {at}", self.version, self.name), figures::table(lines)];
        paragraphs.extend(thresholds.iter().map(|common| figures::decisions(common, measured.figures.as_ref())));
        if let (Some(against), Some(difference), Some(other)) = (against, difference, self.against_version) {
            let names = [self.version, other].map(|version| format!("version {version}"));
            paragraphs.push(figures::comparison(names, [measured, against], difference));
        }
        paragraphs.push(self.sites());
        let notes: Vec<String> = notices.iter().map(|notice| format!("Note: {}", printable(notice))).collect();
        paragraphs.extend((!notes.is_empty()).then(|| notes.join("\n")));
        paragraphs.join("\n\n") + "\n"
    }

    fn sites(&self) -> String {
        let other = self.against_version.map(|version| format!("Log loss of version {version}"));
        let header: Vec<&str> =
            ["Site", "Rows", "Average precision", "Log loss"].into_iter().chain(other.as_deref()).collect();
        let row = |site: &SiteEvaluation| {
            let rows = match site.state {
                SiteState::TookPart => with_commas(site.rows),
                SiteState::Lost => "absent".into(),
                SiteState::LeftOut => "too few".into(),
            };
            let [loss, other] = [site.loss, site.loss_against].map(|loss: Option<Loss>| Some(loss?.log_loss));
            let shown = [site.average_precision, loss, other].map(figures::shown);
            [printable(&site.name), rows].into_iter().chain(shown).take(header.len()).collect()
        };
        aligned(&header, 1..header.len(), self.evaluation.sites.iter().map(row))
    }
}
