//! A site's part in fitting a detector: the means that stand in for its reference rows, and counts of its scores.

use std::collections::HashSet;

use jam_learn::agreement::grid::{Counter, Grid};
use jam_learn::detect::cohorts::Means;
use jam_learn::detect::{DetectorSpec, Fitting, LEAST_ROWS, Purpose, least_odd, leave_out_identifiers, scores_of};
use jam_learn::guard::{Secret, one_row_each, secret_sample};
use jam_learn::hash::derive_seed;
use jam_learn::points::{batch_rows, sample};
use jam_model::detect::{Coding, Coordinates};
use jam_model::points::Points;
use jam_model::{Unsound, require};
use jam_table::bins::{Input, TimePart};
use jam_table::{Categories, Column, Table, Values, name_key};
use rayon::prelude::*;

use super::raw::RawRows;
use super::{OUT_OF_TURN, SiteError, Terms};
use crate::protocol::{Answer, DetectAsk, View};

/// A small site, or a rare class, still gives this many means if it has the rows.
const LEAST_MEANS: usize = 40;

/// Lets rows with no label through the steps that agree on columns and bins, as rows of one class.
pub(super) fn with_stand_in_label(mut table: Table, Terms { spec, policy, .. }: &Terms) -> (Table, Vec<String>) {
    if !spec.is_unlabelled() {
        return (table, Vec::new());
    }
    let notices = leave_out_identifiers(&mut table, policy.declared());
    table.position(&spec.label).into_iter().for_each(|namesake| drop(table.columns.remove(namesake)));
    let values = Values::Categories(Categories { codes: vec![0; table.rows], names: vec![spec.label.clone()] });
    table.columns.push(Column { name: spec.label.clone(), values });
    (table, notices)
}

#[derive(Default)]
pub(super) struct Detecting {
    /// Means of two different samples could be subtracted from each other.
    has_sent_means: bool,
    /// They never leave. Only their counts do.
    scores: Vec<f32>,
    counter: Counter,
}

impl Detecting {
    pub fn answer(
        &mut self,
        ask: &DetectAsk,
        raw: &RawRows,
        terms: &Terms,
        grid: Grid,
        secret: Option<Secret>,
    ) -> Result<Answer, SiteError> {
        let spec = terms.spec.detector.as_ref().ok_or(OUT_OF_TURN)?;
        match ask {
            DetectAsk::Means { view, limits } => {
                require(!std::mem::replace(&mut self.has_sent_means, true), "it asks for the means again")?;
                view.check()?;
                let rise = limits.iter().all(|&[low, high]| low <= high && low <= 1e6 && high >= -1e6);
                require(rise && limits.len() == view.scaling.width(), "its limits do not fit its scaling")?;
                Ok(Answer::Means(means(view, limits, raw, spec, terms, secret).map_err(SiteError)?))
            }
            DetectAsk::Score { view, ensemble } => {
                view.check().and_then(|()| ensemble.check(view.scaling.width()))?;
                let is_scored = |&row: &u32| spec.purpose == Purpose::Outliers || is_held_out(row, terms);
                let rows = drawn((0..raw.labels.len() as u32).filter(is_scored).collect(), view.share, 0, terms);
                let score = |rows: &[u32]| ensemble.scores(&view.points(raw, rows));
                self.scores =
                    rows.par_chunks(batch_rows(rows.len(), view.scaling.width())).flat_map_iter(score).collect();
                Ok(Answer::sums(self.counter.count_root(grid, &self.scores)))
            }
            DetectAsk::Refine(cells) => {
                let counts = self.counter.count_children(cells, &self.scores);
                Ok(Answer::sums(counts.ok_or(Unsound("it refines a cell that does not exist"))?))
            }
        }
    }
}

impl View {
    fn check(&self) -> Result<(), Unsound> {
        require((0.0..=1.0).contains(&self.share), "its share of the rows is not from 0 to 1")?;
        // Means of one column on many scales would together give away each row's value.
        let mut seen = HashSet::new();
        let is_read_once = |(input, coding): (&Input, &Coding)| match &coding.coordinates {
            Coordinates::Numbers(numbers) => {
                numbers.iter().all(|number| seen.insert((name_key(&input.name), number.part.map(TimePart::name))))
            }
            Coordinates::Categories { .. } => seen.insert((name_key(&input.name), None)),
        };
        require(self.inputs.iter().zip(&self.scaling.codings).all(is_read_once), "it reads a column twice")?;
        self.scaling.check(&self.inputs)
    }

    fn points(&self, raw: &RawRows, rows: &[u32]) -> Points {
        let columns: Vec<Values> = self.inputs.iter().map(|input| raw.column(input).select(rows)).collect();
        self.scaling.points(&columns.iter().collect::<Vec<_>>(), 0..rows.len())
    }
}

