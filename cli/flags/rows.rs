//! The flags that pick rows, and name the columns that date, group, weigh and price them.

use std::time::Duration;

use jam_api::RowOptions;
use jam_federate::RowSpec;
use jam_table::{Period, SideNames, epoch_seconds, parse_time};

use super::ReadFlags;
use crate::duration::duration;

// For training and for evaluating.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Rows")]
pub struct SideFlags {
    /// The column that dates each row: dates, or numbers of seconds
    #[arg(long, env = "JAM_TIME", value_name = "COLUMN")]
    time: Option<String>,
    /// Use only the rows from this time on, such as 2024-01-01
    #[arg(long, env = "JAM_SINCE", value_name = "TIME", value_parser = moment, allow_negative_numbers = true)]
    since: Option<f64>,
    /// Use only the rows before this time
    #[arg(long, env = "JAM_UNTIL", value_name = "TIME", value_parser = moment, allow_negative_numbers = true)]
    until: Option<f64>,
    /// The card or customer whose rows belong together; it is not a feature
    #[arg(long, env = "JAM_GROUP", value_name = "COLUMN")]
    group: Option<String>,
    /// How many rows each row stands for, as after sampling; it is not a feature
    #[arg(long, env = "JAM_WEIGHT", value_name = "COLUMN")]
    weight: Option<String>,
    /// The money at stake in each row
    #[arg(long, env = "JAM_AMOUNT", value_name = "COLUMN")]
    amount: Option<String>,
}

impl SideFlags {
    pub fn names(&self) -> SideNames {
        let Self { time, group, weight, amount, .. } = self.clone();
        SideNames { time, group, weight, amount }.map(|name| Some(name.trim().to_owned()))
    }

    pub fn rows(&self, label: Option<String>, read: &ReadFlags) -> RowOptions {
        RowOptions { label, side: self.names(), period: self.period(), read: read.options() }
    }

    pub fn period(&self) -> Period {
        Period { since: self.since, until: self.until }
    }
}

// For training.
#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub struct RowFlags {
    #[command(flatten)]
    side: SideFlags,
    /// How long a label takes to be known, such as 7d: newer rows are left out, and validation follows a gap
    #[arg(long, env = "JAM_LABEL_DELAY", value_name = "DURATION", value_parser = duration)]
    label_delay: Option<Duration>,
    /// Hold rows out at random [default: the latest, given --time or one column that dates the rows]
    #[arg(long, env = "JAM_NO_TIME", value_parser = clap::builder::FalseyValueParser::new())]
    no_time: bool,
    /// Keep only this share of the commonest class's rows, such as 0.1, and weight them up
    #[arg(long, env = "JAM_SAMPLE_NEGATIVES", value_name = "SHARE")]
    sample_negatives: Option<f64>,
}

impl RowFlags {
    pub fn spec(&self) -> RowSpec {
        RowSpec {
            side: self.side.names(),
            period: self.side.period(),
            label_delay: self.label_delay.map_or(0, |delay| delay.as_secs()),
            no_time: self.no_time,
            sample_negatives: self.sample_negatives,
            site_column: None,
        }
    }
}

fn moment(text: &str) -> Result<f64, &'static str> {
    let seconds = parse_time(text).or_else(|| text.trim().parse().ok().map(epoch_seconds));
    let advice = "write it like 2024-01-31 or 2024-01-31T18:30, or as a number if the column holds numbers";
    seconds.filter(|seconds| seconds.is_finite()).ok_or(advice)
}
