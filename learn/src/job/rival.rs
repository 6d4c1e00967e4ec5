//! Finds the last day that has rows, and sets up the comparison with the serving model on rows after its own.

use jam_model::{LastDay, Model, SiteState};
use jam_table::bins::Input;
use jam_table::{ColumnType, name_key};

use super::JobError;
use super::agree::Agreement;
use super::sites::Sites;
use crate::protocol::{Rival, Step};
use crate::stacking::Pairing;

/// From totals alone. With several time columns, nothing says which of them dates a row.
pub fn last_day(agreement: &Agreement, sites: &mut Sites<'_>) -> Result<Option<LastDay>, JobError> {
    let mut times = agreement.encoding.inputs.iter().filter(|input| input.column_type == ColumnType::Time);
    let (Some(Input { name, .. }), None) = (times.next(), times.next()) else { return Ok(None) };
    let mut last_occupied = |run| -> Result<Option<u8>, JobError> {
        let counts = sites.sum(&agreement.active, Step::CountDays { column: name.clone(), run }, 256)?;
        Ok(counts.iter().rposition(|&count| count > 0).map(|position| position as u8))
    };
    let Some(run) = last_occupied(None)? else { return Ok(None) };
    let day = last_occupied(Some(run))?;
    Ok(day.map(|day| LastDay { column: name.clone(), days_since_1970: u16::from_be_bytes([run, day]) }))
}

/// Has the sites that trained `serving` score it, if that can be done fairly. No other site may hold that model.
pub fn send(serving: &Model, agreement: &Agreement, sites: &mut Sites<'_>) -> Result<Option<Pairing>, JobError> {
    let (old, new) = (&serving.summary, &agreement.summary);
    let Some(last_day) = old.last_day.clone() else { return Ok(None) };
    // Sites do not read a column that this job leaves out, and without it the serving model would look worse than it is.
    let is_read = |wanted: &Input| {
        let key = name_key(&wanted.name);
        agreement
            .encoding
            .inputs
            .iter()
            .any(|input| input.column_type == wanted.column_type && name_key(&input.name) == key)
    };
    let is_alike =
        name_key(&old.label) == name_key(&new.label) && old.classes == new.classes && old.missing == new.missing;
    let obstacle = if !is_alike || !serving.encoding.inputs.iter().all(is_read) {
        Some("this job reads other columns, classes or missing cells".to_owned())
    } else if new.last_day.as_ref().is_some_and(|own| own.days_since_1970 <= last_day.days_since_1970) {
        Some(format!("no row is newer than {last_day}"))
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        sites.notices.add(not_paired(&obstacle));
        return Ok(None);
    }
    let took_part = |&site: &usize| {
        old.sites.iter().any(|other| other.name == sites.names[site] && other.state == SiteState::TookPart)
    };
    let holders: Vec<usize> = agreement.active.iter().copied().filter(took_part).collect();
    let (encoding, stack) = (serving.encoding.clone(), serving.stack.for_scoring());
    sites.tell(&holders, Step::ScoreRival(Rival { last_day: last_day.clone(), encoding, stack }))?;
    Ok(Some(Pairing { fingerprint: serving.fingerprint(), last_day }))
}

pub fn not_paired(obstacle: &str) -> String {
    format!("{obstacle}, so this version and the serving one are each judged on their own held-out rows")
}
