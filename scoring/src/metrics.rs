//! What `/metrics` reports. A version's series live and die with it, so swapping models leaves nothing behind.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jam_model::Decision;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::Catalog;
use crate::served::Served;

const SECONDS: [f64; 14] = [5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.5, 2.0, 10.0];

/// Only the name of a model that exists becomes a label, so callers cannot make series without end.
#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct CallLabels {
    model: String,
    api: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ErrorLabels {
    model: String,
    api: &'static str,
    error: &'static str,
}

pub struct Metrics {
    registry: Registry,
    calls: Family<CallLabels, Counter>,
    errors: Family<ErrorLabels, Counter>,
    durations: Family<CallLabels, Histogram>,
    pub shadow_errors: Counter,
    pub score_log_errors: Counter,
}

impl Metrics {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let mut metrics = Self {
            registry: Registry::default(),
            calls: Family::default(),
            errors: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            shadow_errors: Counter::default(),
            score_log_errors: Counter::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("jam_calls", "Calls, answered or refused", metrics.calls.clone());
        registry.register("jam_errors", "Refused calls", metrics.errors.clone());
        registry.register("jam_call_seconds", "From a whole request to its reply", metrics.durations.clone());
        registry.register("jam_shadow_errors", "Calls that a shadow could not score", metrics.shadow_errors.clone());
        registry.register("jam_score_log_errors", "Calls missing from the score log", metrics.score_log_errors.clone());
        registry.register_collector(Box::new(Versions(catalog)));
        metrics
    }

    pub fn count_call(&self, model: &str, api: &'static str, took: Duration, error: Option<&'static str>) {
        let labels = CallLabels { model: model.to_owned(), api };
        self.calls.get_or_create(&labels).inc();
        match error {
            None => self.durations.get_or_create(&labels).observe(took.as_secs_f64()),
            Some(error) => _ = self.errors.get_or_create(&ErrorLabels { model: labels.model, api, error }).inc(),
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string grows");
        text
    }
}

struct Versions(Arc<Catalog>);

impl fmt::Debug for Versions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Versions")
    }
}

impl Collector for Versions {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let entries = self.0.entries();
        let versions = || entries.iter().flat_map(|entry| entry.versions());

        let mut family = encoder.encode_descriptor("jam_model", "The versions in use", None, MetricType::Gauge)?;
        for entry in &entries {
            for (role, served) in [("serving", Some(&entry.serving)), ("shadow", entry.shadow())] {
                let Some(served) = served else { continue };
                series(
                    &mut family,
                    served,
                    &[("role", role), ("fingerprint", &served.fingerprint)],
                    &ConstGauge::new(1),
                )?;
            }
        }

        let mut family = encoder.encode_descriptor("jam_rows", "Rows scored", None, MetricType::Counter)?;
        versions().try_for_each(|served| series(&mut family, served, &[], &served.metrics.rows))?;

        let help = "The probability of the positive class, or else of the likeliest, or a detector's score";
        let mut family = encoder.encode_descriptor("jam_score", help, None, MetricType::Histogram)?;
        versions().try_for_each(|served| series(&mut family, served, &[], &served.metrics.scores))?;

        let mut family = encoder.encode_descriptor("jam_decisions", "Rows by decision", None, MetricType::Counter)?;
        for served in versions().filter(|served| served.scorer.thresholds().is_some()) {
            for (decision, count) in Decision::ALL.iter().zip(&served.metrics.decisions) {
                series(&mut family, served, &[("decision", decision.name())], count)?;
            }
        }

        let help = "Rows that a detector flagged, or that were novel to a classifier";
        let mut family = encoder.encode_descriptor("jam_flagged", help, None, MetricType::Counter)?;
        for served in versions().filter(|served| served.scorer.detector().is_some()) {
            series(&mut family, served, &[], &served.metrics.flagged)?;
        }

        let help = "Cells unlike any in training";
        let mut family = encoder.encode_descriptor("jam_warnings", help, None, MetricType::Counter)?;
        for served in versions() {
            for (input, oddity, count) in served.metrics.odd_cells() {
                let labels = [("column", served.input_name(input)), ("kind", oddity.kind())];
                series(&mut family, served, &labels, &ConstCounter::new(count))?;
            }
        }

        let help = "The population stability index of recent rows against the training rows";
        let mut family = encoder.encode_descriptor("jam_drift_psi", help, None, MetricType::Gauge)?;
        for served in versions() {
            for (input, index) in served.drift.indexes() {
                series(&mut family, served, &[("column", served.input_name(input))], &ConstGauge::new(index))?;
            }
        }
        Ok(())
    }
}

fn series(
    family: &mut MetricEncoder,
    served: &Served,
    more: &[(&str, &str)],
    metric: &impl EncodeMetric,
) -> fmt::Result {
    let version = served.version.to_string();
    let labels = [&[("model", served.name.as_str()), ("version", &version)], more].concat();
    metric.encode(family.encode_family(&labels)?)
}
