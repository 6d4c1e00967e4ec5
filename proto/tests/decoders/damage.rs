//! Feeds damaged input to everything that reads another party's bytes. The property tests and the fuzzer share it.
//!
//! Random bytes seldom get past a decoder's first field, so most checks take a message from a real job and edit it.

use std::sync::LazyLock;

use jam_federate::protocol::{self, Addends, Answer, Question};
use jam_federate::{Federation, JobError, JobSpec, Policy, Site, SumKind, run_job};
use jam_learn::{Secret, Settings};
use jam_model::{Model, Scorer};
use jam_proto::federation::wire::{FromSite, Reply, Request, Sums, ToSite, from_site, reply};
use jam_proto::federation::{Assembler, Credentials, Invite};
use jam_table::bins::BinMatrix;
use jam_table::{Column, Table, Values};
use prost::Message;

const SITE: &str = "north";

fn table() -> Table {
    let rows = 0..90usize;
    let numbers = |name: &str, step: usize| Column {
        name: name.into(),
        values: Values::Numbers(rows.clone().map(|row| (row * step % 23) as f32).collect()),
    };
    let categories = |name: &str, of: &dyn Fn(usize) -> &'static str| Column {
        name: name.into(),
        values: Values::Categories(rows.clone().map(|row| Some(of(row))).collect()),
    };
    let city = categories("city", &|row| ["Oslo", "Porto", "Graz"][row % 3]);
    let label = categories("fraud", &|row| if row * 7 % 23 > 14 || row % 12 == 0 { "yes" } else { "no" });
    Table { rows: rows.len(), columns: vec![numbers("amount", 7), numbers("age", 5), city, label], ..Table::default() }
}

fn spec() -> JobSpec {
    let learners = ["tree", "bayes", "knn", "rules", "joint-booster"].map(String::from).into();
    let settings = Settings::parse(["joint-booster.trees=2"]).unwrap();
    JobSpec { label: "fraud".into(), learners, settings, ..JobSpec::default() }
}

fn open_site(sums: SumKind) -> Site {
    Site::open(SITE, table(), &spec(), &Policy { sums, ..Policy::default() }, Secret::of_seed(0, SITE)).unwrap()
}

/// One real site behind the wire's encodings. It can have one reply edited on the way.
struct Loopback<'a> {
    site: Site,
    questions: Vec<Vec<u8>>,
    edit: Option<(usize, &'a [u8])>,
}

fn refusal(problem: impl ToString) -> JobError {
    JobError::Site { site: SITE.into(), problem: problem.to_string() }
}

impl Loopback<'_> {
    fn run(sums: SumKind, edit: Option<(usize, &[u8])>) -> (Result<Model, JobError>, Vec<Vec<u8>>) {
        let mut federation = Loopback { site: open_site(sums), questions: Vec::new(), edit };
        (run_job(&spec(), &[SITE.into()], &mut federation, &mut drop), federation.questions)
    }

    fn round_trip(&mut self, question: &Question, is_sum: bool) -> Result<reply::Content, JobError> {
        let content = match self.site.answer(question, Addends::ALONE).map_err(refusal)? {
            Answer::Sums(sums) if is_sum => {
                reply::Content::Sums(Sums::plain(sums.numbers).with_proposals(&sums.proposals))
            }
            other => other.into(),
        };
        let mut bytes = Reply { ticket: None, content: Some(content) }.encode_to_vec();
        if let Some((_, edits)) = self.edit.filter(|(step, _)| *step == self.questions.len()) {
            bytes = edited(&bytes, edits);
        }
        self.questions.push(Request::encode_question(question).into());
        Reply::decode(bytes.as_slice()).map_err(refusal)?.content.ok_or_else(|| refusal("empty"))
    }
}

impl Federation for Loopback<'_> {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        sites.iter().map(|_| self.round_trip(question, false)?.try_into().map(Some).map_err(refusal)).collect()
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<protocol::Sums, JobError> {
        let mut total = protocol::Sums { numbers: vec![0; length], proposals: Vec::new() };
        for _ in sites {
            let reply::Content::Sums(sums) = self.round_trip(question, true)? else { return Err(refusal("no sums")) };
            sums.add_to(&mut total.numbers).map_err(refusal)?;
            total.proposals.extend(sums.read_proposals().map_err(refusal)?);
        }
        Ok(total)
    }

    fn bytes_sent(&self, _site: usize) -> u64 {
        0
    }
}

