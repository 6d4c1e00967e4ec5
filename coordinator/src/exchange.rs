//! One attempt at a job: its round trips to a fixed set of sites.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jam_learn::protocol::{Answer, Question};
use jam_learn::{Federation, JobError};
use jam_proto::federation::wire::{Begin, Peers, Ready, Reply, Request, Sum, Ticket, ToSite, reply, request, to_site};
use jam_proto::federation::{Envelope, Malformed, one_line};
use prost::Message;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::history::{self, History};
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
    /// How many of the sites must have rows.
    min_sites: usize,
    cancelled: watch::Receiver<bool>,
    ticket: Ticket,
    masked: bool,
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
        let identifiers = HashSet::new();
        Self { runtime, callees, min_sites, cancelled, ticket, masked: false, bytes_sent, identifiers, setback: None }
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
    fn describe_shares(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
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
        Ok(pool.settle(&self.identifiers).into_iter().map(Answer::Description).collect())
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
    fn require_enough_sites(&self, sites: &[usize], answers: &[Answer]) -> Result<(), JobError> {
        let is_empty = |answer: &Answer| matches!(answer, Answer::Description(description) if description.rows == 0);
        let empty: Vec<&str> = sites
            .iter()
            .zip(answers)
            .filter(|&(&site, answer)| is_empty(answer) && self.first_shard(site).is_none())
            .map(|(&site, _)| &*self.callees.roster.names[site])
            .collect();
        let left = sites.len() - empty.len();
        if empty.is_empty() || left == 0 || left >= self.min_sites {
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
    /// `shows_rows` tell whether a shard that restarts still has the same ones.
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
                Fault::Failed(problem) => (None, problem),
            };
            self.setback = setback;
            JobError::Site { site, problem }
        })
    }
}

impl Federation for Exchange<'_> {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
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
        let answers: Vec<Answer> = answers.into_iter().flatten().collect();
        self.require_enough_sites(sites, &answers)?;
        Ok(answers)
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Vec<i64>, JobError> {
        let masked = self.masked;
        let mut group: Vec<u32> = if masked { sites.iter().map(|&site| site as u32).collect() } else { Vec::new() };
        group.sort_unstable();
        let sum = Sum { question: Request::encode_question(question), sites: group };
        let mut total = vec![0; length];
        self.round_trip(sites, request::Content::Sum(sum), question.kind() == "counts", |_, content| match content {
            reply::Content::Sums(sums) if sums.masked == (masked && sites.len() > 1) => sums.add_to(&mut total),
            _ => Err(Malformed("it did not send the sums that were asked for")),
        })?;
        Ok(total)
    }

    fn bytes_sent(&self, site: usize) -> u64 {
        self.bytes_sent[site]
    }

    fn first_shard(&self, site: usize) -> Option<usize> {
        self.callees.roster.first_shard(site)
    }
}
