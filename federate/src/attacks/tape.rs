//! Records everything that a job asks and is told.

use jam_learn::Secret;
use jam_learn::fixed::add_into;
use jam_model::Model;
use jam_table::bins::Encoding;

use super::banks::{Banks, NAMES};
use crate::protocol::{Addends, Answer, Question, Step, Sums};
use crate::{Federation, JobError, JobSpec, Policy, Site, SumKind, run_job};

pub struct Exchange {
    pub question: Question,
    /// Empty unless the question is for sums.
    pub total: Vec<i64>,
    /// The total less that of the other sites, had the first site been lost with its answer on the way.
    pub lost_part: Vec<i64>,
}

pub struct Tape {
    pub exchanges: Vec<Exchange>,
    sites: Vec<Site>,
    sums: SumKind,
    ends_at_bins: bool,
}

pub fn open(banks: &Banks, bank: usize, spec: &JobSpec, policy: &Policy) -> Site {
    Site::open(NAMES[bank], banks.table(bank, spec), spec, policy, Secret::of_seed(7, NAMES[bank])).unwrap()
}

impl Tape {
    pub fn of_job(banks: &Banks, spec: &JobSpec, policy: &Policy) -> (Self, Model) {
        let (tape, model) = Self::record(banks, spec, policy, false);
        (tape, model.unwrap())
    }

    pub fn up_to_bins(banks: &Banks, spec: &JobSpec, policy: &Policy) -> Self {
        Self::record(banks, spec, policy, true).0
    }

    fn record(banks: &Banks, spec: &JobSpec, policy: &Policy, ends_at_bins: bool) -> (Self, Result<Model, JobError>) {
        let sites = (0..NAMES.len()).map(|bank| open(banks, bank, spec, policy)).collect();
        let mut tape = Self { exchanges: Vec::new(), sites, sums: policy.sums, ends_at_bins };
        let model = run_job(spec, &NAMES.map(String::from), &mut tape, &mut |_| {});
        (tape, model)
    }

    pub fn steps(&self) -> impl Iterator<Item = (&Step, &Exchange)> {
        self.exchanges.iter().filter_map(|exchange| match &exchange.question {
            Question::Step(step) => Some((step, exchange)),
            Question::Open(_) => None,
        })
    }

    pub fn encoding(&self) -> &Encoding {
        let binning =
            self.steps().find_map(|(step, _)| if let Step::Bin(binning) = step { Some(binning) } else { None });
        &binning.expect("every job agrees on bins").encoding
    }
}

fn sums_of(answer: Answer) -> Sums {
    let Answer::Sums(sums) = answer else { panic!("the answer is not sums") };
    sums
}

impl Federation for Tape {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        self.exchanges.push(Exchange { question: question.clone(), total: Vec::new(), lost_part: Vec::new() });
        if self.ends_at_bins && matches!(question, Question::Step(Step::Bin(_))) {
            return Err(JobError::Cancelled);
        }
        Ok(sites.iter().map(|&site| Some(self.sites[site].answer(question, Addends::ALONE).unwrap())).collect())
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Sums, JobError> {
        assert_eq!(sites, [0, 1, 2]);
        let (mut total, mut others) = (Sums { numbers: vec![0; length], proposals: Vec::new() }, vec![0; length]);
        for (index, site) in self.sites.iter_mut().enumerate() {
            let sums = sums_of(site.answer(question, Addends { sites: &[0, 1, 2], owners: 3 }).unwrap());
            add_into(&mut total.numbers, &sums.numbers);
            match (index, self.sums) {
                (0, _) => {}
                (_, SumKind::Exact) => add_into(&mut others, &sums.numbers),
                (_, SumKind::Guarded) => {
                    let again = site.answer_again(Addends { sites: &[1, 2], owners: 2 });
                    add_into(&mut others, &sums_of(again.unwrap()).numbers);
                }
            }
            total.proposals.extend(sums.proposals);
        }
        let lost_part = total.numbers.iter().zip(others).map(|(all, others)| all.wrapping_sub(others)).collect();
        self.exchanges.push(Exchange { question: question.clone(), total: total.numbers.clone(), lost_part });
        Ok(total)
    }

    fn bytes_sent(&self, _: usize) -> u64 {
        0
    }
}
