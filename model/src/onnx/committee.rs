//! A committee's logits, by the steps of its [`Chair`].

use super::encoding::Binned;
use super::graph::{Graph, Wire};
use super::messages::{Attribute, Element};
use super::{evidence, forms};
use crate::Member;
use crate::forms::{Ballot, Chair, Committee, Form, Link, Pooling, Procedure};

pub(super) fn logits(committee: &Committee, binned: &Binned<'_>) -> Wire {
    let (graph, Procedure { prior, pooling, sharpness, bias }) = (binned.graph, &committee.procedure);
    let sitting = Sitting { binned, prior };
    let opinions: Vec<Wire> = committee.members.iter().map(|member| sitting.opinion(member)).collect();
    let weights = committee.members.iter().map(|member| graph.scalar(member.weight));
    let log = |shares| graph.op("Log", &[graph.op("Max", &[shares, graph.scalar(Link::LEAST_SHARE)])]);
    let pooled = match pooling {
        Pooling::Mean => log(weighted_sum(graph, opinions.into_iter().zip(weights))),
        Pooling::Tally => weighted_sum(graph, opinions.into_iter().map(|own| sitting.favourite(own)).zip(weights)),
        Pooling::Ballots(ballots) => log(sitting.hold(ballots, opinions, committee.weights())),
        Pooling::Gate(gate) => {
            let gates = graph.op("Softmax", &[forms::logits(&Form::Network(gate.clone()), binned)]);
            let gate =
                |member| graph.op_with("Gather", &[gates, graph.integers(&[member])], [Attribute::int("axis", 1)]);
            log(weighted_sum(graph, opinions.into_iter().zip(0..).map(|(opinion, member)| (opinion, gate(member)))))
        }
    };
    graph.op("Add", &[graph.op("Mul", &[pooled, graph.scalar(*sharpness)]), graph.vector(bias)])
}

fn weighted_sum(graph: &Graph, terms: impl Iterator<Item = (Wire, Wire)>) -> Wire {
    graph.op("Sum", &terms.map(|(term, weight)| graph.op("Mul", &[term, weight])).collect::<Vec<_>>())
}

struct Sitting<'a> {
    binned: &'a Binned<'a>,
    prior: &'a [f32],
}

impl Sitting<'_> {
    fn opinion(&self, member: &Member) -> Wire {
        let graph = self.binned.graph;
        let start: Vec<f32> =
            member.classifier.doubts().iter().zip(self.prior).map(|(doubt, prior)| doubt + prior).collect();
        graph.op("Softmax", &[graph.op("Add", &[evidence(&member.classifier, 1.0, self.binned), graph.vector(&start)])])
    }

    /// 1 for each row's likeliest class, and 0 for the others.
    fn favourite(&self, opinion: Wire) -> Wire {
        let (graph, classes) = (self.binned.graph, Vec::from_iter(0..self.prior.len() as i64));
        let handicaps: Vec<f32> = classes.iter().map(|&class| Chair::HANDICAP * class as f32).collect();
        let handicapped = graph.op("Sub", &[opinion, graph.vector(&handicaps)]);
        let choice = graph.op_with("ArgMax", &[handicapped], [Attribute::int("axis", 1)]);
        graph.cast(graph.op("Equal", &[choice, graph.integers(&classes)]), Element::Float)
    }

    /// The last ballot's result.
    fn hold(&self, ballots: &[Ballot], mut opinions: Vec<Wire>, weights: Vec<f32>) -> Wire {
        let (graph, weights) = (self.binned.graph, Ballot::weights(ballots, weights));
        let row_max = |wire| graph.op_with("ReduceMax", &[wire], [Attribute::ints("axes", [1])]);
        let exceeds = |wire, floor| graph.cast(graph.op("Greater", &[wire, floor]), Element::Float);
        let normalised = |wire| graph.op("Div", &[wire, graph.row_sums(wire)]);
        for Ballot { voters, arbiter } in ballots {
            let mut heard: Vec<Wire> = voters.iter().map(|&voter| opinions[voter as usize]).collect();
            let mut choices: Vec<Wire> = heard.iter().map(|&opinion| self.favourite(opinion)).collect();
            let mut says: Vec<Wire> = voters.iter().map(|&voter| graph.scalar(weights[voter as usize])).collect();
            if let Some(arbiter) = arbiter {
                let disputed = exceeds(graph.row_sums(graph.op("Max", &choices)), graph.scalar(1.5));
                let opinion = self.opinion(arbiter);
                heard.push(opinion);
                choices.push(self.favourite(opinion));
                says.push(graph.op("Mul", &[disputed, graph.scalar(arbiter.weight)]));
            }
            let tally = weighted_sum(graph, choices.into_iter().zip(says.iter().copied()));
            let mean = normalised(weighted_sum(graph, heard.into_iter().zip(says)));
            let leads = exceeds(tally, graph.op("Sub", &[row_max(tally), graph.scalar(Chair::TIE)]));
            let winner = self.favourite(graph.op("Add", &[mean, graph.op("Add", &[leads, leads])]));
            let runner_up = row_max(graph.op("Sub", &[mean, graph.op("Mul", &[mean, winner])]));
            let raised = graph.op("Mul", &[winner, graph.op("Mul", &[runner_up, graph.scalar(Chair::LEAD)])]);
            opinions.push(normalised(graph.op("Max", &[mean, raised])));
        }
        opinions[opinions.len() - 1]
    }
}
