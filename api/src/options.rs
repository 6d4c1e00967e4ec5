//! What to train, on which sites and under which terms.

use jam_federate::{JobSpec, Policy};
use jam_table::ReadOptions;
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    pub job: JobSpec,
    pub sites: Division,
    /// What may leave each site. The default has exact sums, as the rows have one owner.
    pub terms: Policy,
    pub read: ReadOptions,
}

/// What makes a site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Division {
    #[default]
    BySource,
    /// The sources are pooled, and their rows dealt to so many sites.
    Evenly(u16),
    /// The sources are pooled, and each value of this column is a site.
    ByColumn(String),
}

impl TrainOptions {
    /// The default job, for the classes in the column `label`.
    pub fn new(label: impl Into<String>) -> Self {
        Self { job: JobSpec { label: label.into(), ..JobSpec::default() }, ..Self::default() }
    }

    /// The job as its sites are asked it.
    pub fn checked_job(&self) -> Result<JobSpec> {
        let mut job = self.job.clone();
        if let Division::ByColumn(column) = &self.sites {
            job.rows.site_column = Some(column.clone());
        }
        // The model must remember these, however they were given.
        job.missing.extend(self.read.missing.iter().filter(|text| !self.job.missing.contains(text)).cloned());
        job.check()?;
        Ok(job)
    }

    /// Whoever asks owns the rows, so the columns that the job declares are the owner's too.
    pub fn site_terms(&self) -> Policy {
        let Self { job, terms, read, .. } = self;
        Policy {
            categorical: [&terms.categorical[..], &job.categorical, &read.categorical].concat(),
            numeric: [&terms.numeric[..], &job.numeric, &read.numeric].concat(),
            ..terms.clone()
        }
    }
}
