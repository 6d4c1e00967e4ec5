//! Fits an outlier detector, and lists the rows with their scores.

mod listing;

use std::path::Path;

use jam_federate::{JobSpec, RowSpec};
use jam_io::{Sink, Source, keep_pipes, read_table};
use jam_learn::detect::{Detected, DetectorSpec, Purpose, detect_in};
use jam_model::{Model, Scorer};
use jam_table::{ReadOptions, printable};
use serde::{Deserialize, Serialize};

use self::listing::Listing;
pub use self::listing::Tally;
use crate::sites::check_one_stdin;
use crate::{Error, Result, TrainOptions, train};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutlierOptions {
    /// Its job must have a detector and no label.
    pub fitting: TrainOptions,
    /// Whether even one source is a site, whose detector is then built on means of cohorts and holds no row.
    pub as_site: bool,
    /// Columns to copy to the listing as text, such as an id.
    pub keep: Vec<String>,
    /// How many of the columns that make a flagged row odd to name.
    pub reasons: usize,
}

impl OutlierOptions {
    pub const USUAL_REASONS: usize = 3;

    pub fn new(detector: DetectorSpec) -> Self {
        let rows = RowSpec { no_time: true, ..RowSpec::default() };
        let job = JobSpec { label: JobSpec::NO_LABEL.into(), rows, detector: Some(detector), ..JobSpec::default() };
        let fitting = TrainOptions { job, ..TrainOptions::default() };
        Self { fitting, as_site: false, keep: Vec::new(), reasons: Self::USUAL_REASONS }
    }

    /// Finds the mistakes that show without any data.
    pub fn check(&self) -> Result<()> {
        self.fitting.checked_job()?;
        Listing::check_keep(&self.keep, self.reasons)
    }
}

impl Default for OutlierOptions {
    fn default() -> Self {
        Self::new(DetectorSpec::new(Purpose::Outliers, "auto"))
    }
}

/// A fitted detector, and the rows that it is to score.
pub struct Detection<'a, S> {
    detected: Detected,
    sources: &'a [S],
    options: &'a OutlierOptions,
    is_fitted_on_sources: bool,
}

/// Fits on the `normal` rows, or on `sources` themselves if there are none. Each is a site.
pub fn outliers<'a, S: Source>(
    sources: &'a [S],
    normal: &[S],
    options: &'a OutlierOptions,
) -> Result<Detection<'a, S>> {
    Detection::fit(sources, normal, options, |sites| train(sites, &options.fitting))
}

impl<'a, S: Source> Detection<'a, S> {
    /// `train` runs the job, if there are to be sites.
    pub fn fit<E: From<Error>>(
        sources: &'a [S],
        normal: &[S],
        options: &'a OutlierOptions,
        train: impl FnOnce(&[S]) -> Result<Model, E>,
    ) -> Result<Self, E> {
        options.check()?;
        check_one_stdin(sources.iter().chain(normal))?;
        let is_fitted_on_sources = normal.is_empty();
        let fitted_on = if is_fitted_on_sources { sources } else { normal };
        let at_sites = fitted_on.len() != 1 || options.as_site;
        if is_fitted_on_sources && (at_sites || !options.keep.is_empty()) {
            // They are read a second time, to be listed.
            keep_pipes(sources).map_err(Error::from)?;
        }
        let detected = match fitted_on {
            [source] if !at_sites => fit_alone(source, &options.fitting)?,
            sites => Detected { model: train(sites)?, columns: Vec::new(), scores: Vec::new() },
        };
        Ok(Self { detected, sources, options, is_fitted_on_sources })
    }

    pub fn model(&self) -> &Model {
        &self.detected.model
    }

    /// Writes each row's kept columns, `score`, `flagged` and reasons.
    pub fn list(&self, sink: Sink<'_>) -> Result<Tally> {
        let Detected { model, columns, scores } = &self.detected;
        let read = Scorer::new(model).read_options(self.options.fitting.read.clone());
        let mut listing = Listing::new(model, &self.options.keep, self.options.reasons, &read);
        match scores.is_empty() {
            true => listing.score_files(self.sources, self.is_fitted_on_sources, sink)?,
            false => listing.list_scores(self.sources, columns, scores, sink)?,
        }
        Ok(listing.tally)
    }
}

fn fit_alone(source: &impl Source, TrainOptions { job, read, .. }: &TrainOptions) -> Result<Detected> {
    let detector = job.detector.as_ref().ok_or_else(|| Error::Options("the job asks for no detector".into()))?;
    let read = ReadOptions { ignore: job.ignore.clone(), ..read.clone() };
    let loaded = read_table(&[source], &read)?;
    let name = match source.path() {
        Some(path) if path == Path::new("-") => "standard input".into(),
        Some(path) if path.exists() => printable(&path.to_string_lossy()),
        _ => printable(&source.site_name()),
    };
    let failed = |problem| Error::Data(format!("{name}: {problem}"));
    let mut detected = detect_in(loaded.table, detector, &read, job.seed).map_err(failed)?;
    detected.model.summary.notices.splice(..0, loaded.notices);
    Ok(detected)
}
