//! Members that are judged on the latest rows have learned nothing from them, nor from the gap.

use jam_learn::Settings;
use jam_learn::holdout::TimeCut;
use jam_model::Classifier;
use jam_table::{Column, SideColumns, Table, Values};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::DAY;
use crate::protocol::{Answer, Question, Step};
use crate::{Federation, InProcess, JobError, JobSpec, Policy, run_job};

/// Two features and the label.
type Cells = [f32; 3];

/// Sites in this process, which remember the cut and the members that they were sent to score.
struct Watched {
    sites: InProcess,
    cut: Option<TimeCut>,
    members: Vec<Classifier>,
}

impl Watched {
    fn note(&mut self, question: &Question) {
        match question {
            Question::Step(Step::Bin(binning)) => self.cut = binning.holdout.latest,
            Question::Step(Step::Score { candidates, .. }) => {
                let members = candidates.iter().flat_map(|candidate| &candidate.members);
                self.members = members.flat_map(|(_, folds)| folds.clone()).collect();
            }
            _ => {}
        }
    }
}

impl Federation for Watched {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        self.note(question);
        Ok(self.sites.ask(sites, question).unwrap())
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<crate::protocol::Sums, JobError> {
        self.note(question);
        Ok(self.sites.sum(sites, question, length).unwrap())
    }

    fn bytes_sent(&self, site: usize) -> u64 {
        self.sites.bytes_sent(site)
    }
}

fn table(times: &[f64], cells: &[Cells]) -> Table {
    let numbers = |column: usize| Values::Numbers(cells.iter().map(|row| row[column]).collect());
    let labels = cells.iter().map(|row| Some(if row[2] > 0.0 { "yes" } else { "no" })).collect();
    let columns =
        [("when", Values::Empty), ("x", numbers(0)), ("y", numbers(1)), ("fraud", Values::Categories(labels))];
    Table {
        rows: times.len(),
        zones: Default::default(),
        columns: columns.map(|(name, values)| Column { name: name.into(), values }).into(),
        side: SideColumns { times: times.to_vec(), ..SideColumns::default() },
    }
}

fn train(sites: &[(Vec<f64>, Vec<Cells>)], delay_days: u64) -> (TimeCut, Vec<Classifier>) {
    let learners = ["tree", "bayes", "knn", "rules", "booster", "joint-booster", "joint-logistic"];
    let mut spec = JobSpec {
        label: "fraud".into(),
        learners: learners.map(String::from).into(),
        settings: Settings::parse(["booster.trees=5", "joint-booster.trees=5"]).unwrap(),
        ..JobSpec::default()
    };
    (spec.rows.side.time, spec.rows.label_delay) = (Some("when".into()), delay_days * DAY as u64);
    let names = ["a", "b"].map(String::from);
    let tables = names.iter().zip(sites).map(|(name, (times, cells))| (name.clone(), table(times, cells)));
    let sites = InProcess::open(tables.collect(), &spec, &Policy::default()).unwrap();
    let mut watched = Watched { sites, cut: None, members: Vec::new() };
    run_job(&spec, &names, &mut watched, &mut drop).unwrap();
    (watched.cut.unwrap(), watched.members)
}

/// Shuffling each column by itself makes other rows of the later ones, yet keeps the bins and the classes' totals, which
/// are agreed on all rows.
#[test]
fn rows_after_the_cut_off_or_in_the_gap_do_not_affect_the_folds_members() {
    for seed in 0..6 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut site = |rows: usize| -> (Vec<f64>, Vec<Cells>) {
            let row = |_| {
                let [x, y, luck] = [(); 3].map(|()| random.random::<f32>());
                (random.random_range(0.0..60.0 * DAY), [x, y, f32::from(luck < x * y)])
            };
            (0..rows).map(row).unzip()
        };
        let (sites, delay_days) = ([site(700), site(400)], seed % 3 * 2);
        let (cut, members) = train(&sites, delay_days);
        assert_eq!((members.len(), cut.cut_off - cut.gap_from), (12, delay_days as f64 * DAY));

        let mut members_after_shuffling = |period: std::ops::Range<f64>| {
            let mut sites = sites.clone();
            for (times, cells) in &mut sites {
                let rows: Vec<usize> = (0..times.len()).filter(|&row| period.contains(&times[row])).collect();
                for column in [0, 1, 2] {
                    let mut values: Vec<f32> = rows.iter().map(|&row| cells[row][column]).collect();
                    values.shuffle(&mut random);
                    rows.iter().zip(values).for_each(|(&row, value)| cells[row][column] = value);
                }
            }
            train(&sites, delay_days).1
        };
        let sure_to_be_due = 60.0 * DAY - delay_days as f64 * DAY - DAY;
        assert!(members_after_shuffling(cut.gap_from..sure_to_be_due) == members, "seed {seed}");
        assert!(members_after_shuffling(cut.gap_from - 2.0 * DAY..cut.gap_from) != members, "seed {seed}");
    }
}
