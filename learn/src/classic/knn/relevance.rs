//! The space in which neighbours are sought: each dimension is stretched by what it tells about the class.

use jam_model::forms::{OneHot, Scale, View};

use crate::Examples;
use crate::classic::cells::cells_of_bins;
use crate::classic::histogram::{Column, Histogram, Row};
use crate::classic::information;
use crate::numeric_view::{Scaling, numeric_view};

/// The view of the dimensions that tell most about the classes of `rows`.
pub(super) fn relevant_view(examples: &Examples<'_>, rows: &[Row]) -> View {
    let (features, classes) = (examples.shape.features, examples.shape.classes);
    let mut view = numeric_view(features, Scaling::Means, usize::MAX);
    let mix = 0.5;
    for (scale, ranks) in view.scales.iter_mut().zip(numeric_view(features, Scaling::NormalScores, 0).scales) {
        scale
            .values
            .iter_mut()
            .zip(ranks.values)
            .for_each(|(mean, rank)| *mean = (1.0 - mix) * mean.clamp(-6.0, 6.0) + mix * rank);
    }

    let class_weights = Row::class_weights(rows, classes);
    let freedom = class_weights.iter().filter(|&&weight| weight > 0.0).count().saturating_sub(1) as f32;
    let before = information(&class_weights);
    let chance = 0.25;
    // Less a part of what so many cells would gain by chance.
    let gain = |cells: &[f32]| {
        let held = cells.chunks(classes).filter(|cell| cell.iter().any(|&weight| weight > 0.0)).count();
        let after: f32 = cells.chunks(classes).map(information).sum();
        if held < 2 { 0.0 } else { (before - after - chance * freedom * (held - 1) as f32).max(0.1) }
    };
    let (mut scales, mut one_hots) = (Vec::new(), Vec::new());
    let mut histogram = Histogram::new(classes);
    for column in Column::all(examples) {
        histogram.fill(&column, rows, classes);
        if let Ok(at) = view.scales.binary_search_by_key(&column.feature, |scale| scale.feature) {
            let cell_of = cells_of_bins(&features[column.feature as usize], 0.6);
            let mut cells = vec![0.0; (cell_of[cell_of.len() - 1] + 1) * classes];
            for &bin in histogram.held() {
                let cell = &mut cells[cell_of[usize::from(bin)] * classes..][..classes];
                cell.iter_mut().enumerate().for_each(|(class, sum)| *sum += histogram.class_weight(class, bin));
            }
            scales.push((gain(&cells), &view.scales[at]));
        }
        let first = view.one_hots.partition_point(|one_hot| one_hot.feature < column.feature);
        for one_hot in view.one_hots[first..].iter().take_while(|one_hot| one_hot.feature == column.feature) {
            let inside = (0..classes).map(|class| histogram.class_weight(class, one_hot.bin));
            let outside = inside.clone().zip(&class_weights).map(|(inside, all)| all - inside);
            one_hots.push((gain(&inside.chain(outside).collect::<Vec<_>>()), one_hot));
        }
    }

    let mut gains: Vec<f32> =
        scales.iter().map(|(gain, _)| *gain).chain(one_hots.iter().map(|(gain, _)| *gain)).collect();
    gains.sort_by(|a, b| b.total_cmp(a));
    let most = 32;
    let (highest, too_low) = (gains.first().copied().unwrap_or(0.0), gains.get(most).copied().unwrap_or(0.0));
    let power = 0.35;
    let hot = 1.5;
    let stretch = |gain: f32| (gain / highest).powf(power);
    let scale = |&(gain, scale): &(f32, &Scale)| Scale {
        feature: scale.feature,
        values: scale.values.iter().map(|value| value * stretch(gain)).collect(),
    };
    let one_hot = |&(gain, one_hot): &(f32, &OneHot)| OneHot { value: hot * stretch(gain), ..*one_hot };
    View {
        scales: scales.iter().filter(|(gain, _)| *gain > too_low).map(scale).collect(),
        one_hots: one_hots.iter().filter(|(gain, _)| *gain > too_low).map(one_hot).collect(),
    }
}
