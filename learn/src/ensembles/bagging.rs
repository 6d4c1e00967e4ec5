//! Bagging, after Breiman (1996). Each class is resampled by itself, so that no bag loses a rare one.

use jam_model::forms::{Committee, Pooling, Procedure};
use jam_model::math;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::calibration::{self, Case};
use super::{Trainer, divide, rows_by_class};
use crate::Examples;

const MEMBERS: usize = 25;

/// Each row is scored by the members whose bags missed it, which calibrates the mean at no cost in rows.
pub(super) fn fit(trainer: &Trainer<'_>, examples: &Examples<'_>) -> Committee {
    let (by_class, count) = (rows_by_class(examples), trainer.members.unwrap_or(MEMBERS));
    let shares = calibration::shares(examples, 1.0);
    let (judging_rows, _) = divide(examples, &shares, &mut trainer.random("calibration"));
    let judging = examples.subset(&judging_rows);
    let fit_member = |number: usize| {
        let draws = bootstrap(&by_class, &mut trainer.random(&format!("bag {number}")));
        let rows: Vec<u32> = (0..).zip(&draws).filter(|(_, draws)| **draws > 0).map(|(row, _)| row).collect();
        let mut bag = examples.subset(&rows);
        bag.weights.iter_mut().zip(&rows).for_each(|(weight, &row)| *weight *= f32::from(draws[row as usize]));
        let mut member = trainer.member(&bag, number);
        member.weight = 1.0 / count as f32;
        let missed: Vec<bool> = judging_rows.iter().map(|&row| draws[row as usize] == 0).collect();
        let opinions = trainer.opinions(&member, &judging.bins);
        (member, (missed, opinions))
    };
    let is_wanted = |&number: &usize| number == 0 || !trainer.context.is_stopped();
    let (members, verdicts): (Vec<_>, Vec<_>) = (0..count).into_par_iter().filter(is_wanted).map(fit_member).unzip();

    let out_of_bag = |row: usize| {
        let heard: Vec<_> = verdicts.iter().filter(|(missed, _)| missed[row]).map(|(_, opinions)| opinions).collect();
        let mean = |class| heard.iter().map(|opinions| opinions.get(row, class)).sum::<f32>() / heard.len() as f32;
        let pooled = (0..examples.shape.classes).map(|class| math::ln(mean(class).max(1e-12)));
        (!heard.is_empty()).then(|| Case::new(pooled.collect(), &judging, row, &shares))
    };
    let cases: Vec<Case> = (0..judging_rows.len()).filter_map(out_of_bag).collect();
    let mut procedure = Procedure::plain(trainer.prior.clone(), Pooling::Mean);
    calibration::calibrate(&mut procedure, &cases, trainer.context.cohort);
    Committee { members, procedure }
}

/// How often each row is drawn.
pub(super) fn bootstrap(by_class: &[Vec<u32>], random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let mut draws = vec![0u8; by_class.iter().map(Vec::len).sum()];
    for rows in by_class {
        for _ in rows {
            let draws = &mut draws[rows[random.random_range(0..rows.len() as u32) as usize] as usize];
            *draws = draws.saturating_add(1);
        }
    }
    draws
}
