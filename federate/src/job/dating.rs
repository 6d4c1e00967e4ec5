//! Decides which column dates the rows, and leaves out those outside the period or too new to have their labels.

use jam_learn::agreement::timeline::{DAY, Ruler, Timeline};
use jam_model::Split;
use jam_model::text::{counted, with_commas};
use jam_table::{ColumnType, Period, name_key, written_time};

use super::JobError;
use super::roll::Roll;
use super::sites::Sites;
use crate::RowSpec;
use crate::protocol::Step;

/// In the name of a column that dates something other than its row.
const OTHER_EVENTS: [&str; 8] = ["birth", "born", "dob", "expir", "open", "signup", "join", "regist"];
/// Dates that spread further are those of people and their accounts, and not of payments.
const MOST_YEARS: f64 = 6.0;
/// Each costs a few round trips to examine.
const MOST_CANDIDATES: usize = 4;

/// The column that dates a job's rows.
#[derive(Clone)]
pub struct Dating {
    pub column: String,
    holds_dates: bool,
}

impl Dating {
    pub fn timeline(
        &self,
        active: &[usize],
        cohort: u32,
        with_unlabelled: bool,
        sites: &mut Sites<'_>,
    ) -> Timeline<impl FnMut(Ruler) -> Result<Vec<i64>, JobError>> {
        Timeline::new(cohort, sites.noise(), move |ruler: Ruler| {
            let step = Step::CountTimes { column: self.column.clone(), ruler, with_unlabelled };
            sites.sum(active, step)
        })
    }

    pub fn is_calendar(&self, time: f64) -> bool {
        self.holds_dates || time.abs() >= Period::LEAST_CALENDAR_SECONDS
    }

    /// As `--since` would take it.
    pub fn written(&self, time: f64) -> String {
        written_time(time).filter(|_| self.is_calendar(time)).unwrap_or_else(|| time.to_string())
    }

    pub fn note_strays(&self, newest: f64, strays: u64, sites: &mut Sites<'_>) {
        if strays > 0 {
            let (column, newest, strays) = (&self.column, self.written(newest), counted(strays, "row"));
            sites
                .notices
                .add(format!("column `{column}` ends at about {newest}, but for {strays} much later; check those"));
        }
    }

