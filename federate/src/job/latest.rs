//! Holds out the latest rows, after one cut-off for all sites (after Le Borgne et al., 2022).

use jam_learn::agreement::timeline::DAY;
use jam_learn::holdout::{Holdout, TimeCut};
use jam_model::{LastDay, LatestRows};
use jam_table::bins::{Bins, Encoding, Feature, TimePart};
use jam_table::name_key;

use super::JobError;
use super::agree::Agreement;
use super::dating::{Dating, check_half_is_left, note_random_holdout};
use super::sites::Sites;
use crate::RowSpec;
use crate::protocol::Step;

/// With fewer held-out rows, or fewer outside the commonest class on either side, figures and weights are mostly noise.
const LEAST_ROWS: u64 = 300;
const LEAST_UNCOMMON_ROWS: u64 = 30;
/// A class's share seldom changes by a larger factor over time, as it does with the age of a customer or an account.
const MOST_DRIFT: f64 = 2.5;

/// Notes the last day, and replaces a random `holdout` if time is asked for or will do.
pub fn hold_out(
    spec: &RowSpec,
    agreement: &mut Agreement,
    holdout: &mut Holdout,
    sites: &mut Sites<'_>,
) -> Result<(), JobError> {
    let Agreement { dating: Some(dating), active, cohort, summary, encoding, .. } = agreement else { return Ok(()) };
    let column = &dating.column;
    let mut timeline = dating.timeline(active, *cohort, false, sites);
    let (dated, [first, last], (newest, strays)) = (timeline.rows()?, timeline.bulk()?, timeline.newest()?);
    let cut_off = timeline.cut_off((f64::from(Holdout::latest_share(&summary.class_rows)) * dated as f64) as u64)?;
    drop(timeline);
    let day = LastDay::day_of(newest.start).filter(|_| dated > 0 && dating.is_calendar(newest.start));
    summary.last_day = day.map(|days_since_1970| LastDay { column: column.clone(), days_since_1970 });
    dating.note_strays(newest.start, strays, sites);
    let is_asked = spec.side.time.is_some() || spec.label_delay > 0;
    if holdout.folds == 0 {
        return Ok(());
    } else if spec.side.group.is_some() && !is_asked {
        sites.notices.add(format!("with --group, rows are held out by time only if you pass --time {column}"));
        return Ok(());
    }

    let cut =
        cut_off.map(|cut_off| TimeCut { gap_from: cut_off - spec.label_delay as f64, cut_off, caught_class: None });
    let slices = cut.map(|cut| Slices::count(cut, active, summary.classes.len(), sites)).transpose()?;
    let fault = match &slices {
        Some(slices) => {
            check_half_is_left(
                summary.rows.saturating_sub(slices.gap_rows),
                summary.rows + summary.split.rows_too_new,
                column,
            )?;
            if !is_asked && slices.differ_in_classes() {
                let cause = format!("`{column}` tells the classes apart, so it may date something other than the rows");
                note_random_holdout(&cause, sites);
                summary.last_day = None;
                return Ok(());
            }
            slices.fault(dating)
        }
        None => Some(Fault::Fatal(format!("all rows have much the same time in `{column}`"))),
    };
    match fault {
        Some(Fault::Fatal(cause) | Fault::Weak(cause)) if !is_asked => {
            note_random_holdout(&cause, sites);
            return Ok(());
        }
        Some(Fault::Fatal(cause)) => {
            let remedy = "give a longer period, or hold rows out at random with --no-time";
            return Err(JobError::Data(format!("the latest rows cannot be held out, as {cause}; {remedy}")));
        }
        Some(Fault::Weak(cause)) => sites.notices.add(format!("{cause}, so the figures are rough")),
        None => {}
    }
    if let Some(Slices { mut cut, fitting, gap_rows, mut held_out }) = slices {
        let mut caught_rows = 0;
        if let Some(positive) = summary.positive_class().filter(|_| spec.side.group.is_some()) {
            let uncaught =
                Slices::count(TimeCut { caught_class: Some(positive as u8), ..cut }, active, held_out.len(), sites)?;
            // Where most groups have been caught, they are shops or regions, which nobody blocks.
            if uncaught.held_out.iter().zip(&held_out).all(|(left, all)| 2 * left >= *all) {
                (cut, caught_rows, held_out) =
                    (uncaught.cut, uncaught.gap_rows.saturating_sub(gap_rows), uncaught.held_out);
            }
        }
        let share = held_out.iter().sum::<u64>() as f32 / summary.rows as f32;
        *holdout = Holdout { folds: 1, share, latest: Some(cut), ..*holdout };
        let (cut_off, fitting_rows) = (dating.written(cut.cut_off), fitting.iter().sum());
        summary.split.latest =
            Some(LatestRows { cut_off, is_automatic: !is_asked, fitting_rows, gap_rows, caught_rows });
        drop_trend(encoding, column, last.start - first.start + DAY);
    }
    Ok(())
}

