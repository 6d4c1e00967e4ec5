//! The quadratic model of the stack's objective, and its minimum when some weights must not be negative.

use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linalg::traits::cholesky::CholeskyDecomposable;

/// ½ xᵀ H x − pullᵀ x, up to a constant. The first `weights` parameters are weights, and the rest biases.
pub struct Quadratic {
    pub hessian: Vec<Vec<f64>>,
    pub pull: Vec<f64>,
    pub weights: usize,
}

impl Quadratic {
    /// Solves H x = b over the `free` parameters, for each b that `right(parameter, column)` gives.
    fn solve(&self, free: &[usize], columns: usize, right: impl Fn(usize, usize) -> f64) -> Option<DenseMatrix<f64>> {
        let matrix = |columns: usize, entry: &dyn Fn(usize, usize) -> f64| {
            let entries = (0..columns).flat_map(|column| free.iter().map(move |&row| entry(row, column)));
            DenseMatrix::new(free.len(), columns, entries.collect(), true).ok()
        };
        let hessian = matrix(free.len(), &|row, column| self.hessian[row][free[column]])?;
        hessian.cholesky_solve_mut(matrix(columns, &right)?).ok()
    }

    /// The minimum with only the `allowed` weights above 0, by an active set. `None` if H is not positive definite.
    pub fn minimum(&self, allowed: &[bool]) -> Option<Vec<f64>> {
        let is_allowed = |&parameter: &usize| allowed.get(parameter).is_none_or(|&allowed| allowed);
        let mut free: Vec<usize> = (0..self.pull.len()).filter(is_allowed).collect();
        let mut returns_left = self.weights;
        loop {
            let solution = self.solve(&free, 1, |row, _| self.pull[row])?;
            let mut point = vec![0.0; self.pull.len()];
            free.iter().enumerate().for_each(|(index, &parameter)| point[parameter] = *solution.get((index, 0)));
            if !point.iter().all(|value| value.abs() < 1e6) {
                return None;
            }
            let lowest = |value: &dyn Fn(usize) -> f64| {
                let negative = (0..self.weights).filter(is_allowed).filter(|&weight| value(weight) < -1e-9);
                negative.min_by(|&a, &b| value(a).total_cmp(&value(b)))
            };
            let slope =
                |row: usize| self.hessian[row].iter().zip(&point).map(|(h, x)| h * x).sum::<f64>() - self.pull[row];
            if let Some(weight) = lowest(&|weight| point[weight]) {
                free.retain(|&parameter| parameter != weight);
            } else if let Some(weight) = lowest(&|weight| if free.contains(&weight) { 0.0 } else { slope(weight) })
                && returns_left > 0
            {
                free.push(weight);
                returns_left -= 1;
            } else {
                return Some(point);
            }
        }
    }

    /// For each weight above 0 at the minimum `point`, how much the minimum would rise without it: w² / 2 (H⁻¹)ⱼⱼ,
    /// after Hassibi and Stork (1993).
    pub fn gains(&self, point: &[f64]) -> Option<Vec<(usize, f64)>> {
        let free: Vec<usize> = (0..point.len()).filter(|&index| index >= self.weights || point[index] > 0.0).collect();
        let weights = free.partition_point(|&parameter| parameter < self.weights);
        if weights == 0 {
            return Some(Vec::new());
        }
        let inverse = self.solve(&free, weights, |row, column| f64::from(row == free[column]))?;
        let gain = |index: usize| (free[index], point[free[index]].powi(2) / (2.0 * inverse.get((index, index))));
        Some((0..weights).map(gain).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_stops_at_zero_and_a_bias_does_not() {
        let hessian = vec![vec![2.0, 1.0, 0.0], vec![1.0, 2.0, 0.0], vec![0.0, 0.0, 1.0]];
        let quadratic = Quadratic { hessian, pull: vec![4.0, 1.0, -3.0], weights: 2 };
        // Unconstrained, the weights would be 7/3 and −2/3.
        let point = quadratic.minimum(&[true, true]).unwrap();
        assert!(point.iter().zip([2.0, 0.0, -3.0]).all(|(found, expected)| (found - expected).abs() < 1e-9));
        // Without the first weight, its part of the minimum rises from −4 to 0.
        let gains = quadratic.gains(&point).unwrap();
        assert!(gains.len() == 1 && (gains[0].1 - 4.0).abs() < 1e-9);
    }
}
