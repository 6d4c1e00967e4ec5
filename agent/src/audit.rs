//! The record of what left a site: one line of JSON for each message, written before the message is sent.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use jam_model::end_torn_line;
use jam_proto::federation::EVALUATION_JOB;
use jam_proto::federation::wire::reply::Content;
use jam_proto::federation::wire::{Failure, Hello, JobId, Reply};
use prost::Message;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::Terms;

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub version: u32,
    pub time: String,
    /// `None` for the greeting that opens a connection.
    pub job: Option<String>,
    /// What was asked.
    pub question: String,
    /// What was sent.
    pub kind: String,
    pub bytes: u64,
    /// Of the message's protobuf encoding.
    pub sha256: String,
    pub masked: bool,
    /// On the first line of a job: what the site's terms let the coordinator learn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<String>,
}

pub struct AuditLog {
    file: Mutex<File>,
    disclosure: &'static str,
}

impl AuditLog {
    pub fn open(path: &Path, terms: &Terms) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).append(true).create(true).open(path)?;
        end_torn_line(&file)?;
        Ok(Self { file: Mutex::new(file), disclosure: terms.disclosure() })
    }

    /// Records a reply and returns it. One that cannot be recorded stays home, and a failure goes in its place.
    pub(crate) fn pass(&self, reply: Reply, asked: &str) -> Reply {
        let (kind, masked) = match &reply.content {
            Some(Content::Sums(sums)) if !sums.proposals.is_empty() => ("sums and trees", sums.masked),
            Some(Content::Sums(sums)) => ("sums", sums.masked),
            Some(Content::Description(_)) => ("description", false),
            Some(Content::Members(_)) => ("members", false),
            Some(Content::Means(_)) => ("means", false),
            Some(Content::Notices(_)) => ("notices", false),
            Some(Content::Comparison(_)) => ("comparison", false),
            Some(Content::Failure(_)) => ("failure", false),
            Some(Content::Ready(ready)) if !ready.key.is_empty() => ("public key", false),
            Some(Content::Ready(_) | Content::Forgotten(_)) | None => ("acknowledgement", false),
        };
        let job = reply.ticket.map(|ticket| ticket.job);
        let Err(error) = self.record(job, asked, kind, &reply.encode_to_vec(), masked) else { return reply };
        let problem = format!("its audit log cannot be written, so it sends nothing: {error}");
        tracing::error!("{problem}");
        Reply { ticket: reply.ticket, content: Some(Content::Failure(Failure { problem })) }
    }

    pub(crate) fn record_hello(&self, hello: &Hello) -> io::Result<()> {
        self.record(None, "none", "hello", &hello.encode_to_vec(), false)
    }

    fn record(&self, job: Option<u64>, question: &str, kind: &str, message: &[u8], masked: bool) -> io::Result<()> {
        let entry = AuditEntry {
            version: 1,
            time: format!("{:.3}", jiff::Timestamp::now()),
            job: job.map(|number| match number {
                0 => "dry run".into(),
                EVALUATION_JOB => "evaluation".into(),
                _ => JobId { number }.to_string(),
            }),
            question: question.into(),
            kind: kind.into(),
            bytes: message.len() as u64,
            sha256: digest(&SHA256, message).as_ref().iter().map(|byte| format!("{byte:02x}")).collect(),
            masked,
            terms: (question == "begin").then(|| self.disclosure.into()),
        };
        let line = serde_json::to_string(&entry)? + "\n";
        let mut file = self.file.lock().expect("no holder panics");
        if job.is_none() || question == "begin" {
            end_torn_line(&file)?;
        }
        file.write_all(line.as_bytes())
    }
}