enum Fault {
    Fatal(String),
    Weak(String),
}

/// The rows of each class on each side of a cut.
struct Slices {
    cut: TimeCut,
    fitting: Vec<u64>,
    gap_rows: u64,
    held_out: Vec<u64>,
}

impl Slices {
    fn count(cut: TimeCut, active: &[usize], classes: usize, sites: &mut Sites<'_>) -> Result<Self, JobError> {
        let (noise, counts) = (sites.noise(), sites.sum(active, Step::CountSlices(cut))?);
        let counts: Vec<u64> = counts.into_iter().map(|count| noise.read(count)).collect();
        let [held_out, gap, fitting] = [0, 1, 2].map(|slice| counts[slice * classes..][..classes].to_vec());
        Ok(Self { cut, fitting, gap_rows: gap.iter().sum(), held_out })
    }

    /// Whether some class is several times as common on one side, by far more than chance.
    fn differ_in_classes(&self) -> bool {
        let [earlier, later] = [&self.fitting, &self.held_out].map(|rows| rows.iter().sum::<u64>().max(1) as f64);
        self.fitting.iter().zip(&self.held_out).any(|(&fitting, &held_out)| {
            let (before, after) = (fitting as f64 / earlier, held_out as f64 / later);
            let share = (fitting + held_out) as f64 / (earlier + later);
            let deviation = (share * (1.0 - share) * (1.0 / earlier + 1.0 / later)).sqrt();
            before.max(after) > MOST_DRIFT * before.min(after) && (before - after).abs() > 4.0 * deviation
        })
    }

    fn fault(&self, dating: &Dating) -> Option<Fault> {
        let uncommon = |rows: &[u64]| rows.iter().sum::<u64>() - rows.iter().max().unwrap_or(&0);
        let cut_off = dating.written(self.cut.cut_off);
        let later = format!("the rows from {cut_off} on in `{}`", dating.column);
        let earlier = format!("the rows before {} in `{}`", dating.written(self.cut.gap_from), dating.column);
        let (side, fewest) = match (uncommon(&self.held_out), uncommon(&self.fitting)) {
            (held_out, fitting) if held_out <= fitting => (&later, held_out),
            (_, fitting) => (&earlier, fitting),
        };
        let held_out_rows: u64 = self.held_out.iter().sum();
        Some(if fewest == 0 {
            Fault::Fatal(format!("{side} do not have two classes"))
        } else if fewest < LEAST_UNCOMMON_ROWS {
            Fault::Weak(format!("{side} have only {fewest} outside their commonest class"))
        } else if held_out_rows < LEAST_ROWS {
            Fault::Weak(format!("{later} number only {held_out_rows}"))
        } else if self
            .fitting
            .iter()
            .zip(&self.held_out)
            .any(|(&fitting, &later)| fitting == 0 && later >= LEAST_UNCOMMON_ROWS)
        {
            Fault::Weak(format!("{later} have a class that earlier ones lack"))
        } else {
            return None;
        })
    }
}

/// A part of the time that has not come round twice only tells early rows from late ones, and new rows are neither.
/// The year stays as one bin, by which scoring notices far-off times.
fn drop_trend(encoding: &mut Encoding, column: &str, span: f64) {
    let Some(input) = encoding.inputs.iter().position(|input| name_key(&input.name) == name_key(column)) else {
        return;
    };
    encoding.features.retain_mut(|Feature { input: own, bins, shares, .. }| {
        let (Bins::Numbers { part: Some(part), edges, means }, true) = (bins, *own as usize == input) else {
            return true;
        };
        let days = match part {
            TimePart::Hour => 1.0,
            TimePart::Weekday => 7.0,
            TimePart::Day => 30.0,
            TimePart::Month => 360.0,
            TimePart::Year => {
                (*edges, *means) = (Vec::new(), vec![means[means.len() - 1]]);
                *shares = vec![shares[0], 1.0 - shares[0]];
                return true;
            }
        };
        span >= 2.0 * days * DAY
    });
}

#[cfg(test)]
mod tests;
