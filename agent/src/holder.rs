//! A site's rows and terms, which answer a job's questions however those arrive.

use jam_federate::protocol::{Addends, Answer, Question};
use jam_federate::{Answering, Site};
use jam_learn::Secret;
use jam_proto::federation::Malformed;

use crate::memory::answer_if_it_fits;
use crate::{Refusal, Rows, Terms};

pub struct Holder {
    pub name: String,
    pub rows: Rows,
    pub terms: Terms,
    /// What its noise is drawn from. `None` where the site's owner started the job, on this machine: noise then follows
    /// from the job's seed, and errors may quote cells.
    pub key: Option<Secret>,
}

impl Holder {
    /// A job's first question reads the rows into `site`.
    pub fn answer(
        &mut self,
        site: &mut Option<Site>,
        question: &Question,
        addends: Addends<'_>,
    ) -> Result<Answer, Refusal> {
        let mut notices = Vec::new();
        if let Question::Open(spec) = question {
            *site = None;
            let key = self.key.unwrap_or_else(|| Secret::of_seed(spec.seed, &self.name));
            let (opened, read_notices) = self.rows.open(&self.name, spec, &self.terms, key)?;
            (*site, notices) = (Some(opened), read_notices);
        }
        let site = site.as_mut().ok_or(Malformed("a question came out of turn"))?;
        let mut answer = answer_if_it_fits(site, question, addends)?;
        if let Answer::Description(description) = &mut answer {
            description.min_peers = self.terms.min_peers;
            description.notices.append(&mut notices);
        }
        Ok(answer)
    }
}

/// An agent with no network, in the process of the rows' owner.
pub struct LocalSite {
    holder: Holder,
    site: Option<Site>,
}

impl LocalSite {
    pub fn new(name: String, rows: Rows, terms: Terms) -> Self {
        Self { holder: Holder { name, rows, terms, key: None }, site: None }
    }
}

impl Answering for LocalSite {
    fn answer(&mut self, question: &Question, addends: Addends<'_>) -> Result<Answer, String> {
        self.holder.answer(&mut self.site, question, addends).map_err(|refusal| refusal.to_string())
    }
}
