//! One attempt at a job: its round trips to a fixed set of sites.

mod history;

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jam_federate::protocol::{Answer, Question, Step, Sums};
use jam_federate::{Federation, JobError};
use jam_proto::federation::wire::{Begin, Peers, Ready, Reply, Request, Sum, Ticket, ToSite, reply, request, to_site};
use jam_proto::federation::{Envelope, Malformed, one_line};
use prost::Message;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use self::history::History;
use crate::pool::Pool;
use crate::roster::Roster;
use crate::sites::{Link, Sites};

/// A site whose connection breaks this often over one request is never going to answer it.
const MAX_RESENDS: usize = 10;

/// Why an attempt ended, where another attempt may succeed.
#[derive(Debug)]
pub enum Setback {
    Lost(String),
    Restarted(String),
}

pub enum Fault {
    Lost,
    Restarted,
    Failed(String),
}

impl From<Malformed> for Fault {
    fn from(malformed: Malformed) -> Self {
        Self::Failed(format!("it broke the protocol: {malformed}"))
    }
}

/// What a reply says, unless it says that there is no answer.
pub fn content_of(reply: Reply) -> Result<reply::Content, Fault> {
    match reply.content.ok_or(Malformed("its reply is empty"))? {
        reply::Content::Failure(failure) => Err(Fault::Failed(one_line(&failure.problem))),
        reply::Content::Forgotten(_) => Err(Fault::Restarted),
        content => Ok(content),
    }
}

pub struct Exchange<'a> {
    runtime: &'a Runtime,
    callees: Callees<'a>,
    /// How many of the sites must be left, and have rows.
    min_sites: usize,
    cancelled: watch::Receiver<bool>,
    ticket: Ticket,
    masked: bool,
    is_guarded: bool,
    /// Whether a total has been seen. From then on, a guarded job goes on without a site that is lost.
    has_summed: bool,
    /// For each site.
    is_lost: Vec<bool>,
    bytes_sent: Vec<u64>,
    /// The columns that the shards' first descriptions showed to be identifiers.
    identifiers: HashSet<String>,
    pub setback: Option<Setback>,
}

/// The attempt's sites, and what it takes to get a reply from one.
struct Callees<'a> {
    sites: &'a Sites,
    roster: &'a Roster,
    /// Kept where every site is a shard of one owner. Elsewhere, a restart loses keys that the others' masks need.
    history: Option<History>,
    /// For each site, the agent process that has heard all of the history.
    instances: Vec<Cell<Option<u64>>>,
}

impl Callees<'_> {
    async fn reach(&self, site: usize) -> Result<Arc<Link>, Fault> {
        let name = &self.roster.names[site];
        let shard = self.roster.shard(name);
        let link = match shard {
            Some(_) => self.sites.await_link(name).await,
            None => self.sites.reach(name).await.ok_or(Fault::Lost)?,
        };
        let changed = || Fault::Failed("it came back with another --shard; train again".into());
        if link.hello.shard.as_ref() == shard { Ok(link) } else { Err(changed()) }
    }

    /// Sends the request again on each new connection, until the site replies or is lost.
    async fn call(&self, site: usize, ticket: Ticket, request: &[ToSite]) -> Result<Reply, Fault> {
        for _ in 0..=MAX_RESENDS {
            let (link, instance) = (self.reach(site).await?, &self.instances[site]);
            if let Some(history) = self.history.as_ref().filter(|_| instance.get() != Some(link.hello.instance)) {
                instance.set(None);
                if !history.repeat(site, &link).await? {
                    continue;
                }
                instance.set(Some(link.hello.instance));
            }
            if let Some(reply) = link.call(ticket, request).await {
                return Ok(reply?);
            }
        }
        Err(Fault::Lost)
    }
}

impl<'a> Exchange<'a> {
    pub fn new(
        runtime: &'a Runtime,
        sites: &'a Sites,
        roster: &'a Roster,
        min_sites: usize,
        cancelled: watch::Receiver<bool>,
        ticket: Ticket,
    ) -> Self {
        let (bytes_sent, instances) = (vec![0; roster.names.len()], vec![Cell::new(None); roster.names.len()]);
        let callees = Callees { sites, roster, history: None, instances };
        Self {
            runtime,
            callees,
            min_sites,
            cancelled,
            ticket,
            masked: false,
            is_guarded: false,
            has_summed: false,
            is_lost: vec![false; roster.names.len()],
            bytes_sent,
            identifiers: HashSet::new(),
            setback: None,
        }
    }

    /// The sites that the attempt has gone on without.
    pub fn lost(&self) -> Vec<String> {
        let names = self.callees.roster.names.iter().zip(&self.is_lost);
        names.filter(|(_, is_lost)| **is_lost).map(|(name, _)| name.clone()).collect()
    }

    fn present(&self, sites: &[usize]) -> Vec<usize> {
        sites.iter().copied().filter(|&site| !self.is_lost[site]).collect()
    }