/// A fifth of the rows, which set the threshold unless they are the rows to be judged.
fn is_held_out(row: u32, terms: &Terms) -> bool {
    jam_learn::hash::mix(row ^ terms.spec.seed as u32).is_multiple_of(5)
}

/// A share of `rows`, but at least `least` if there are so many.
fn drawn(rows: Vec<u32>, share: f32, least: usize, terms: &Terms) -> Vec<u32> {
    let count = ((f64::from(share) * rows.len() as f64).ceil() as usize).max(least);
    let places = sample(count, rows.len(), derive_seed(terms.spec.seed, &terms.name));
    places.into_iter().map(|place| rows[place as usize]).collect()
}

fn means(
    view: &View,
    limits: &[[f32; 2]],
    raw: &RawRows,
    spec: &DetectorSpec,
    terms: &Terms,
    secret: Option<Secret>,
) -> Result<Means, String> {
    let cohort = terms.policy.cohort.max(1) as usize;
    let is_reference = |&row: &u32| spec.purpose == Purpose::Outliers || !is_held_out(row, terms);
    let mut rows: Vec<u32> = (0..raw.labels.len() as u32).filter(is_reference).collect();
    if let Some(secret) = secret {
        secret_sample(&mut rows, secret);
        one_row_each(&mut rows, &raw.side.groups, &raw.labels, secret);
    }
    let mut by_class = vec![Vec::new(); usize::from(u8::MAX) + 1];
    rows.into_iter().for_each(|row| by_class[usize::from(raw.labels[row as usize])].push(row));
    let rows = by_class.into_iter().flat_map(|rows| drawn(rows, view.share, LEAST_MEANS * cohort, terms));
    let mut points = view.points(raw, &rows.collect::<Vec<_>>());
    if spec.purpose == Purpose::Outliers && points.rows() >= LEAST_ROWS {
        // What the site's own detector flags is no reference for anyone.
        let own = Fitting { points: &points, scaling: &view.scaling, rows: points.rows(), spec, seed: terms.spec.seed }
            .fit()?;
        let scores = own.scores.unwrap_or_else(|| scores_of(&own.ensemble, &points));
        points = least_odd(&points, &scores, 1.0 - spec.rate);
    }
    // One wild value could otherwise be read off the mean that it is in.
    let limited = points.values.iter_mut().zip(limits.iter().cycle());
    limited.for_each(|(value, &[low, high])| *value = value.clamp(low, high));
    Ok(Means::of(&points, &view.scaling, cohort))
}

#[cfg(test)]
mod tests {
    use jam_learn::detect::scaling::of_columns;
    use jam_table::ColumnType;

    use super::*;
    use crate::protocol::{Addends, Question, Step};
    use crate::{JobSpec, Policy, Share, Site};

    /// What a site says to being asked for its means `times` times, with its one column read `readings` times.
    fn last_answer(share: Share, readings: usize, times: usize) -> Result<Answer, SiteError> {
        let values = Values::Numbers((0..50).map(|row| row as f32 + 0.5).collect());
        let inputs = vec![Input { name: "amount".into(), column_type: ColumnType::Number }; readings];
        let view = View { scaling: of_columns(&inputs, &vec![&values; readings], 50), inputs, share: 1.0 };
        let question = Question::Step(Step::Detect(DetectAsk::Means { view, limits: vec![[-9.0, 9.0]; readings] }));
        let table = Table { rows: 50, columns: vec![Column { name: "amount".into(), values }], ..Table::default() };
        let detector = Some(DetectorSpec::new(Purpose::Outliers, "knn"));
        let spec = JobSpec { label: JobSpec::NO_LABEL.into(), detector, ..JobSpec::default() };
        let mut site =
            Site::open("north", table, &spec, &Policy { share, ..Policy::default() }, Secret::of_seed(0, "north"))?;
        (1..times).try_for_each(|_| site.answer(&question, Addends::ALONE).map(drop))?;
        site.answer(&question, Addends::ALONE)
    }

    #[test]
    fn a_site_sends_its_means_once_on_one_scale_and_only_if_it_shares_models() {
        assert!(matches!(last_answer(Share::Models, 1, 1), Ok(Answer::Means(means)) if means.rows == [5; 10]));
        for (share, readings, times, words) in
            [(Share::Sums, 1, 1, "--share sums"), (Share::All, 2, 1, "twice"), (Share::All, 1, 2, "again")]
        {
            assert!(last_answer(share, readings, times).unwrap_err().to_string().contains(words), "{words}");
        }
    }
}
