//! Seeded property tests of everything that reads another party's bytes.

mod damage;

use std::cell::Cell;

use jam_proto::federation::wire::{FromSite, Reply, Sums, from_site, reply};
use jam_proto::federation::{Assembler, Envelope, Invite, PART_BYTES};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use prost::Message;

fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap();
}

/// Some edits must get through and some must not, or the check reaches nothing.
fn for_all_edits(cases: u32, is_accepted: impl Fn(usize, &[u8]) -> bool) {
    let accepted = Cell::new(0);
    for_all(cases, (any::<u16>(), vec(any::<u8>(), 2..8)), |(step, edits)| {
        accepted.set(accepted.get() + u32::from(is_accepted(step.into(), &edits)));
    });
    assert!((cases / 50..cases - cases / 50).contains(&accepted.get()), "{} of {cases} got through", accepted.get());
}

#[test]
fn an_edited_model_file_is_refused_or_gives_probabilities() {
    for_all_edits(3000, |_, edits| damage::model_file(edits));
}

#[test]
fn a_weight_that_would_overflow_is_refused() {
    let mut model = jam_model::Model::from_bytes(&damage::CLEAN[0].model).unwrap();
    model.stack.members[0].weight = f32::MAX;
    assert!(jam_model::Model::from_bytes(&model.to_bytes()).is_err());
}

#[test]
fn a_site_survives_any_edited_question() {
    for_all_edits(600, damage::question);
}

#[test]
fn a_job_with_an_edited_reply_fails_or_makes_a_sound_model() {
    for_all_edits(600, damage::reply);
}

#[test]
fn no_decoder_panics_on_noise() {
    for_all(5000, vec(prop_oneof![any::<u8>(), 0..40u8], 0..60), |bytes| damage::raw(&bytes));
}

#[test]
fn sums_add_up_however_sparse_and_fit_only_their_own_length() {
    let runs = vec((prop_oneof![Just(0), any::<i64>()], 1..150usize), 0..8);
    for_all(500, (runs, any::<i64>()), |(runs, start)| {
        let numbers: Vec<i64> = runs
            .into_iter()
            .flat_map(|(number, count)| (1..=count as i64).map(move |at| number.wrapping_mul(at)))
            .collect();
        let expected: Vec<i64> = numbers.iter().map(|number| number.wrapping_add(start)).collect();
        for sums in [Sums::plain(numbers.clone()), Sums::masked(numbers.clone())] {
            let (sums, mut total) =
                (Sums::decode(sums.encode_to_vec().as_slice()).unwrap(), vec![start; numbers.len()]);
            sums.add_to(&mut total).unwrap();
            assert_eq!(total, expected);
            assert!(sums.add_to(&mut vec![0; numbers.len() + 1]).is_err());
            let padded = Sums { words: [&sums.words[..], &[0; 8]].concat().into(), ..sums };
            assert!(padded.add_to(&mut total).is_err());
        }
    });
}

#[test]
fn a_bit_past_the_end_of_the_sums_is_refused() {
    let sums = Sums {
        length: 3,
        present: 0b1000u64.to_le_bytes().to_vec().into(),
        words: vec![1; 8].into(),
        ..Sums::default()
    };
    assert!(sums.add_to(&mut [0; 3]).is_err());
}

#[test]
fn a_large_message_arrives_whole_with_heartbeats_between_its_parts() {
    for_all(20, 0..3 * PART_BYTES / 8, |length| {
        let content = Some(reply::Content::Sums(Sums::masked((0..length as i64).collect())));
        let message = FromSite::from(from_site::Content::Reply(Reply { ticket: None, content }));
        let heartbeat = FromSite::from(from_site::Content::Heartbeat(Default::default()));
        let (mut assembler, mut arrived) = (Assembler::default(), Vec::new());
        for part in message.clone().split() {
            assert!(part.encoded_len() < PART_BYTES + 32);
            assert_eq!(assembler.push(heartbeat.clone()), Ok(Some(heartbeat.clone())));
            arrived.extend(assembler.push(part).unwrap());
        }
        assert!(arrived == [message]);
    });
}

#[test]
fn an_invite_survives_the_line_breaks_of_a_mail_program() {
    let invite =
        Invite { coordinator: "https://hub:7700".into(), authority: (0..=255).collect(), secret: "jam_x".into() };
    let wrapped = invite.token().as_bytes().chunks(72).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\r\n ");
    assert_eq!(wrapped.parse::<Invite>().unwrap().fingerprint(), invite.fingerprint());
}
