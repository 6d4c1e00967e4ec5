//! L-BFGS (Liu and Nocedal, 1989) with backtracking, turned inside out: the caller evaluates each point it proposes.
//! Optimiser libraries own the loop, so they cannot share one round trip among folds and members.

use std::collections::VecDeque;

const MEMORY: usize = 12;

fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(a, b)| f64::from(a * b)).sum()
}

fn add_scaled(to: &mut [f32], scale: f64, from: &[f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += scale as f32 * from);
}

fn difference(left: &[f32], right: &[f32]) -> Vec<f32> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}

pub struct Lbfgs {
    /// The best point so far.
    pub point: Vec<f32>,
    value: f64,
    gradient: Vec<f32>,
    /// The point to evaluate next, or `None` at the minimum.
    pub proposal: Option<Vec<f32>>,
    /// Steps and their changes of gradient, newest first.
    history: VecDeque<(Vec<f32>, Vec<f32>)>,
}

impl Lbfgs {
    pub fn new(start: Vec<f32>) -> Self {
        Self {
            proposal: Some(start.clone()),
            point: start,
            value: f64::INFINITY,
            gradient: Vec::new(),
            history: VecDeque::new(),
        }
    }

    /// Takes the objective's value and gradient at the proposal. Stops once a step promises under `tolerance` of it.
    pub fn absorb(&mut self, value: f64, gradient: Vec<f32>, tolerance: f64) {
        let Some(proposal) = self.proposal.take() else { return };
        let mut step = difference(&proposal, &self.point);
        if value < self.value {
            let change = difference(&gradient, &self.gradient);
            if dot(&step, &change) > 1e-12 {
                self.history.truncate(MEMORY - 1);
                self.history.push_front((step, change));
            }
            (self.point, self.value, self.gradient) = (proposal, value, gradient);
            step = self.direction();
        } else {
            step.iter_mut().for_each(|step| *step *= 0.3);
        }
        let promise = -dot(&step, &self.gradient);
        if promise.is_finite() && promise > tolerance * self.value.abs() && step.iter().all(|step| step.abs() < 1e6) {
            add_scaled(&mut step, 1.0, &self.point);
            self.proposal = Some(step);
        }
    }

    fn direction(&self) -> Vec<f32> {
        let mut direction: Vec<f32> = self.gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::new();
        for (step, change) in &self.history {
            shares.push(dot(step, &direction) / dot(step, change));
            add_scaled(&mut direction, -shares[shares.len() - 1], change);
        }
        let scale = self.history.front().map_or(1.0, |(step, change)| dot(step, change) / dot(change, change));
        direction.iter_mut().for_each(|value| *value *= scale as f32);
        for ((step, change), share) in self.history.iter().zip(shares).rev() {
            let correction = share - dot(change, &direction) / dot(step, change);
            add_scaled(&mut direction, correction, step);
        }
        direction
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_bottom_of_a_narrow_valley() {
        let (curvatures, lowest) = ([0.01, 1.0, 30.0], [4.0, -2.0, 0.5]);
        let (mut optimiser, mut evaluations) = (Lbfgs::new(vec![0.0; 3]), 0);
        while let Some(point) = &optimiser.proposal {
            let offsets = difference(point, &lowest);
            let gradient: Vec<f32> = offsets.iter().zip(curvatures).map(|(offset, curve)| offset * curve).collect();
            optimiser.absorb(1.0 + dot(&offsets, &gradient) / 2.0, gradient, 1e-9);
            evaluations += 1;
        }
        assert!(evaluations < 50 && difference(&optimiser.point, &lowest).iter().all(|error| error.abs() < 0.01));
    }
}
