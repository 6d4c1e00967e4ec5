//! Sets up the comparison with the serving model, on rows after its last day.

use std::collections::HashSet;

use jam_learn::agreement::timeline::DAY;
use jam_learn::holdout::Holdout;
use jam_learn::stacking::Pairing;
use jam_model::Model;
use jam_table::bins::Input;
use jam_table::name_key;

use super::JobError;
use super::agree::Agreement;
use super::sites::Sites;
use crate::protocol::{Rival, Step};

/// Has the sites that trained `serving` score it, if that can be done fairly. No other site may hold that model.
pub fn send(
    serving: &Model,
    agreement: &Agreement,
    holdout: Holdout,
    sites: &mut Sites<'_>,
) -> Result<Option<Pairing>, JobError> {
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
    } else if new.last_day.as_ref().is_none_or(|own| name_key(&own.column) != name_key(&last_day.column)) {
        Some(format!("this job does not date its rows by `{}`", last_day.column))
    } else if new.last_day.as_ref().is_some_and(|own| own.days_since_1970 <= last_day.days_since_1970) {
        Some(format!("no row is newer than {last_day}"))
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        sites.notices.add(not_paired(&obstacle));
        return Ok(None);
    }
    // The newer rows may be at a shard that is new, or that had none.
    let trainers = (0..sites.names.len()).filter(|&site| old.took_part(&sites.names[site]));
    let owners: HashSet<usize> = trainers.map(|site| sites.owners.of(site)).collect();
    let took_part = |&site: &usize| owners.contains(&sites.owners.of(site));
    let holders: Vec<usize> = agreement.active.iter().copied().filter(took_part).collect();
    let (encoding, stack) = (serving.encoding.clone(), serving.stack.for_sites());
    sites.tell(&holders, Step::ScoreRival(Rival { last_day: last_day.clone(), encoding, stack }))?;
    let serving_saw_later_rows =
        holdout.latest.is_some_and(|cut| cut.gap_from < f64::from(last_day.days_since_1970) * DAY);
    Ok(Some(Pairing { fingerprint: serving.fingerprint(), last_day, serving_saw_later_rows }))
}

pub fn not_paired(obstacle: &str) -> String {
    format!("{obstacle}, so this version and the serving one are each judged on their own held-out rows")
}
