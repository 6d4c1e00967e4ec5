//! A weighted sum of cosines of a row's projections: random Fourier features (Rahimi and Recht 2007).

use jam_table::bins::Block;
use serde::{Deserialize, Serialize};

use super::{Fitted, Network, Plan};
use crate::{ScoreLane, Shape, Unsound, math, require};

/// A network of two layers with cosines between them, in place of ReLU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RandomFourierFeatures(pub Network);

impl Fitted for RandomFourierFeatures {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.0.layers.len() == 2, "its cosines do not lie between two layers")?;
        self.0.check(shape)
    }

    fn operations(&self) -> f64 {
        self.0.operations() + self.0.layers[0].biases.len() as f64
    }

    fn compile(&self) -> Box<dyn Plan> {
        Box::new(self.clone())
    }
}

impl Plan for RandomFourierFeatures {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        let Network { view, layers } = &self.0;
        let mut features = layers[0].apply(&view.project(block), block.rows);
        math::cosines(&mut features);
        for (lane, logits) in out.iter_mut().zip(layers[1].apply(&features, block.rows).chunks(block.rows)) {
            lane[..block.rows].copy_from_slice(logits);
        }
    }
}
