//! The slow, obvious scorer, in double precision, against which the compiled plans are tested.

use crate::fixtures::Fixture;
use crate::forms::{Ballot, Chair, Committee, Form, Link, Pooling, Prototypes, RandomFourierFeatures, View};
use crate::{Member, Model, Scorer};

fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(|logit| logit - total.ln()).collect()
}

fn softmax(logits: &[f64]) -> Vec<f64> {
    log_softmax(logits).into_iter().map(f64::exp).collect()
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
        Form::Blended(form) => {
            let mut reached = vec![1.0];
            for (split, &share) in form.tree().splits.iter().zip(&form.shares) {
                let bin = row[split.feature as usize];
                let moved = reached[split.leaf as usize]
                    * if bin == 0 { f64::from(share) } else { split.moves.contains(bin).into() };
                reached[split.leaf as usize] -= moved;
                reached.push(moved);
            }
            let leaves = || reached.iter().zip(form.tree().values.chunks(classes));
            (0..classes)
                .map(|class| leaves().map(|(share, values)| share * f64::from(values[class])).sum::<f64>().ln())
                .collect()
        }
        Form::Network(network) | Form::Fourier(RandomFourierFeatures(network)) => {
            network.layers.iter().enumerate().fold(numbers(&network.view, row), |inputs, (index, layer)| {
                let activate = |sum: f64| match form {
                    _ if index + 1 == network.layers.len() => sum,
                    Form::Fourier(_) => sum.cos(),
                    _ => sum.max(0.0),
                };
                let output = |(weights, &bias): (&[f32], &f32)| {
                    activate(f64::from(bias) + widened(weights).iter().zip(&inputs).map(|(a, b)| a * b).sum::<f64>())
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
        Form::Committee(form) => {
            let finish = |(pooled, &bias): (f64, &f32)| f64::from(form.procedure.sharpness) * pooled + f64::from(bias);
            pooled(form, row, classes).into_iter().zip(&form.procedure.bias).map(finish).collect()
        }
    }
}

/// A weight, and a probability for each class.
type Voice = (f64, Vec<f64>);

fn favourite(chances: &[f64]) -> usize {
    let chance = |class: &usize| chances[*class] - f64::from(Chair::HANDICAP) * *class as f64;
    (0..chances.len()).max_by(|a, b| chance(a).total_cmp(&chance(b))).unwrap()
}

fn sum_of(voices: &[Voice], part: impl Fn(&[f64], usize) -> f64) -> Vec<f64> {
    let of_class = |class| voices.iter().map(|(weight, chances)| weight * part(chances, class)).sum();
    (0..voices[0].1.len()).map(of_class).collect()
}

fn pooled(form: &Committee, row: &[u8], classes: usize) -> Vec<f64> {
    let voice = |member: &Member| -> Voice {
        let moved = evidence(member, row).into_iter().zip(widened(&form.procedure.prior)).map(|(a, b)| a + b);
        let doubted = moved.zip(&member.classifier.log_prior).map(|(logit, seen)| seen.map_or(logit - 10.0, |_| logit));
        (member.weight.into(), softmax(&doubted.collect::<Vec<_>>()))
    };
    let mean = |voices: &[Voice]| sum_of(voices, |chances, class| chances[class]);
    let tally = |voices: &[Voice]| sum_of(voices, |chances, class| f64::from(favourite(chances) == class));
    let mut voices: Vec<Voice> = form.members.iter().map(voice).collect();
    let shares = match &form.procedure.pooling {
        Pooling::Tally => return tally(&voices),
        Pooling::Mean => mean(&voices),
        Pooling::Gate(gate) => {
            let gates = softmax(&logits(&Form::Network(gate.clone()), row, voices.len()));
            voices.iter_mut().zip(gates).for_each(|(voice, gate)| voice.0 = gate);
            mean(&voices)
        }
        Pooling::Ballots(ballots) => {
            for Ballot { voters, arbiter } in ballots {
                let mut heard: Vec<Voice> = voters.iter().map(|&voter| voices[voter as usize].clone()).collect();
                let weight = heard.iter().map(|voice| voice.0).sum::<f64>() / heard.len() as f64;
                let is_disputed = heard.iter().any(|voice| favourite(&voice.1) != favourite(&heard[0].1));
                heard.extend(arbiter.as_ref().filter(|_| is_disputed).map(voice));
                let (votes, mut shares) = (tally(&heard), mean(&heard));
                let winner =
                    (0..classes).max_by(|&a, &b| (votes[a], shares[a]).partial_cmp(&(votes[b], shares[b])).unwrap());
                let winner = winner.unwrap();
                for loser in (0..classes).filter(|&class| class != winner) {
                    shares[winner] = shares[winner].max(f64::from(Chair::LEAD) * shares[loser]);
                }
                voices.push((weight, shares.iter().map(|share| share / shares.iter().sum::<f64>()).collect()));
            }
            voices.pop().unwrap().1
        }
    };
    shares.into_iter().map(f64::ln).collect()
}

fn evidence(Member { classifier, .. }: &Member, row: &[u8]) -> Vec<f64> {
    let own = log_softmax(&logits(&classifier.form, row, classifier.log_prior.len()));
    let less_prior = |(own, prior): (f64, &Option<f32>)| prior.map_or(0.0, |prior| own - f64::from(prior));
    own.into_iter().zip(&classifier.log_prior).map(less_prior).map(|evidence| evidence.clamp(-10.0, 10.0)).collect()
}

fn probabilities(model: &Model, row: &[u8]) -> Vec<f64> {
    let mut sums = widened(&model.stack.bias);
    for member in &model.stack.members {
        for (sum, evidence) in sums.iter_mut().zip(evidence(member, row)) {
            *sum += f64::from(member.weight) * evidence;
        }
    }
    softmax(&sums)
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
