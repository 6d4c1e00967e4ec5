//! The usual spellings of yes and no, and of fraud and its absence.

use crate::category_key;

/// Those of false, and those of true.
pub(crate) const TRUTHS: [[&str; 5]; 2] = [["false", "0", "f", "no", "n"], ["true", "1", "t", "yes", "y"]];

const FRAUD: [&str; 17] = [
    "fraud",
    "fraude",
    "betrug",
    "ja",
    "oui",
    "sí",
    "fraudulent",
    "chargeback",
    "suspicious",
    "illicit",
    "attack",
    "malicious",
    "spam",
    "anomaly",
    "fault",
    "bad",
    "positive",
];
const NO_FRAUD: [&str; 14] = [
    "legit",
    "legitimate",
    "genuine",
    "honest",
    "licit",
    "normal",
    "benign",
    "ham",
    "ok",
    "good",
    "valid",
    "negative",
    "nein",
    "-1",
];

pub fn truth_of(text: &str) -> Option<bool> {
    let key = category_key(text);
    TRUTHS.iter().position(|spellings| spellings.contains(&&*key)).map(|truth| truth == 1)
}

/// Whether a label is the positive class, if its spelling says.
pub fn means_fraud(label: &str) -> Option<bool> {
    let key = category_key(label);
    let of_word = |word: &str| FRAUD.contains(&word).then_some(true).or(NO_FRAUD.contains(&word).then_some(false));
    let after = |start: &str| of_word(key.strip_prefix(start)?.trim_start_matches([' ', '_', '-']));
    let denied = || ["not", "non", "no"].into_iter().find_map(after).map(|is_fraud| !is_fraud);
    truth_of(label).or_else(|| of_word(&key)).or_else(denied).or_else(|| after("is"))
}

/// Which of two classes is the positive one, if their spellings say.
pub fn positive_by_spelling(classes: [&str; 2]) -> Option<usize> {
    // A lone `1` may stand beside `2`, and `f` beside `m`.
    let is_word = |class: usize| classes[class].len() > 1;
    match classes.map(means_fraud) {
        // To a support vector machine -1 is the negative class, and to scikit-learn's detectors an outlier.
        _ if classes.contains(&"-1") => None,
        [Some(first), Some(second)] => (first != second).then_some(second.into()),
        [Some(first), None] if is_word(0) => Some((!first).into()),
        [None, Some(second)] if is_word(1) => Some(second.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_decides_only_where_it_is_clear() {
        let pairs = [
            ["0", "1"],
            ["Fraud", "legit"],
            ["dos", "normal"],
            ["is_fraud", "NOT-FRAUD"],
            ["-1", "1"],
            ["1", "2"],
            ["f", "m"],
            ["a", "b"],
        ];
        assert_eq!(pairs.map(positive_by_spelling), [Some(1), Some(0), Some(0), Some(0), None, None, None, None]);
    }
}
