//! Who sits on a committee, and how it decides.

use super::{Reader, counted, printable};
use crate::Member;
use crate::forms::{Ballot, Committee, Pooling};

impl Reader<'_> {
    pub(super) fn committee(&self, form: &Committee) -> Vec<String> {
        let members = counted(form.members.len() as u64, "member");
        let mut lines = vec![match &form.procedure.pooling {
            Pooling::Mean => format!("The weighted mean of the chances that {members} give."),
            Pooling::Tally => format!("A weighted vote of {members}. The wider the margin, the surer the chance."),
            Pooling::Gate(_) => {
                format!("The mean of the chances that {members} give, as a gate weighs them for each row.")
            }
            Pooling::Ballots(ballots) if ballots.len() == 1 => format!("A vote of {members}."),
            Pooling::Ballots(ballots) => format!("A tree of {} votes over {members}.", ballots.len()),
        }];
        let first = &form.members[0];
        if first.name.is_empty() {
            let weights: Vec<String> = form.members.iter().map(|member| format!("{:.3}", member.weight)).collect();
            if weights.iter().any(|weight| *weight != weights[0]) {
                lines.extend(weights.chunks(10).map(|weights| format!("Weights: {}", weights.join(" "))));
            }
            if form.everyone().count() > form.members.len() {
                lines.push("One more settles the rows on which they differ.".into());
            }
            lines.extend([String::new(), "The first member:".into()]);
            lines.extend(Reader { classifier: &first.classifier, counts_rows: false, ..*self }.lines());
            return lines;
        }
        lines.push(String::new());
        match &form.procedure.pooling {
            Pooling::Ballots(ballots) => lines.extend(ballot_lines(ballots, &form.members)),
            _ => lines.extend(form.members.iter().map(|member| seat(member, 0))),
        }
        if let Pooling::Gate(gate) = &form.procedure.pooling
            && gate.view.width() > 0
        {
            lines.extend(self.inflows("Share of the variance that reaches the gate:", gate));
        }
        lines
    }
}

fn seat(member: &Member, depth: usize) -> String {
    format!("{}{} (weight {:.3})", "|   ".repeat(depth), printable(&member.name), member.weight)
}

/// From the last ballot down, each with its voters indented below it.
fn ballot_lines(ballots: &[Ballot], members: &[Member]) -> Vec<String> {
    let (mut lines, mut waiting) = (Vec::new(), vec![(members.len() + ballots.len() - 1, 0)]);
    while let Some((voter, depth)) = waiting.pop() {
        let Some(Ballot { voters, arbiter }) = voter.checked_sub(members.len()).map(|ballot| &ballots[ballot]) else {
            lines.push(seat(&members[voter], depth));
            continue;
        };
        let ending = arbiter.as_ref().map(|arbiter| format!(", with {} where they differ", printable(&arbiter.name)));
        lines.push(format!("{}vote{}:", "|   ".repeat(depth), ending.unwrap_or_default()));
        waiting.extend(voters.iter().rev().map(|&voter| (voter as usize, depth + 1)));
    }
    lines
}