    /// Why the column does not seem to say when each row happened.
    fn objection(&self, roll: &Roll, sites: &mut Sites<'_>) -> Result<Option<&'static str>, JobError> {
        let key = name_key(&self.column);
        let is_other_event = |word: &str| OTHER_EVENTS.iter().any(|event| word.starts_with(event));
        if key.contains("birth") || key.split(|letter: char| !letter.is_alphabetic()).any(is_other_event) {
            return Ok(Some("its name speaks of another event"));
        }
        let active = roll.active();
        let mut timeline = self.timeline(&active, roll.cohort(), false, sites);
        let (dated, [first, last]) = (timeline.rows()?, timeline.bulk()?);
        Ok(if 10 * dated < 9 * roll.rows() {
            Some("it is empty in over a tenth of the rows")
        } else if first.start == 0.0 && last.start == 0.0 {
            Some("it holds times of day")
        } else if last.start - first.start > MOST_YEARS * 365.25 * DAY {
            Some("it spans many years, as dates of birth or of joining do")
        } else if 10 * timeline.locate(dated / 2, dated / 2)?.rows > 9 * dated {
            Some("nearly all rows have the same time")
        } else {
            None
        })
    }
}

/// Afterwards, the sites hold only the rows of the period that have their labels, each with its time.
pub fn date_rows(
    spec: &RowSpec,
    roll: &mut Roll,
    split: &mut Split,
    sites: &mut Sites<'_>,
) -> Result<Option<Dating>, JobError> {
    let Some(dating) = choose(spec, roll, sites)? else { return Ok(None) };
    let column = &dating.column;
    split.time = Some(column.clone());
    let (active, all_rows) = (roll.active(), roll.rows());
    let mut timeline = dating.timeline(&active, roll.cohort(), spec.label_delay > 0, sites);
    if spec.flag_needing_time().is_some() && timeline.rows()? == 0 {
        return Err(JobError::Data(format!(
            "column `{column}` is empty, so it dates no row; name another with --time"
        )));
    }
    let newest = (spec.label_delay > 0 || spec.period.is_bounded()).then(|| timeline.newest()).transpose()?;
    let oldest = spec.period.is_bounded().then(|| timeline.locate(0, u64::MAX)).transpose()?;
    drop(timeline);
    if let Some((oldest, (newest, _))) = oldest.zip(newest) {
        spec.period.check_kind(column, [oldest.start, newest.start]).map_err(JobError::Data)?;
    }

    let narrow = |period| Step::Narrow { column: column.clone(), period };
    roll.describe_again(narrow(spec.period), sites)?;
    split.rows_outside_period = all_rows.saturating_sub(roll.rows());
    if let (Some(oldest), Some((newest, _)), 0) = (oldest, newest, roll.rows()) {
        let [from, to] = [oldest.start, newest.start].map(|time| dating.written(time));
        return Err(JobError::Data(format!(
            "no site has enough rows in the period; `{column}` runs from about {from} to {to}, so widen --since and --until"
        )));
    }
    if let Some((newest, strays)) = newest.filter(|_| spec.label_delay > 0) {
        dating.note_strays(newest.start, strays, sites);
        let (in_period, last_due) = (roll.rows(), newest.start - spec.label_delay as f64);
        roll.describe_again(narrow(Period { since: None, until: Some(last_due + 1.0) }), sites)?;
        split.rows_too_new = in_period.saturating_sub(roll.rows());
        check_half_is_left(roll.rows(), in_period, column)?;
    }
    Ok(Some(dating))
}

pub fn check_half_is_left(left: u64, all: u64, column: &str) -> Result<(), JobError> {
    if 2 * left >= all {
        return Ok(());
    }
    Err(JobError::Data(format!(
        "only {} of {} rows are left to fit and validate on, which is under half; the rest are within --label-delay of \
         the end or of the held-out rows, or have no time in `{column}` (where a number counts seconds); \
         give a longer period, or a shorter delay",
        with_commas(left),
        with_commas(all),
    )))
}

fn choose(spec: &RowSpec, roll: &Roll, sites: &mut Sites<'_>) -> Result<Option<Dating>, JobError> {
    let mut names: Vec<&str> = Vec::new();
    for column in roll.descriptions.iter().flat_map(|site| &site.columns) {
        let is_new = || !names.iter().any(|name| name_key(name) == name_key(&column.name));
        if column.column_type == Some(ColumnType::Time) && names.len() <= MOST_CANDIDATES && is_new() {
            names.push(column.name.trim());
        }
    }
    if let Some(column) = spec.side.time.clone() {
        return Ok(Some(Dating { holds_dates: names.iter().any(|name| name_key(name) == name_key(&column)), column }));
    }
    let (mut fitting, mut objections) = (Vec::new(), Vec::new());
    for dating in names.iter().filter(|_| !spec.no_time).map(|&name| Dating { column: name.into(), holds_dates: true })
    {
        match if names.len() > MOST_CANDIDATES { None } else { dating.objection(roll, sites)? } {
            Some(objection) => {
                objections.push(format!("`{}` does not seem to date the rows, as {objection}", dating.column))
            }
            None => fitting.push(dating),
        }
    }
    let doubt = match fitting.as_slice() {
        [_] => return Ok(fitting.pop()),
        [first, second, ..] => Some(format!("both `{}` and `{}` could date the rows", first.column, second.column)),
        [] => objections.into_iter().next(),
    };
    if let Some(flag) = spec.flag_needing_time() {
        let doubt = doubt.unwrap_or_else(|| "no column that is read holds dates".into());
        return Err(JobError::Data(format!("{flag} needs each row's time, but {doubt}; name the column with --time")));
    }
    doubt.into_iter().for_each(|doubt| note_random_holdout(&doubt, sites));
    Ok(None)
}

pub fn note_random_holdout(cause: &str, sites: &mut Sites<'_>) {
    sites.notices.add(format!(
        "{cause}, so rows are held out at random, which flatters if they change over time; --time COLUMN holds out the latest"
    ));
}
