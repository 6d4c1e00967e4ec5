//! Whether a model is so poor that something must have gone wrong.

use super::Summary;

/// A model that is surely above chance may still rank no better than this.
const CHANCE_AUC: f64 = 0.6;
/// Of a blind guess's loss.
const CHANCE_LOSS: f64 = 0.99;
/// Of the sites' loss alone.
const FAR_WORSE: f64 = 1.25;

impl Summary {
    /// The log loss of always guessing the classes' shares.
    pub fn blind_loss(&self) -> Option<f64> {
        let total: f64 = self.class_totals().iter().sum();
        let shares = self.class_totals().into_iter().filter(|&weight| weight > 0.0).map(|weight| weight / total);
        Some(shares.map(|share| -share * share.ln()).sum::<f64>()).filter(|loss| *loss > 0.0)
    }

    /// Why the model should not be used before somebody has looked into it. It goes on from "the model".
    pub fn warning(&self) -> Option<String> {
        let validation = self.validation.as_ref()?;
        let is_guessing = match self.figures().map(|figures| figures.roc_auc) {
            Some(area) => area.value < CHANCE_AUC && area.interval.is_none_or(|[low, _]| low <= 0.52),
            None => self.blind_loss().is_some_and(|blind| validation.log_loss >= CHANCE_LOSS * blind),
        };
        if is_guessing {
            return Some(
                "is no better than chance on its held-out rows; check the label, the time column and the notes".into(),
            );
        }
        let judged = || self.sites.iter().filter(|site| !self.lacks_cases(site));
        let losses = judged()
            .filter_map(|site| Some([site.alone?, site.together?].map(|loss| site.rows as f64 * loss.log_loss)));
        let [alone, together] = losses.fold([0.0; 2], |sums, site| [sums[0] + site[0], sums[1] + site[1]]);
        let is_sure = judged().any(|site| site.gain.and_then(|gain| gain.interval).is_some_and(|[_, high]| high < 0.0));
        (is_sure && together > FAR_WORSE * alone).then(|| {
            let excess = 100.0 * (together / alone - 1.0);
            format!(
                "is far worse than the sites' own models, with {excess:.0}% more log loss; check that labels and columns \
                 mean the same at every site"
            )
        })
    }
}
