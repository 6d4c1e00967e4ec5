//! The slow, obvious scorer, in double precision, against which the compiled plans are tested.

use crate::fixtures::Fixture;
use crate::forms::{Form, Link, Prototypes, View};
use crate::{Model, Scorer};

fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(|logit| logit - total.ln()).collect()
}

fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn numbers(view: &View, row: &[u8]) -> Vec<f64> {
    let scales = view.scales.iter().map(|scale| scale.values[usize::from(row[scale.feature as usize])]);
    let one_hots = view.one_hots.iter().map(|hot| if row[hot.feature as usize] == hot.bin { hot.value } else { 0.0 });
    scales.chain(one_hots).map(f64::from).collect()
}

fn logits(form: &Form, row: &[u8], classes: usize) -> Vec<f64> {
    match form {
        Form::Trees(trees) => {
            let mut sums = widened(&trees.base);
            for tree in &trees.trees {
                let leaf = tree.splits.iter().zip(1..).fold(0, |leaf, (split, new_leaf)| {
                    let moves = split.leaf as usize == leaf && split.moves.contains(row[split.feature as usize]);
                    if moves { new_leaf } else { leaf }
                });
                match tree.class {
                    Some(class) => sums[usize::from(class)] += f64::from(tree.values[leaf]),
                    None => {
                        (0..classes).for_each(|class| sums[class] += f64::from(tree.values[leaf * classes + class]))
                    }
                }
            }
            if trees.link == Link::Logits { sums } else { sums.into_iter().map(f64::ln).collect() }
        }
        Form::Additive(table) => {
            let mut sums = widened(&table.base);
            for term in &table.terms {
                for (sum, logits) in sums.iter_mut().zip(term.logits.chunks(term.logits.len() / classes)) {
                    *sum += f64::from(logits[usize::from(row[term.feature as usize])]);
                }
            }
            sums
        }
        Form::Network(network) => {
            network.layers.iter().enumerate().fold(numbers(&network.view, row), |inputs, (index, layer)| {
                let floor = if index + 1 < network.layers.len() { 0.0 } else { f64::NEG_INFINITY };
                let output = |(weights, &bias): (&[f32], &f32)| {
                    floor.max(f64::from(bias) + widened(weights).iter().zip(&inputs).map(|(a, b)| a * b).sum::<f64>())
                };
                layer.weights.chunks(inputs.len()).zip(&layer.biases).map(output).collect()
            })
        }
        Form::Rules(list) => {
            let mut rules = list.rules.iter();
            let met =
                rules.find(|rule| rule.conditions.iter().all(|test| test.bins.contains(row[test.feature as usize])));
            widened(&met.unwrap().logits)
        }
        Form::Prototypes(form) => {
            let point = numbers(&form.view, row);
            let distance = |other: &[f32]| widened(other).iter().zip(&point).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
            let mut distances: Vec<f64> = form.prototypes.iter().map(|prototype| distance(&prototype.point)).collect();
            distances.sort_by(f64::total_cmp);
            let last = distances[form.neighbours as usize - 1];
            let reach = last * f64::from(Prototypes::REACH_FACTOR) + f64::from(Prototypes::REACH_MARGIN);
            let mut votes = widened(&form.base);
            for prototype in &form.prototypes {
                let share = (reach - distance(&prototype.point)) / (reach - distances[0]);
                votes[usize::from(prototype.class)] += f64::from(prototype.vote) * share.max(0.0);
            }
            votes.into_iter().map(f64::ln).collect()
        }
    }
}

fn probabilities(model: &Model, row: &[u8]) -> Vec<f64> {
    let mut sums = widened(&model.stack.bias);
    for member in &model.stack.members {
        let own = log_softmax(&logits(&member.classifier.form, row, sums.len()));
        for ((sum, own), log_prior) in sums.iter_mut().zip(own).zip(&member.classifier.log_prior) {
            let evidence = log_prior.map_or(0.0, |log_prior| (own - f64::from(log_prior)).clamp(-10.0, 10.0));
            *sum += f64::from(member.weight) * evidence;
        }
    }
    log_softmax(&sums).into_iter().map(f64::exp).collect()
}

#[test]
fn every_plan_agrees_with_the_plain_scorer_alone_and_in_a_batch() {
    for (classes, size) in [(2, 0.5), (3, 4.0), (7, 1.0)] {
        let mut fixture = Fixture::new(5, classes, classes as u64);
        let mut forms = fixture.every_form(size);
        let too_large_for_blocks = vec![fixture.tree(300, None, -size..size)];
        let base = vec![0.0; classes];
        forms.push(Form::Trees(crate::forms::Trees { link: Link::Logits, base, trees: too_large_for_blocks }));
        let (mut model, rows) = (fixture.model(forms), fixture.rows(300));
        model.stack.members[1].classifier.log_prior[0] = None;
        let scorer = Scorer::new(&model);
        for (row, found) in scorer.score_bins(&rows).chunks(classes).enumerate() {
            let bins: Vec<u8> = (0..rows.features()).map(|feature| rows.bin(row, feature)).collect();
            let expected = probabilities(&model, &bins);
            // Single precision, summed over a few dozen terms.
            assert!(widened(found).iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-5), "{found:?} {expected:?}");
            assert_eq!(scorer.score_bins(&rows.slice(row..row + 1)), found);
        }
    }
}
