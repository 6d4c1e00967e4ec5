//! Answers the coordinator's requests, one at a time. It has no sockets and no clock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jam_federate::Site;
use jam_federate::protocol::{Addends, Answer};
use jam_io::{ReadError, listing_digest};
use jam_learn::Secret;
use jam_proto::federation::Malformed;
use jam_proto::federation::wire::{Failure, Forgotten, Ready, Reply, Request, Sum, Sums, Ticket, reply, request};

use crate::holder::Holder;
use crate::masks::Masks;
use crate::{Refusal, Rows, Terms};

struct Attempt {
    /// That of the latest request.
    ticket: Ticket,
    /// The latest reply, to send again if the connection lost it.
    reply: Option<(Reply, &'static str)>,
    masks: Option<Masks>,
    site: Option<Site>,
}

pub struct Worker {
    holder: Holder,
    attempt: Option<Attempt>,
}

impl Worker {
    pub fn new(name: String, rows: Rows, terms: Terms, key: Option<Secret>) -> Self {
        Self { holder: Holder { name, rows, terms, key }, attempt: None }
    }

    pub fn end_job(&mut self) {
        if let Some(attempt) = self.attempt.take() {
            tracing::info!(job = attempt.ticket.job, "job ended");
        }
    }

    pub fn stop_flag(&self) -> Option<Arc<AtomicBool>> {
        self.attempt.as_ref()?.site.as_ref()?.stop_flag()
    }

    /// The reply, and a word for what was asked.
    pub fn handle(&mut self, request: Request) -> (Reply, &'static str) {
        let ticket = request.ticket.unwrap_or_default();
        let reply_with = |content| Reply { ticket: Some(ticket), content: Some(content) };
        // An attempt begins a second time when the coordinator repeats it for a shard that has missed some of it.
        let begins_again = |own: &Attempt| {
            matches!(request.content, Some(request::Content::Begin(_))) && ticket.sequence < own.ticket.sequence
        };
        let is_same = |own: &Attempt| (own.ticket.job, own.ticket.attempt) == (ticket.job, ticket.attempt);
        let current = self.attempt.take().filter(|own| is_same(own) && !begins_again(own));
        let mut attempt = match (current, &request.content) {
            (Some(attempt), _) => attempt,
            (None, Some(request::Content::Begin(begin))) => {
                tracing::info!(job = ticket.job, masked = begin.masked, "job started");
                Attempt { ticket, reply: None, masks: begin.masked.then(Masks::new), site: None }
            }
            (None, _) => return (reply_with(reply::Content::Forgotten(Forgotten {})), "unknown"),
        };
        let reply = match attempt.reply.take() {
            Some(latest) if ticket.sequence <= attempt.ticket.sequence => latest,
            _ => {
                attempt.ticket = ticket;
                let mut asked = "unknown";
                let answer = AssertUnwindSafe(|| self.answer(&mut attempt, request.content, &mut asked));
                let content = catch_unwind(answer).unwrap_or(Err(Refusal::Panicked)).unwrap_or_else(|refusal| {
                    attempt.site = None;
                    self.failure(ticket, &refusal)
                });
                (reply_with(content), asked)
            }
        };
        attempt.reply = Some(reply.clone());
        self.attempt = Some(attempt);
        reply
    }

    fn failure(&self, ticket: Ticket, refusal: &Refusal) -> reply::Content {
        tracing::error!(job = ticket.job, "{refusal}");
        let problem = match refusal {
            Refusal::Unreadable(error) if self.holder.key.is_some() => error.without_values(),
            other => other.to_string(),
        };
        reply::Content::Failure(Failure { problem })
    }

    fn answer(
        &mut self,
        attempt: &mut Attempt,
        content: Option<request::Content>,
        asked: &mut &'static str,
    ) -> Result<reply::Content, Refusal> {
        match content.ok_or(Malformed("the request is empty"))? {
            request::Content::Begin(_) => {
                *asked = "begin";
                let key = attempt.masks.as_ref().map(|masks| masks.public.as_bytes().to_vec());
                let listing = self.fix_listing()?;
                self.holder.terms.policy.pools_shares =
                    listing.is_some() && key.is_none() && self.holder.terms.may_pool();
                Ok(reply::Content::Ready(Ready { key: key.unwrap_or_default().into(), listing }))
            }
            request::Content::Peers(peers) => {
                *asked = "keys";
                let masks = attempt.masks.as_mut().ok_or(Malformed("keys came for a job without masks"))?;
                masks.meet(&peers.keys, &peers.owners)?;
                Ok(reply::Content::Ready(Ready::default()))
            }
            request::Content::Ask(question) => Ok(self.ask(attempt, &question, Addends::ALONE, asked)?.into()),
            request::Content::Sum(sum) => Ok(reply::Content::Sums(self.sum(attempt, &sum, asked)?)),
        }
    }

    /// A shard lists the data set, and for this attempt will cut its share from no other listing.
    fn fix_listing(&mut self) -> Result<Option<u64>, ReadError> {
        let Rows::Files { sources, options, .. } = &mut self.holder.rows else { return Ok(None) };
        let Some(share) = &mut options.share else { return Ok(None) };
        share.listing = Some(listing_digest(sources)?);
        Ok(share.listing)
    }

    fn sum(&mut self, attempt: &mut Attempt, sum: &Sum, asked: &mut &'static str) -> Result<Sums, Refusal> {
        let peers =
            attempt.masks.as_ref().map_or(0, |masks| masks.one_of_each_owner(&sum.sites).len().saturating_sub(1));
        if peers < self.holder.terms.min_peers as usize {
            return Err(Refusal::Terms(format!(
                "it sends sums only when masked with at least {} other site(s), and this job has {peers}; \
                 connect more sites, or ask its owner to lower --min-peers",
                self.holder.terms.min_peers
            )));
        }
        // Without masks the coordinator sees these sums by themselves, so they carry all of the noise.
        let owners = if self.holder.key.is_none() { sum.sites.len() } else { 1 + peers };
        let addends = Addends { sites: &sum.sites, owners };
        let answer = if sum.again {
            *asked = "again";
            attempt.site.as_ref().ok_or(Malformed("a question came out of turn"))?.answer_again(addends)?
        } else {
            self.ask(attempt, &sum.question, addends, asked)?
        };
        let Answer::Sums(mut sums) = answer else {
            return Err(Malformed("it asked for the total of an answer that is no sum").into());
        };
        let message = match &mut attempt.masks {
            Some(masks) if sum.sites.len() > 1 => {
                masks.apply(&sum.sites, attempt.ticket.sequence, &mut sums.numbers)?;
                Sums::masked(sums.numbers)
            }
            _ => Sums::plain(sums.numbers),
        };
        Ok(message.with_proposals(&sums.proposals))
    }

    fn ask(
        &mut self,
        attempt: &mut Attempt,
        question: &[u8],
        addends: Addends<'_>,
        asked: &mut &'static str,
    ) -> Result<Answer, Refusal> {
        let question = Request::decode_question(question)?;
        *asked = question.kind();
        self.holder.answer(&mut attempt.site, &question, addends)
    }
}