/// A job that nothing disturbed.
pub struct Clean {
    sums: SumKind,
    pub model: Vec<u8>,
    questions: Vec<Vec<u8>>,
}

pub static CLEAN: LazyLock<[Clean; 2]> = LazyLock::new(|| {
    [SumKind::Exact, SumKind::Guarded].map(|sums| {
        let (model, questions) = Loopback::run(sums, None);
        Clean { sums, model: model.unwrap().to_bytes(), questions }
    })
});

/// One of the jobs, and one of its steps.
fn pick(step: usize) -> (&'static Clean, usize) {
    let job = &CLEAN[step % 2];
    (job, step / 2 % job.questions.len())
}

/// Each three bytes of `edits` are a position and the byte to put there. Two left over say where to cut it short.
fn edited(message: &[u8], edits: &[u8]) -> Vec<u8> {
    let mut bytes = message.to_vec();
    let position = |low, high| usize::from(u16::from_le_bytes([low, high])) % message.len();
    let (edits, rest) = edits.as_chunks();
    edits.iter().for_each(|&[low, high, byte]| bytes[position(low, high)] = byte);
    if let &[low, high] = rest {
        bytes.truncate(position(low, high));
    }
    bytes
}

/// Returns whether the model was accepted. If so, it must give probabilities for rows that reach every bin.
fn use_model(bytes: &[u8]) -> bool {
    let Ok(model) = Model::from_bytes(bytes) else { return false };
    let mut bins = BinMatrix::new(256, model.encoding.features.len());
    for (index, feature) in model.encoding.features.iter().enumerate() {
        (0..256).for_each(|row| bins.set(row, index, ((row + row / 16 * index) % feature.bin_count()) as u8));
    }
    let scorer = Scorer::new(&model);
    for row in scorer.score_bins(&bins).chunks(model.summary.classes.len()) {
        assert!((row.iter().sum::<f32>() - 1.0).abs() < 1e-3, "these are not probabilities: {row:?}");
    }
    scorer.reasons(&bins, 7);
    true
}

/// Returns whether the edited file was accepted. Its checksum is repaired, as that of a crafted file would be.
pub fn model_file(edits: &[u8]) -> bool {
    let mut bytes = edited(&CLEAN[0].model[..CLEAN[0].model.len() - 4], edits);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    use_model(&bytes)
}

/// Returns whether the site answered the edited question.
pub fn question(step: usize, edits: &[u8]) -> bool {
    let (job, step) = pick(step);
    let (before, after) = job.questions.split_at(step);
    let Ok(question) = Request::decode_question(&edited(&after[0], edits)) else { return false };
    let mut site = open_site(job.sums);
    for earlier in before {
        site.answer(&Request::decode_question(earlier).unwrap(), Addends::ALONE).unwrap();
    }
    let is_answered = site.answer(&question, Addends::ALONE).is_ok();
    // What the site accepted must not upset the steps that build on it.
    let mut later = after[1..].iter().map(|bytes| Request::decode_question(bytes).unwrap());
    let _ = is_answered && later.all(|question| site.answer(&question, Addends::ALONE).is_ok());
    is_answered
}

/// Returns whether the job with the edited reply made a model.
pub fn reply(step: usize, edits: &[u8]) -> bool {
    let (job, step) = pick(step);
    let Ok(model) = Loopback::run(job.sums, Some((step, edits))).0 else { return false };
    assert!(use_model(&model.to_bytes()), "a job made a model that cannot be loaded");
    true
}

/// Every decoder, on the same bytes.
pub fn raw(bytes: &[u8]) {
    use_model(bytes);
    let _ = Request::decode_question(bytes);
    let _ = ToSite::decode(bytes).map(|message| Assembler::default().push(message));
    let whole = FromSite::decode(bytes).ok().and_then(|message| Assembler::default().push(message).ok()?);
    if let Some(from_site::Content::Reply(Reply { content: Some(content), .. })) = whole.and_then(|whole| whole.content)
    {
        let _ = Answer::try_from(content);
    }
    if let Ok(sums) = Sums::decode(bytes) {
        let _ = (sums.add_to(&mut vec![0; sums.length as usize % 4096]), sums.read_proposals());
    }
    let text = String::from_utf8_lossy(bytes);
    let _ = (format!("jam1.{text}").parse::<Invite>(), Credentials::parse(&text));
}
