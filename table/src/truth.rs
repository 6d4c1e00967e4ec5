//! The usual spellings of yes and no, and of fraud and its absence.

use crate::category_key;

/// Those of false, and those of true.
pub(crate) const TRUTHS: [[&str; 5]; 2] = [["false", "0", "f", "no", "n"], ["true", "1", "t", "yes", "y"]];

const FRAUD: [&str; 12] = [
    "fraud",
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
const NO_FRAUD: [&str; 17] = [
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
    "nonfraud",
    "non-fraud",
    "not fraud",
    "not_fraud",
    "-1",
];

pub fn truth_of(text: &str) -> Option<bool> {
    let key = category_key(text);
    TRUTHS.iter().position(|spellings| spellings.contains(&&*key)).map(|truth| truth == 1)
}

/// Whether a label is the positive class, if its spelling says.
pub fn means_fraud(label: &str) -> Option<bool> {
    let key = category_key(label);
    truth_of(label).or(FRAUD.contains(&&*key).then_some(true)).or(NO_FRAUD.contains(&&*key).then_some(false))
}

/// Which of two classes is the positive one, if their spellings say.
pub fn positive_by_spelling(classes: [&str; 2]) -> Option<usize> {
    // A lone `1` may stand beside `2`, and `f` beside `m`.
    let is_word = |class: usize| classes[class].len() > 1 && classes[class] != "-1";
    match classes.map(means_fraud) {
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
        let pairs =
            [["0", "1"], ["Fraud", "legit"], ["dos", "normal"], ["-1", "1"], ["1", "2"], ["f", "m"], ["a", "b"]];
        assert_eq!(pairs.map(positive_by_spelling), [Some(1), Some(0), Some(0), Some(1), None, None, None]);
    }
}
