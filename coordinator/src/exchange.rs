//! One attempt at a job: its round trips to a fixed set of sites.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jam_learn::protocol::{Answer, Question};
use jam_learn::{Federation, JobError};
use jam_proto::federation::wire::{Begin, Peers, Reply, Request, Sum, Ticket, ToSite, reply, request, to_site};
use jam_proto::federation::{Envelope, Malformed, printable};
use prost::Message;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::sites::Sites;

/// A site whose connection breaks this often over one request is never going to answer it.
const MAX_RESENDS: usize = 10;

/// Why an attempt ended, where another attempt may succeed.
#[derive(Debug)]
pub enum Setback {
    Lost(String),
    Restarted(String),
}

enum Fault {
    Lost,
    Restarted,
    Failed(String),
}

impl From<Malformed> for Fault {
    fn from(malformed: Malformed) -> Self {
        Self::Failed(format!("it broke the protocol: {malformed}"))
    }
}

pub struct Exchange<'a> {
    runtime: &'a Runtime,
    sites: &'a Sites,
    names: &'a [String],
    /// How many of them must have rows.
    min_sites: usize,
    cancelled: watch::Receiver<bool>,
    ticket: Ticket,
    masked: bool,
    bytes_sent: Vec<u64>,
    pub setback: Option<Setback>,
}

impl<'a> Exchange<'a> {
    pub fn new(
        runtime: &'a Runtime,
        sites: &'a Sites,
        names: &'a [String],
        min_sites: usize,
        cancelled: watch::Receiver<bool>,
        ticket: Ticket,
    ) -> Self {
        let bytes_sent = vec![0; names.len()];
        Self { runtime, sites, names, min_sites, cancelled, ticket, masked: false, bytes_sent, setback: None }
    }

    /// Starts the attempt at every site, and passes round their keys if any of them wants masks.
    pub fn begin(&mut self) -> Result<(), JobError> {
        let all: Vec<usize> = (0..self.names.len()).collect();
        let mut cancelled = self.cancelled.clone();
        self.masked = self.runtime.block_on(async {
            let mut masked = false;
            for name in self.names {
                tokio::select! {
                    link = self.sites.reach(name) => masked |= link.is_some_and(|link| link.hello.wants_masks),
                    Ok(_) = cancelled.wait_for(|cancelled| *cancelled) => return Err(JobError::Cancelled),
                }
            }
            Ok(masked)
        })?;
        let (masked, mut keys) = (self.masked, vec![Default::default(); all.len()]);
        self.round_trip(&all, request::Content::Begin(Begin { masked }), |site, content| {
            match content {
                reply::Content::Ready(ready) if ready.key.len() == if masked { 32 } else { 0 } => {
                    keys[site] = ready.key
                }
                _ => return Err(Malformed("it sent no usable key")),
            }
            Ok(())
        })?;
        if masked { self.round_trip(&all, request::Content::Peers(Peers { keys }), |_, _| Ok(())) } else { Ok(()) }
    }

    /// Fails if the sites that describe no rows leave too few. If none has rows, the job itself says why.
    fn require_enough_sites(&self, sites: &[usize], answers: &[Answer]) -> Result<(), JobError> {
        let is_empty = |answer: &Answer| matches!(answer, Answer::Description(description) if description.rows == 0);
        let empty: Vec<&str> = sites
            .iter()
            .zip(answers)
            .filter(|(_, answer)| is_empty(answer))
            .map(|(&site, _)| &*self.names[site])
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

    /// Gives each reply to `take` as it arrives, with its position in `sites`.
    fn round_trip(
        &mut self,
        sites: &[usize],
        content: request::Content,
        mut take: impl FnMut(usize, reply::Content) -> Result<(), Malformed>,
    ) -> Result<(), JobError> {
        self.ticket.sequence += 1;
        let (ticket, hub, names) = (self.ticket, self.sites, self.names);
        let request = Request { ticket: Some(ticket), content: Some(content) };
        let request = &ToSite::from(to_site::Content::Request(request)).split();
        let mut calls: FuturesUnordered<_> = (sites.iter().enumerate())
            .map(|(position, &site)| async move { (position, call(hub, &names[site], ticket, request).await) })
            .collect();
        let gather = async {
            while let Some((position, reply)) = calls.next().await {
                let taken = reply.and_then(|reply| {
                    self.bytes_sent[sites[position]] += reply.encoded_len() as u64;
                    match reply.content.ok_or(Malformed("its reply is empty"))? {
                        reply::Content::Failure(failure) => Err(Fault::Failed(printable(&failure.problem))),
                        reply::Content::Forgotten(_) => Err(Fault::Restarted),
                        content => Ok(take(position, content)?),
                    }
                });
                taken.map_err(|fault| (names[sites[position]].clone(), fault))?;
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

/// Sends the request again on each new connection, until the site replies or is lost.
async fn call(sites: &Sites, name: &str, ticket: Ticket, request: &[ToSite]) -> Result<Reply, Fault> {
    for _ in 0..=MAX_RESENDS {
        let link = sites.reach(name).await.ok_or(Fault::Lost)?;
        if let Some(reply) = link.call(ticket, request).await {
            return Ok(reply?);
        }
    }
    Err(Fault::Lost)
}

impl Federation for Exchange<'_> {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
        let mut answers = vec![None; sites.len()];
        self.round_trip(sites, request::Content::Ask(Request::encode_question(question)), |position, content| {
            answers[position] = Some(content.try_into()?);
            Ok(())
        })?;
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
        self.round_trip(sites, request::Content::Sum(sum), |_, content| match content {
            reply::Content::Sums(sums) if sums.masked == (masked && sites.len() > 1) => sums.add_to(&mut total),
            _ => Err(Malformed("it did not send the sums that were asked for")),
        })?;
        Ok(total)
    }

    fn bytes_sent(&self, site: usize) -> u64 {
        self.bytes_sent[site]
    }
}
