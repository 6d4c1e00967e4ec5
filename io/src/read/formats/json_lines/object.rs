//! The general way to split a line of JSON into cells, which words every error.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::ReadError;

/// Anything deeper stays JSON text.
const MOST_LEVELS: usize = 8;
/// Each field of a nested object repeats the names above it, so a long one would be copied many times.
const MOST_NAME_BYTES: usize = 1000;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Fields in their order, repeats included.
struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// The text of a passage, with `null` for the `NaN` and `Infinity` that Python writes although JSON has neither.
pub(super) fn strict_json(text: String) -> String {
    if ["NaN", "Infinity"].iter().all(|word| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_none()) {
        return text;
    }
    let (mut strict, mut is_string) = (String::with_capacity(text.len()), false);
    for piece in text.split_inclusive(['"', '\n']) {
        if is_string {
            strict.push_str(piece);
        } else {
            strict.push_str(&piece.replace("NaN", "null").replace("-Infinity", "null").replace("Infinity", "null"));
        }
        let is_escaped = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count() % 2 == 1;
        is_string = piece.ends_with('"') && (!is_string || is_escaped);
    }
    strict
}

/// The cell that one whole JSON value is.
pub(super) fn text_of(value: &str) -> serde_json::Result<Cow<'_, str>> {
    Ok(match value.as_bytes()[0] {
        b'"' => serde_json::from_str::<Text<'_>>(value)?.0,
        b'n' => "".into(),
        _ => value.into(),
    })
}

/// Calls `visit` with each cell's name, its value as a part of `object`, and its text.
pub(super) fn for_each_cell<'a>(
    object: &'a str,
    parents: &[&str],
    visit: &mut impl FnMut(&str, &'a str, Cow<'a, str>) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let malformed =
        |cause| ReadError::caused("the line is not a JSON object; write one whole object on each line", cause);
    for (Text(key), value) in serde_json::from_str::<Fields<'a>>(object).map_err(malformed)?.0 {
        let (path, value) = (|| [parents, &[&key]].concat(), value.get());
        if parents.iter().map(|name| name.len() + 1).sum::<usize>() + key.len() > MOST_NAME_BYTES {
            return Err(ReadError::new(format_args!(
                "a field's name is over {MOST_NAME_BYTES} bytes long; shorten it"
            )));
        } else if value.starts_with('{') && parents.len() < MOST_LEVELS {
            for_each_cell(value, &path(), visit)?;
            continue;
        }
        let text = text_of(value).map_err(malformed)?;
        if parents.is_empty() { visit(&key, value, text)? } else { visit(&path().join("."), value, text)? }
    }
    Ok(())
}
