//! Jobs on one owner's rows.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jam_agent::{LocalSite, Terms};
use jam_federate::{InProcess, JobError, JobSpec, Leaderboard, Progress};
use jam_io::Source;
use jam_model::{Model, Summary};

use crate::sites::Sites;
use crate::{Result, TrainOptions};

/// Trains a model with every site in this process. It is the model that `jam train` gives.
pub fn train(sources: &[impl Source], options: &TrainOptions) -> Result<Model> {
    LocalJob::new(sources, options)?.train(&mut drop)
}

/// Carries a job's questions to its sites, wherever those run.
pub trait Host {
    fn train(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Model, JobError>;
    fn compare(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Leaderboard, JobError>;
    fn survey(&mut self, job: &JobSpec) -> Result<Summary, JobError>;
}

impl Host for InProcess<LocalSite> {
    fn train(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Model, JobError> {
        jam_federate::run_job(job, &self.names(), self, progress)
    }

    fn compare(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Leaderboard, JobError> {
        let start = std::time::Instant::now();
        jam_federate::compare(job, &self.names(), self, progress, &|| start.elapsed())
    }

    fn survey(&mut self, job: &JobSpec) -> Result<Summary, JobError> {
        jam_federate::survey(job, &self.names(), self)
    }
}

/// One job whose sites are ready. Use it in place of [`train`] to follow or cancel the job.
pub struct LocalJob<'a> {
    host: Box<dyn Host + 'a>,
    options: &'a TrainOptions,
    notices: Vec<String>,
    is_cancelled: Arc<AtomicBool>,
}

impl<'a> LocalJob<'a> {
    pub fn new(sources: &[impl Source], options: &'a TrainOptions) -> Result<Self> {
        Ok(Self::in_process(Sites::of(sources, options)?, options))
    }

    pub fn in_process(Sites { by_name, notices }: Sites, options: &'a TrainOptions) -> Self {
        let is_cancelled = Arc::<AtomicBool>::default();
        let sites = by_name.into_iter().map(|(name, rows)| {
            let terms = Terms { policy: options.site_terms(), ..Terms::default() };
            (name.clone(), LocalSite::new(name, rows.read_with(&options.read), terms))
        });
        let host = Box::new(InProcess::of(sites.collect(), is_cancelled.clone()));
        Self { host, options, notices, is_cancelled }
    }

    /// For sites that the caller has started elsewhere, and can stop there. `notices` are those of their [`Sites`].
    pub fn hosted(host: impl Host + 'a, notices: Vec<String>, options: &'a TrainOptions) -> Self {
        Self { host: Box::new(host), options, notices, is_cancelled: Arc::default() }
    }

    /// Any thread may set it. A job in this process then fails with [`JobError::Cancelled`], at its next question.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.is_cancelled.clone()
    }

    pub fn train(mut self, progress: &mut dyn FnMut(Progress)) -> Result<Model> {
        let mut model = self.host.train(&self.options.checked_job()?, progress)?;
        model.summary.notices.extend(self.notices);
        model.summary.conventions.get_or_insert_default().remember(&self.options.read);
        Ok(model)
    }

    /// Ranks learners and combiners on the same held-out rows.
    pub fn compare(mut self, progress: &mut dyn FnMut(Progress)) -> Result<Leaderboard> {
        let mut board = self.host.compare(&self.options.checked_job()?, progress)?;
        board.job.notices.extend(self.notices);
        Ok(board)
    }

    /// What the sites would agree on, with no training.
    pub fn survey(mut self) -> Result<Summary> {
        let mut summary = self.host.survey(&self.options.checked_job()?)?;
        summary.notices.extend(self.notices);
        Ok(summary)
    }
}
