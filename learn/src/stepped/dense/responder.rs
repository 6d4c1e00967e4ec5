//! A shard's side of fitting a network: forward and backward over one batch.

use jam_model::forms::{Layer, Network};
use jam_model::{Unsound, require};
use jam_table::bins::BLOCK_ROWS;
use rayon::prelude::*;

use super::sums::BatchSums;
use super::{Ask, Piece, Sample, parameters_of};
use crate::hash::mix;
use crate::holdout::Fit;
use crate::shard::Shard;

pub struct Responder {
    width: usize,
    batches: Vec<Vec<Piece>>,
}

pub fn answer(state: &mut Option<Responder>, shard: &Shard, ask: &Ask, sums: &mut Vec<i64>) -> Result<(), Unsound> {
    if let Some(sample) = &ask.start {
        *state = Some(Responder::new(shard, sample)?);
    }
    let responder = state.as_ref().ok_or(Unsound("the network's rows have not been chosen"))?;
    let pieces = responder.batches.get(ask.batch as usize).ok_or(Unsound("there is no such batch"))?;
    for (_, layers) in &ask.models {
        Network::check_layers(layers, responder.width, shard.classes)?;
    }
    let sum_model = |(fit, layers): &(Fit, Vec<Layer>)| sum_batch(shard, pieces, *fit, layers, ask.most_gradient);
    let answers: Vec<BatchSums> = match rayon::current_num_threads() {
        1 => ask.models.iter().map(sum_model).collect(),
        _ => ask.models.par_iter().map(sum_model).collect(),
    };
    answers.iter().for_each(|answer| answer.write(ask.batch_rows, sums));
    Ok(())
}

impl Responder {
    fn new(shard: &Shard, sample: &Sample) -> Result<Self, Unsound> {
        sample.view.check(shard.shape())?;
        require(
            [&sample.shares, &sample.weight_scales].iter().all(|each| each.len() == shard.classes),
            "a sample has the wrong number of classes",
        )?;
        require((1..=1 << 16).contains(&sample.batches), "a sample has a wrong number of batches")?;
        let mut batches = vec![Vec::new(); sample.batches as usize];
        for row in shard.sample(&sample.shares, sample.salt) {
            batches[(mix(shard.keys[row as usize] ^ !sample.salt) % sample.batches) as usize].push(row);
        }
        let are_scales = sample.weight_scales.iter().all(|scale| (0.0..=1e12).contains(scale));
        require(are_scales, "a sample's weights are unsound")?;
        let weight = |row: usize| shard.weight(row) * sample.weight_scales[usize::from(shard.labels[row])];
        let piece = |rows: &[u32]| Piece::new(&sample.view, &shard.bins, &shard.labels, weight, rows);
        let batches = batches.iter().map(|rows| rows.chunks(BLOCK_ROWS).map(piece).collect()).collect();
        Ok(Self { width: sample.view.width(), batches })
    }
}

fn sum_batch(shard: &Shard, pieces: &[Piece], fit: Fit, layers: &[Layer], most_gradient: Option<f32>) -> BatchSums {
    let mut sums = BatchSums { gradient: vec![0.0; parameters_of(layers)], ..BatchSums::default() };
    let held_out = [shard.held_out(fit), shard.scored(fit)];
    for piece in pieces {
        let before = |row: usize| piece.rows.partition_point(|&own| (own as usize) < row);
        let [held, scored] = held_out.clone().map(|rows| before(rows.start)..before(rows.end));
        piece.add_to(&mut sums, layers, [held, scored], most_gradient);
    }
    sums
}