    /// Starts the attempt at every site, and passes round their keys if any of them wants masks.
    pub fn begin(&mut self) -> Result<(), JobError> {
        let roster = self.callees.roster;
        let all: Vec<usize> = (0..roster.names.len()).collect();
        let owners: Vec<u32> = all.iter().map(|&site| roster.first_shard(site).unwrap_or(site) as u32).collect();
        let has_shards = all.iter().any(|&site| roster.first_shard(site).is_some());
        let mut cancelled = self.cancelled.clone();
        self.masked = self.runtime.block_on(async {
            let mut masked = has_shards && owners.iter().any(|&owner| owner != 0);
            for &site in &all {
                tokio::select! {
                    link = self.callees.reach(site) => masked |= link.is_ok_and(|link| link.hello.wants_masks),
                    Ok(_) = cancelled.wait_for(|cancelled| *cancelled) => return Err(JobError::Cancelled),
                }
            }
            Ok(masked)
        })?;
        self.callees.history = (has_shards && !self.masked).then(History::default);
        let (masked, mut replies) = (self.masked, vec![Ready::default(); all.len()]);
        self.round_trip(&all, request::Content::Begin(Begin { masked }), true, |site, content| {
            match content {
                reply::Content::Ready(ready) if ready.key.len() == if masked { 32 } else { 0 } => replies[site] = ready,
                _ => return Err(Malformed("it sent no usable key")),
            }
            Ok(())
        })?;
        if let Some(&site) = all.iter().find(|&&site| replies[site].listing != replies[owners[site] as usize].listing) {
            let problem = format!(
                "it sees other files than {} does, so rows would be missed or read twice; \
                 give every shard the same --data, and train once its files are complete",
                roster.names[owners[site] as usize]
            );
            return Err(JobError::Site { site: roster.names[site].clone(), problem });
        }
        let peers = Peers { keys: replies.into_iter().map(|ready| ready.key).collect(), owners };
        if masked { self.round_trip(&all, request::Content::Peers(peers), false, |_, _| Ok(())) } else { Ok(()) }
    }

    /// The descriptions of one owner's shards, brought into line with what one agent would say of all their rows.
    fn describe_shares(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        let mut pool = self.pool(sites, question)?;
        let disputes = pool.disputes();
        if let (Question::Open(spec), [_, ..]) = (question, &disputes[..]) {
            let mut spec = spec.clone();
            spec.categorical.extend(disputes.iter().map(|dispute| dispute.column.clone()));
            pool = self.pool(sites, &Question::Open(spec))?;
        }
        if let Question::Open(_) = question {
            self.identifiers = pool.judge(&disputes).map_err(JobError::Data)?;
        }
        Ok(pool.settle(&self.identifiers).into_iter().map(Answer::Description).map(Some).collect())
    }

