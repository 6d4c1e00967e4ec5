//! What an attempt has asked so far. A shard's state follows from its rows and those requests, so one that restarts
//! catches up by answering them again. They hold settings and trees, and do not grow with the rows.

use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use jam_proto::federation::wire::{Reply, Ticket, ToSite};
use prost::Message;

use super::{Fault, content_of};
use crate::sites::Link;

#[derive(Default)]
pub struct History(Vec<Asked>);

struct Asked {
    ticket: Ticket,
    request: Vec<ToSite>,
    /// Shared with the request before, which nearly always went to the same ones.
    sites: Rc<[usize]>,
    /// Of each site's reply, if they are to be compared.
    digests: Vec<u64>,
}

pub fn digest(reply: &Reply) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&reply.encode_to_vec());
    hasher.finish()
}

impl History {
    pub fn record(&mut self, ticket: Ticket, request: Vec<ToSite>, sites: &[usize], digests: Vec<u64>) {
        let same = self.0.last().filter(|last| *last.sites == *sites).map(|last| last.sites.clone());
        self.0.push(Asked { ticket, request, sites: same.unwrap_or_else(|| sites.into()), digests });
    }

    /// Asks a site all that it was asked before. Returns whether the link lasted, and fails as a restart if the site's
    /// rows are no longer the same.
    pub async fn repeat(&self, site: usize, link: &Link) -> Result<bool, Fault> {
        if let Some(first) = self.0.first() {
            tracing::info!(
                job = first.ticket.job,
                site = link.hello.site,
                requests = self.0.len(),
                "a shard catches up"
            );
        }
        for asked in self.0.iter().filter(|asked| asked.sites.contains(&site)) {
            let Some(reply) = link.call(asked.ticket, &asked.request).await.transpose()? else { return Ok(false) };
            let differs = asked.digests.get(site).is_some_and(|&earlier| earlier != digest(&reply));
            content_of(reply)?;
            if differs {
                return Err(Fault::Restarted);
            }
        }
        Ok(true)
    }
}
