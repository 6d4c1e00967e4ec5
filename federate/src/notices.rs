//! Collects what the person training should know, saying once what holds at several sites.

use std::collections::HashMap;

/// The most sites that one notice names.
const MOST_NAMES: usize = 4;

#[derive(Default)]
pub struct Notices {
    texts: Vec<(String, Vec<String>)>,
    positions: HashMap<String, usize>,
}

impl Notices {
    pub fn at_site(&mut self, site: &str, text: String) {
        let position = *self.positions.entry(text).or_insert_with_key(|text| {
            self.texts.push((text.clone(), Vec::new()));
            self.texts.len() - 1
        });
        self.texts[position].1.push(site.to_owned());
    }

    pub fn add(&mut self, text: String) {
        self.texts.push((text, Vec::new()));
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(text, sites): &(String, Vec<String>)| match sites.split_at_checked(MOST_NAMES) {
            Some((named, rest @ [_, _, ..])) => format!("{} and {} more sites: {text}", named.join(", "), rest.len()),
            _ if sites.is_empty() => text.clone(),
            _ => format!("{}: {text}", sites.join(", ")),
        };
        self.texts.iter().map(line).collect()
    }

    /// The lines as the tail of an error message.
    pub fn as_reasons(&self) -> String {
        self.lines().iter().take(10).flat_map(|line| ["\n  ", line]).collect()
    }
}
