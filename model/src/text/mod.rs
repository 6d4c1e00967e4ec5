//! Models as text that a person can read, in column names and real values.

mod bins;
mod committee;
mod logic;
mod outline;
mod words;

use jam_table::bins::Feature;
pub use words::{counted, listed, printable, with_commas};

use crate::forms::Form;
use crate::{Classifier, Model};

/// One of `model`'s members, line by line: a tree or rules in full, and any other form in outline.
pub fn describe(model: &Model, classifier: &Classifier) -> Vec<String> {
    Reader { model, classifier, counts_rows: true }.lines()
}

struct Reader<'a> {
    model: &'a Model,
    classifier: &'a Classifier,
    /// Within an ensemble a cover is a sum of weights, which may be far from the number of rows.
    counts_rows: bool,
}

impl Reader<'_> {
    fn lines(&self) -> Vec<String> {
        match &self.classifier.form {
            Form::Trees(form) => self.trees(form),
            Form::Additive(form) => self.table(form),
            Form::Network(form) => self.network(form),
            Form::Rules(form) => self.rules(form),
            Form::Prototypes(form) => self.prototypes(form),
            Form::Committee(form) => self.committee(form),
            Form::Blended(form) => self.blended(form),
            Form::Fourier(form) => self.fourier(form),
        }
    }

    fn feature(&self, feature: u32) -> &Feature {
        &self.model.encoding.features[feature as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BinSet;
    use crate::fixtures::Fixture;
    use crate::forms::{Link, Split, Tree, Trees};

    #[test]
    fn a_tree_reads_from_the_root_down() {
        let split = |leaf, feature, moves| Split { leaf, feature, moves };
        let tree = Tree {
            splits: vec![split(0, 2, BinSet::starting_at(3)), split(1, 0, [2, 4].into_iter().collect())],
            class: None,
            values: [0.9f32, 0.1, 0.6, 0.4, 0.25, 0.75].map(f32::ln).into(),
            covers: vec![1200.0, 30.0, 8.0],
        };
        let form = Form::Trees(Trees { link: Link::Logits, base: vec![0.0; 2], trees: vec![tree] });
        let model = Fixture::new(2, 2, 0).model(vec![form]);
        let expected = [
            "x1 <= 2.5 (or empty): c0 90.0% (1,200 rows)",
            "x1 > 2.5",
            "|   x0 is not in {a0, c0} (or empty): c0 60.0% (30 rows)",
            "|   x0 is in {a0, c0}: c1 75.0% (8 rows)",
        ];
        assert_eq!(describe(&model, &model.stack.members[0].classifier)[3..], expected);
    }

    #[test]
    fn every_form_names_columns_and_escapes_them() {
        for seed in 0..20 {
            let mut fixture = Fixture::new(4, 2 + seed as usize % 2, seed);
            fixture.encoding.inputs.iter_mut().for_each(|input| input.name = "column\x1b".into());
            fixture.encoding.features.iter_mut().for_each(|feature| feature.name = "column\x1b".into());
            let forms = fixture.every_form(1.0);
            let mut model = fixture.model(forms);
            model.summary.classes[0] = "\x07".into();
            for member in &model.stack.members {
                let text = describe(&model, &member.classifier).concat();
                assert!(text.contains("column") && !text.contains(char::is_control) && !text.contains("NaN"), "{text}");
            }
        }
    }
}
