//! What each site says of its rows, kept up to date while a job leaves some out.

use super::JobError;
use super::sites::Sites;
use crate::job::schema::Described;
use crate::notices::Notices;
use crate::protocol::{Answer, Description, Question, Schema, Step};
use crate::{JobSpec, SumKind};

pub struct Roll {
    /// One for each site, whether it takes part or not.
    pub descriptions: Vec<Description>,
    /// What notices call the rows that count.
    noun: &'static str,
}

impl Roll {
    /// Has each site read its rows.
    pub fn call(spec: &JobSpec, sites: &mut Sites<'_>) -> Result<Self, JobError> {
        let all: Vec<usize> = (0..sites.names.len()).collect();
        let noun = if spec.is_unlabelled() { "rows" } else { "labelled rows" };
        let described = describe(&all, Question::Open(spec.clone()), noun, sites)?;
        let roll = Self { descriptions: described.into_iter().map(|(_, description)| description).collect(), noun };
        // One guarded site makes the whole job guarded, since every site adds to each total.
        let active = roll.active();
        if active.iter().any(|&site| roll.descriptions[site].sums == SumKind::Guarded) {
            sites.tell(&active, Step::Guard(roll.tags()))?;
        }
        Ok(roll)
    }

    /// In ascending order, which says nothing of whose each is.
    fn tags(&self) -> Vec<u64> {
        let mut tags: Vec<u64> = self.active().into_iter().map(|site| self.descriptions[site].tag).collect();
        tags.sort_unstable();
        tags
    }

    /// Asks a step that may leave rows out.
    pub fn describe_again(&mut self, step: Step, sites: &mut Sites<'_>) -> Result<(), JobError> {
        let active = self.active();
        let described = describe(&active, Question::Step(step), self.noun, sites)?;
        active.into_iter().for_each(|site| self.descriptions[site].rows = 0);
        described.into_iter().for_each(|(site, description)| self.descriptions[site] = description);
        Ok(())
    }

    /// The sites that take part.
    pub fn active(&self) -> Vec<usize> {
        (0..self.descriptions.len()).filter(|&site| self.descriptions[site].rows > 0).collect()
    }

    pub fn rows(&self) -> u64 {
        self.descriptions.iter().map(|site| site.rows).sum()
    }

    /// The strictest of those that take part.
    pub fn cohort(&self) -> u32 {
        self.active().into_iter().map(|site| self.descriptions[site].cohort).max().unwrap_or(1)
    }

    pub fn schema(&self, spec: &JobSpec, names: &[String], notices: &mut Notices) -> Result<Schema, JobError> {
        let described = |site: usize| -> Described<'_> { (&names[site], &self.descriptions[site]) };
        let described: Vec<_> = self.active().into_iter().map(described).collect();
        Schema::agree(spec, &described, notices).map_err(JobError::Data)
    }
}

fn describe(
    asked: &[usize],
    question: Question,
    noun: &str,
    sites: &mut Sites<'_>,
) -> Result<Vec<(usize, Description)>, JobError> {
    let expect = |answer| if let Answer::Description(description) = answer { Some(description) } else { None };
    let descriptions = sites.ask(asked, question, expect)?;
    for (site, description) in &descriptions {
        let name = &sites.names[*site];
        description.notices.iter().for_each(|notice| sites.notices.at_site(name, notice.clone()));
        if description.rows == 0 {
            sites.notices.at_site(name, format!("left out, with fewer than {} {noun}", description.cohort.max(1)));
        }
    }
    Ok(descriptions)
}
