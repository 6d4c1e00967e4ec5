//! The space in which neighbours are sought: each dimension is stretched by what it tells about the class.

use jam_model::forms::{OneHot, Scale, View};

use crate::Examples;
use crate::classic::cells::cells_of_bins;
use crate::classic::histogram::{Column, Histogram, Row};
use crate::classic::information;
use crate::numeric_view::blended_view;

const MOST_DIMENSIONS: usize = 64;
/// Sets two categories about as far apart as two standard deviations.
const ONE_HOT: f32 = 1.5;
/// In normal scores, of the cells in which a number's information is measured.
const CELL_WIDTH: f32 = 0.6;

/// The view of the dimensions that tell most about the classes of `rows`. A category of under `cohort` rows gets none.
pub(super) fn relevant_view(examples: &Examples<'_>, rows: &[Row], cohort: u32) -> View {
    let (features, classes) = (examples.shape.features, examples.shape.classes);
    let view = blended_view(features, usize::MAX);
    let class_weights = Row::class_weights(rows, classes);
    let freedom = class_weights.iter().filter(|&&weight| weight > 0.0).count().saturating_sub(1) as f32;
    let before = information(&class_weights);

    // The information in nats, less half of what so many cells would gain by chance.
    let gain = |cells: &[f32]| {
        let held = cells.chunks(classes).filter(|cell| cell.iter().any(|&weight| weight > 0.0)).count();
        let after: f32 = cells.chunks(classes).map(information).sum();
        if held < 2 { 0.0 } else { (before - after - 0.25 * freedom * (held - 1) as f32).max(0.1) }
    };
    let mut ranked = Vec::new();
    let mut histogram = Histogram::new(classes);
    for column in Column::all(examples) {
        histogram.fill(&column, rows, classes);
        if let Ok(at) = view.scales.binary_search_by_key(&column.feature, |scale| scale.feature) {
            let cell_of = cells_of_bins(&features[column.feature as usize], CELL_WIDTH);
            let mut cells = vec![0.0; (cell_of[cell_of.len() - 1] + 1) * classes];
            for &bin in histogram.held() {
                let cell = &mut cells[cell_of[usize::from(bin)] * classes..][..classes];
                cell.iter_mut().enumerate().for_each(|(class, sum)| *sum += histogram.class_weight(class, bin));
            }
            ranked.push((gain(&cells), Dimension::Scale(&view.scales[at])));
        }
        let first = view.one_hots.partition_point(|one_hot| one_hot.feature < column.feature);
        for one_hot in view.one_hots[first..].iter().take_while(|one_hot| one_hot.feature == column.feature) {
            if (0..classes).map(|class| histogram.class_rows(class, one_hot.bin)).sum::<u32>() < cohort {
                continue;
            }
            let inside = (0..classes).map(|class| histogram.class_weight(class, one_hot.bin));
            let outside = inside.clone().zip(&class_weights).map(|(inside, all)| all - inside);
            ranked.push((gain(&inside.chain(outside).collect::<Vec<_>>()), Dimension::OneHot(*one_hot)));
        }
    }

    stretched(ranked)
}

enum Dimension<'a> {
    Scale(&'a Scale),
    OneHot(OneHot),
}

/// Keeps the dimensions of the most gain, and stretches each by the fourth root of its gain.
fn stretched(mut ranked: Vec<(f32, Dimension<'_>)>) -> View {
    ranked.retain(|(gain, _)| *gain > 0.0);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut view = View::default();
    for (gain, dimension) in ranked.iter().take(MOST_DIMENSIONS) {
        let stretch = (gain / ranked[0].0).sqrt().sqrt();
        match *dimension {
            Dimension::Scale(Scale { feature, values }) => view
                .scales
                .push(Scale { feature: *feature, values: values.iter().map(|value| value * stretch).collect() }),
            Dimension::OneHot(one_hot) => view.one_hots.push(OneHot { value: ONE_HOT * stretch, ..one_hot }),
        }
    }
    view
}
