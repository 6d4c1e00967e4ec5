//! Principal and maximally correlated components, from smartcore's decompositions.

use serde::{Deserialize, Serialize};
use smartcore::decomposition::pca::{PCA, PCAParameters};
use smartcore::error::Failed;
use smartcore::linalg::basic::arrays::{Array, Array2, MutArray};
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linalg::traits::svd::SVDDecomposable;

use crate::watch::WatchError;

/// As a share of a covariance's largest eigenvalue.
const RIDGE: f64 = 1e-6;
const MOST_CORRELATION: f64 = 0.999;

type Matrix = DenseMatrix<f64>;

impl From<Failed> for WatchError {
    fn from(cause: Failed) -> Self {
        Self::Normal(format!("the episodes cannot be decomposed ({cause}); give more varied ones"))
    }
}

fn means(rows: &[Vec<f64>]) -> Vec<f64> {
    (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64).collect()
}

/// About the means, and scaled so that the product of two such is a covariance.
fn centred(rows: &[Vec<f64>]) -> Result<Matrix, Failed> {
    let (means, root) = (means(rows), (rows.len() as f64).sqrt());
    let values = rows.iter().flat_map(|row| row.iter().zip(&means).map(|(value, mean)| (value - mean) / root));
    Matrix::new(rows.len(), means.len(), values.collect(), false)
}

/// The covariance to the power −½.
fn whitening(centred: &Matrix) -> Result<Matrix, Failed> {
    let parts = centred.transpose().matmul(centred).svd()?;
    let (mut roots, ridge) = (Matrix::zeros(parts.s.len(), parts.s.len()), RIDGE * parts.s[0] + 1e-18);
    for (place, variance) in parts.s.iter().enumerate() {
        roots.set((place, place), (variance + ridge).powf(-0.5));
    }
    Ok(parts.V.matmul(&roots).matmul(&parts.V.transpose()))
}

#[derive(Serialize, Deserialize)]
pub struct Projection {
    means: Vec<f64>,
    axes: Vec<Vec<f64>>,
}

impl Projection {
    /// Along each column of `axes`.
    fn new(rows: &[Vec<f64>], axes: &Matrix) -> Self {
        let (length, count) = axes.shape();
        let axis = |column| (0..length).map(|row| *axes.get((row, column))).collect();
        Self { means: means(rows), axes: (0..count).map(axis).collect() }
    }

    /// Each axis has its largest entry positive, since a decomposition leaves the sign open.
    pub fn principal(rows: &[Vec<f64>], count: usize) -> Result<Self, Failed> {
        let parameters = PCAParameters::default().with_n_components(count.min(rows[0].len()));
        let mut projection = Self::new(rows, PCA::fit(&centred(rows)?, parameters)?.components());
        for axis in &mut projection.axes {
            let largest = axis.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
            axis.iter_mut().for_each(|entry| *entry *= largest.signum());
        }
        Ok(projection)
    }

    /// The mean of a row's numbers and, if it has several, their first principal component.
    pub fn mean_and_principal(rows: &[Vec<f64>]) -> Result<Self, Failed> {
        let width = rows[0].len();
        let principal = if width > 1 { Self::principal(rows, 1)?.axes } else { Vec::new() };
        Ok(Self { means: means(rows), axes: [vec![vec![1.0 / width as f64; width]], principal].concat() })
    }

    pub fn apply(&self, row: &[f64]) -> Vec<f64> {
        let along = |axis: &Vec<f64>| {
            row.iter().zip(&self.means).zip(axis).map(|((value, mean), entry)| (value - mean) * entry).sum()
        };
        self.axes.iter().map(along).collect()
    }
}

/// Pairs of directions, one among the x and one among the y, that move together as closely as any do.
#[derive(Serialize, Deserialize)]
pub struct Correlation {
    x: Projection,
    y: Projection,
    correlations: Vec<f64>,
}

impl Correlation {
    /// The rows of `y` are no longer than those of `x`.
    pub fn fit(x: &[Vec<f64>], y: &[Vec<f64>]) -> Result<Self, Failed> {
        let (centred_x, centred_y) = (centred(x)?, centred(y)?);
        let (white_x, white_y) = (whitening(&centred_x)?, whitening(&centred_y)?);
        let parts = white_x.matmul(&centred_x.transpose().matmul(&centred_y)).matmul(&white_y).svd()?;
        Ok(Self {
            x: Projection::new(x, &white_x.matmul(&parts.U)),
            y: Projection::new(y, &white_y.matmul(&parts.V)),
            correlations: parts.s.iter().map(|correlation| correlation.min(MOST_CORRELATION)).collect(),
        })
    }

    /// Σ (u − ρv)² / (1 − ρ²): how far each component of `x` lies from what `y` predicts, in variances.
    pub fn mismatch(&self, x: &[f64], y: &[f64]) -> f64 {
        let pairs = self.x.apply(x).into_iter().zip(self.y.apply(y));
        pairs.zip(&self.correlations).map(|((u, v), rho)| (u - rho * v).powi(2) / (1.0 - rho * rho)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows<const N: usize>(rows: &[[f64; N]]) -> Vec<Vec<f64>> {
        rows.iter().map(|row| row.to_vec()).collect()
    }

    /// Pearson's r is −0.8. One standard deviation up in both misses by 1.8, whose square is 9 times 1 − r².
    #[test]
    fn in_one_dimension_the_correlation_is_pearsons() {
        let (x, y) = (rows(&[[1.0], [2.0], [3.0], [4.0], [5.0]]), rows(&[[4.0], [5.0], [2.0], [3.0], [1.0]]));
        let (correlation, up) = (Correlation::fit(&x, &y).unwrap(), [3.0 + 2f64.sqrt()]);
        assert!((correlation.correlations[0] - 0.8).abs() < 1e-5);
        assert!((correlation.mismatch(&up, &up) - 9.0).abs() < 1e-3);
    }

    #[test]
    fn the_first_component_runs_along_the_points_whether_they_are_few_or_many() {
        let few = rows(&[[3.0, -4.0, 7.0], [6.0, -8.0, 7.0], [0.0, 0.0, 7.0]]);
        for points in [[&few[..], &few[..]].concat(), few] {
            let found = Projection::principal(&points, 2).unwrap().apply(&[0.0, 0.0, 7.0]);
            assert!((found[0] - 5.0).abs() < 1e-9 && found[1].abs() < 1e-9, "{found:?}");
        }
    }
}
