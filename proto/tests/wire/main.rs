//! Pins the wire, so that a changed question or message cannot keep the protocol's version.
//!
//! After such a change, raise `PROTOCOL_VERSION` and run this test, which writes the new version's fixture. Then remove
//! the old one. Never edit a fixture.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::path::Path;

use jam_federate::protocol::{Proposal, Question};
use jam_proto::federation::PROTOCOL_VERSION;
use serde::de::DeserializeOwned;

/// Names and brackets, without the numbers between them.
fn tokens(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(['(', ')', '[', ']', '{', '}', ',', ':']).map(str::trim);
    pieces
        .map(
            |piece| {
                if piece.starts_with(char::is_alphabetic) { piece } else { &piece[piece.len().saturating_sub(1)..] }
            },
        )
        .collect()
}

/// The bytes and the text of an example of each variant and field, by the kind of message.
///
/// Zeros decode to the first variant, `None` and an empty list. Raising one byte at a time opens up the others, and an
/// example is followed further if it shows a run of tokens that is new for its kind.
fn examples<T: DeserializeOwned + Debug>() -> BTreeMap<String, String> {
    let (mut found, mut seen) = (BTreeMap::<String, String>::new(), HashSet::new());
    let mut starts = VecDeque::from([Vec::new()]);
    while let Some(start) = starts.pop_front() {
        let padded = [&start[..], &[0; 1000]].concat();
        let Ok((value, rest)) = postcard::take_from_bytes::<T>(&padded) else { continue };
        let (text, length) = (format!("{value:?}"), padded.len() - rest.len());
        let kind = text.trim_start_matches("Step(").split(|letter: char| !letter.is_alphabetic()).next().unwrap();
        let tokens = [&[""; 5], &tokens(&text)[..]].concat();
        if tokens.windows(6).filter(|run| seen.insert((kind.to_owned(), run.concat()))).count() > 0 {
            *found.entry(kind.into()).or_default() += &format!("{:?} {text}\n", &padded[..length]);
            starts.extend((start.len()..length).map(|position| [&padded[..position], &[1]].concat()));
            starts.extend(start.split_last().map(|(last, before)| [before, &[last + 1]].concat()));
        }
    }
    found
}

/// Each `.proto` file of the federation, without comments and spaces.
fn messages() -> BTreeMap<String, String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("protos/jam/federation/v1");
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let (entry, code) = (entry.unwrap(), |line: &str| line.split("//").next().unwrap().replace(' ', ""));
        let text = std::fs::read_to_string(entry.path()).unwrap();
        (entry.file_name().into_string().unwrap(), text.lines().map(code).collect())
    };
    std::fs::read_dir(folder).unwrap().map(read).collect()
}

#[test]
fn the_wire_is_that_of_its_version() {
    let questions = examples::<Question>();
    for (kind, deep) in [("Joint", "count_moved: Some"), ("Joint", "OneHot"), ("Score", "Ballot"), ("Open", "Majority")]
    {
        assert!(questions[kind].contains(deep), "no example of {kind} reaches {deep}");
    }
    let parts = questions.into_iter().chain(examples::<Proposal>()).chain(messages());
    let wire: String = parts.map(|(name, text)| format!("{name} {:08x}\n", crc32fast::hash(text.as_bytes()))).collect();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/wire/version-{PROTOCOL_VERSION}.txt"));
    let Ok(pinned) = std::fs::read_to_string(&fixture) else {
        std::fs::write(&fixture, wire).unwrap();
        panic!("this version had no fixture; commit {}", fixture.display());
    };
    let changed = Vec::from_iter(wire.lines().filter(|line| !pinned.contains(line)));
    assert!(pinned.lines().eq(wire.lines()), "raise PROTOCOL_VERSION, as the wire has changed: {changed:?}");
}
