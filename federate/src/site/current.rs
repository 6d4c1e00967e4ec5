//! A site's rows as stored models score them.

use jam_learn::Secret;
use jam_learn::hash::derive_seed;
use jam_learn::metrics::{Scored, ScoredRow, own};
use jam_model::{Model, Scorer, Summary, Unsound, require};

use super::newer::probabilities;
use super::raw::RawRows;
use super::{OUT_OF_TURN, Terms};
use crate::protocol::{Answer, Step, Stored};

#[derive(Default)]
pub struct Current {
    latest: Option<Scored>,
    earlier: Option<Scored>,
}

impl Current {
    pub fn answer(
        &mut self,
        raw: &RawRows,
        step: &Step,
        terms: &Terms,
        secret: Option<Secret>,
    ) -> Result<Answer, Unsound> {
        let cohort = terms.policy.cohort;
        Ok(match step {
            Step::ScoreStored(stored) => {
                let rows = score(raw, stored, &terms.name)?;
                let unknown =
                    (rows.len() < raw.labels.len()).then(|| "rows of classes that the model lacks are left out".into());
                self.earlier = self.latest.replace(Scored::new(rows));
                Answer::Notices(Vec::from_iter(unknown))
            }
            Step::Figures { ask, unit, limits } => {
                Answer::sums(self.latest.as_mut().ok_or(OUT_OF_TURN)?.sums(ask, *unit, *limits)?)
            }
            Step::Compare(None) => {
                let [latest, earlier] =
                    [&mut self.latest, &mut self.earlier].map(|own| own.take().map(Scored::into_rows));
                Answer::Comparison(own::compare(
                    latest.ok_or(OUT_OF_TURN)?,
                    earlier,
                    None,
                    terms.spec.seed,
                    cohort,
                    secret,
                ))
            }
            _ => return Err(OUT_OF_TURN),
        })
    }
}

fn score(raw: &RawRows, stored: &Stored, site: &str) -> Result<Vec<ScoredRow>, Unsound> {
    let Stored { classes, positive, encoding, stack } = stored.clone();
    require(raw.classes.is_none(), OUT_OF_TURN.0)?;
    let summary = Summary { classes, positive, ..Summary::default() };
    let model = Model { summary, encoding, stack, detector: None };
    model.check()?;
    let positive = model.summary.positive_class();
    let positions = Vec::from_iter(raw.description.classes.iter().map(|own| model.summary.class_of(own)));
    let class_of = |row: u32| positions[usize::from(raw.labels[row as usize])];
    let known: Vec<u32> = (0..raw.labels.len() as u32).filter(|&row| class_of(row).is_some()).collect();
    let first_unit = derive_seed(0, site);
    let scored = probabilities(raw, &Scorer::new(&model), &known, |row, probabilities| {
        let unit = first_unit.wrapping_add(row.into());
        ScoredRow::new(probabilities, class_of(row).unwrap_or(0), positive, unit).beside(&raw.side, row as usize)
    });
    Ok(scored)
}