    fn pool(&mut self, sites: &[usize], question: &Question) -> Result<Pool<'a>, JobError> {
        let (roster, mut pool) = (self.callees.roster, Pool::default());
        let question = request::Content::Ask(Request::encode_question(question));
        self.round_trip(sites, question, true, |position, content| match content {
            reply::Content::Description(own) => pool.add(&roster.names[sites[position]], position, own.try_into()?),
            _ => Err(Malformed("its reply does not answer the question")),
        })?;
        Ok(pool)
    }

    /// Fails if the sites that describe no rows leave too few. If none has rows, the job itself says why.
    fn require_enough_sites(&self, sites: &[usize], answers: &[Option<Answer>]) -> Result<(), JobError> {
        let is_empty =
            |answer: &Option<Answer>| matches!(answer, Some(Answer::Description(description)) if description.rows == 0);
        let empty: Vec<&str> = sites
            .iter()
            .zip(answers)
            .filter(|&(&site, answer)| is_empty(answer) && self.first_shard(site).is_none())
            .map(|(&site, _)| &*self.callees.roster.names[site])
            .collect();
        let left = answers.iter().flatten().count() - empty.len();
        // In local training an empty site is normal.
        if empty.is_empty() || left == 0 || left >= self.min_sites || !self.callees.sites.patience.sites_return {
            return Ok(());
        }
        let problem = format!(
            "too few labelled rows to take part, which leaves {left} of the {} sites that the job needs; \
             check the data there, or lower --min-sites",
            self.min_sites
        );
        Err(JobError::Site { site: empty.join(", "), problem })
    }

    /// Gives each reply to `take` as it arrives, with its position in `sites`. The replies to a request that
    /// `shows_rows` tell whether a shard that restarts still has the same ones. Sites that the job has gone on without, or
    /// now goes on without, give none.
    fn round_trip(
        &mut self,
        sites: &[usize],
        content: request::Content,
        shows_rows: bool,
        mut take: impl FnMut(usize, reply::Content) -> Result<(), Malformed>,
    ) -> Result<(), JobError> {
        self.ticket.sequence += 1;
        let (ticket, callees, roster) = (self.ticket, &self.callees, self.callees.roster);
        let request = Request { ticket: Some(ticket), content: Some(content) };
        let parts = ToSite::from(to_site::Content::Request(request)).split();
        let request = &parts;
        let mut digests = vec![0; if shows_rows && callees.history.is_some() { roster.names.len() } else { 0 }];
        let mut calls: FuturesUnordered<_> = (sites.iter().enumerate())
            .filter(|&(_, &site)| !self.is_lost[site])
            .map(|(position, &site)| async move { (position, callees.call(site, ticket, request).await) })
            .collect();
        let gather = async {
            while let Some((position, reply)) = calls.next().await {
                let taken = reply.and_then(|reply| {
                    self.bytes_sent[sites[position]] += reply.encoded_len() as u64;
                    if let Some(digest) = digests.get_mut(sites[position]) {
                        *digest = history::digest(&reply);
                    }
                    Ok(take(position, content_of(reply)?)?)
                });
                let (site, left) = (sites[position], self.is_lost.iter().filter(|&&is_lost| !is_lost).count() - 1);
                let may_go_on = self.is_guarded && self.has_summed && left >= self.min_sites.max(1);
                if matches!(taken, Err(Fault::Lost)) && may_go_on && roster.first_shard(site).is_none() {
                    tracing::warn!(
                        job = ticket.job,
                        site = roster.names[site],
                        "a site was lost, and the job goes on without it"
                    );
                    self.is_lost[site] = true;
                    continue;
                }
                taken.map_err(|fault| (roster.names[sites[position]].clone(), fault))?;
            }
            Ok(())
        };
        // On a single-threaded runtime, this thread does the sending and receiving itself.
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                Ok(_) = self.cancelled.wait_for(|cancelled| *cancelled) => Err(JobError::Cancelled),
                outcome = gather => Ok(outcome),
            }
        })?;
        drop(calls);
        if let Some(history) = &mut self.callees.history {
            history.record(ticket, parts, sites, digests);
        }
        outcome.map_err(|(site, fault): (String, Fault)| {
            let (setback, problem) = match fault {
                Fault::Lost => (Some(Setback::Lost(site.clone())), "it was lost".into()),
                Fault::Restarted => (Some(Setback::Restarted(site.clone())), "its agent restarted".into()),
                Fault::Failed(problem) => match self.lost().as_slice() {
                    [] => (None, problem),
                    lost => (None, format!("after the loss of {}: {problem}", lost.join(", "))),
                },
            };
            self.setback = setback;
            JobError::Site { site, problem }
        })
    }
}

impl Federation for Exchange<'_> {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        self.is_guarded |= matches!(question, Question::Step(Step::Guard(_)));
        if self.callees.history.is_some() && question.kind() == "describe" {
            return self.describe_shares(sites, question);
        }
        let mut answers = vec![None; sites.len()];
        self.round_trip(
            sites,
            request::Content::Ask(Request::encode_question(question)),
            false,
            |position, content| {
                answers[position] = Some(content.try_into()?);
                Ok(())
            },
        )?;
        self.require_enough_sites(sites, &answers)?;
        Ok(answers)
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Sums, JobError> {
        let mut sum = Sum { question: Request::encode_question(question), ..Sum::default() };
        loop {
            let sites = self.present(sites);
            if sites.is_empty() {
                return Err(JobError::Data(format!(
                    "with the loss of {}, no site is left to give sums",
                    self.lost().join(", ")
                )));
            }
            let mut group: Vec<u32> = sites.iter().map(|&site| site as u32).collect();
            group.sort_unstable();
            let request = request::Content::Sum(Sum { sites: group, ..sum });
            let (mut numbers, mut proposals) = (vec![0; length], vec![Vec::new(); sites.len()]);
            let is_masked = self.masked && sites.len() > 1;
            // A reply that comes too late could complete this total, so it counts as seen from now on.
            self.has_summed = true;
            self.round_trip(&sites, request, question.kind() == "counts", |position, content| match content {
                reply::Content::Sums(sums) if sums.masked == is_masked => {
                    proposals[position] = sums.read_proposals()?;
                    sums.add_to(&mut numbers)
                }
                _ => Err(Malformed("it did not send the sums that were asked for")),
            })?;
            if sites.iter().all(|&site| !self.is_lost[site]) {
                return Ok(Sums { numbers, proposals: proposals.concat() });
            }
            // Without the lost site's masks, the others' do not cancel.
            sum = Sum { again: true, ..Sum::default() };
        }
    }

    fn is_lost(&self, site: usize) -> bool {
        self.is_lost[site]
    }

    fn bytes_sent(&self, site: usize) -> u64 {
        self.bytes_sent[site]
    }

    fn first_shard(&self, site: usize) -> Option<usize> {
        self.callees.roster.first_shard(site)
    }
}
