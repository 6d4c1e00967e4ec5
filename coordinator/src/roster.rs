//! The sites of a job, and which of them are shards of one data set.

use std::collections::BTreeMap;

use jam_proto::federation::wire::Shard;
use serde_json::{Value, json};

/// The most shards that one message names.
const MOST_NAMED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// In ascending order.
    pub names: Vec<String>,
    shards: BTreeMap<String, Shard>,
}

impl FromIterator<(String, Option<Shard>)> for Roster {
    fn from_iter<I: IntoIterator<Item = (String, Option<Shard>)>>(seats: I) -> Self {
        let mut roster = Self::default();
        for (name, shard) in seats {
            roster.shards.extend(shard.map(|shard| (name.clone(), shard)));
            roster.names.push(name);
        }
        roster
    }
}

impl Roster {
    pub fn shard(&self, name: &str) -> Option<&Shard> {
        self.shards.get(name)
    }

    /// The name on a site's credentials, which one owner's shards have in common.
    pub fn owner<'a>(&'a self, name: &'a str) -> &'a str {
        self.shard(name).map_or(name, |shard| if shard.owner.is_empty() { "the shards" } else { &shard.owner })
    }

    /// If the site at this position is a shard, the position of the first of its owner's.
    pub fn first_shard(&self, site: usize) -> Option<usize> {
        let owner = &self.shard(&self.names[site])?.owner;
        let (first, _) = self.shards.iter().find(|(_, shard)| shard.owner == *owner)?;
        self.names.binary_search(first).ok()
    }

    /// Why a job cannot start with these sites.
    pub fn lack(&self, min_sites: usize) -> Option<String> {
        let mut by_owner = BTreeMap::<&str, Vec<(&String, &Shard)>>::new();
        self.shards.iter().for_each(|seat| by_owner.entry(&seat.1.owner).or_default().push(seat));
        let (connected, plural) = (self.names.len(), if min_sites == 1 { "" } else { "s" });
        let shortfall = || format!("it needs {min_sites} connected site{plural}, and has {connected}");
        let gap = by_owner.values().find_map(|shards| Some(gap(shards)? + &self.stray(shards).unwrap_or_default()));
        gap.or_else(|| (connected < min_sites).then(shortfall))
    }

    /// A hint, if one of the shards that an owner lacks seems to have been invited under another name.
    fn stray(&self, own: &[(&String, &Shard)]) -> Option<String> {
        let is_whole = |other: &Shard| {
            self.shards.values().filter(|shard| shard.owner == other.owner).count() == other.count as usize
        };
        let fits = |other: &Shard| {
            own.iter().all(|(_, own)| own.owner != other.owner && own.count == other.count && own.index != other.index)
        };
        let (name, _) = self.shards.iter().find(|(_, other)| fits(other) && !is_whole(other))?;
        Some(format!("; {name} has another invite, and one data set's shards must share one that is --reusable"))
    }

    pub fn absent_shards(&self, is_connected: impl Fn(&str) -> bool) -> Option<String> {
        let absent = self.shards.keys().filter(|name| !is_connected(name)).cloned().collect();
        listed(absent).map(|absent| format!("it waits for {absent} to come back"))
    }

    /// A list of names, in which a shard is `[name, owner, index, count]`.
    pub fn to_json(&self) -> String {
        let seat = |name: &String| match self.shard(name) {
            Some(Shard { owner, index, count }) => json!([name, owner, index, count]),
            None => json!(name),
        };
        self.names.iter().map(seat).collect::<Value>().to_string()
    }

    pub fn from_json(text: &str) -> Option<Self> {
        let seat = |seat: Value| match seat {
            Value::String(name) => Some((name, None)),
            shard => {
                let (name, owner, index, count) = serde_json::from_value(shard).ok()?;
                Some((name, Some(Shard { owner, index, count })))
            }
        };
        serde_json::from_str::<Vec<Value>>(text).ok()?.into_iter().map(seat).collect()
    }
}

/// Why one owner's shards do not hold each of its rows once.
fn gap(shards: &[(&String, &Shard)]) -> Option<String> {
    let (first_name, Shard { owner, count, .. }) = shards[0];
    let mut holders = vec![None; *count as usize];
    for &(name, shard) in shards {
        if shard.count != *count {
            let other = shard.count;
            return Some(format!(
                "{first_name} is one of {count} shards, but {name} is one of {other}; give all the same N"
            ));
        } else if let Some(twin) = holders[shard.index as usize].replace(name) {
            return Some(format!(
                "{twin} and {name} both hold share {}/{count}; give each its own --shard",
                shard.index
            ));
        }
    }
    let absent = (0..*count).filter(|&index| holders[index as usize].is_none()).map(|index| format!("{index}/{count}"));
    let of_owner = if owner.is_empty() { String::new() } else { format!(" of {owner}") };
    listed(absent.collect()).map(|absent| format!("it needs all {count} shards{of_owner}, and lacks {absent}"))
}

fn listed(names: Vec<String>) -> Option<String> {
    (!names.is_empty()).then(|| jam_model::text::listed(names, MOST_NAMED))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(shares: &[(u32, u32)]) -> Roster {
        let seat =
            |(&(index, count), letter)| (format!("{letter}"), Some(Shard { owner: "lake".into(), index, count }));
        shares.iter().zip('a'..).map(seat).chain([("north".to_owned(), None)]).collect()
    }

    #[test]
    fn a_job_needs_each_share_once() {
        let lack = |shares: &[(u32, u32)]| roster(shares).lack(1).unwrap_or_default();
        assert_eq!(lack(&[(1, 2), (0, 2)]), "");
        assert_eq!(lack(&[(2, 4), (0, 4)]), "it needs all 4 shards of lake, and lacks 1/4, 3/4");
        assert!(lack(&[(0, 2), (1, 2), (1, 2)]).starts_with("b and c both hold share 1/2"));
        assert!(lack(&[(0, 2), (2, 3)]).starts_with("a is one of 2 shards, but b is one of 3"));
    }

    #[test]
    fn shards_that_were_invited_one_by_one_are_told_to_share_an_invite() {
        let seat = |&(owner, index): &(&str, u32)| {
            (format!("{owner}-{index}"), Some(Shard { owner: owner.into(), index, count: 2 }))
        };
        let lack = |seats: &[(&str, u32)]| seats.iter().map(seat).collect::<Roster>().lack(1).unwrap();
        assert!(lack(&[("a", 0), ("b", 1)]).contains("lacks 1/2; b-1 has another invite"));
        assert!(lack(&[("a", 0), ("b", 0), ("b", 1)]).ends_with("lacks 1/2"));
    }

    #[test]
    fn a_stored_roster_is_read_back_and_so_is_a_list_of_names() {
        let stored = roster(&[(0, 2), (1, 2)]);
        assert_eq!(Roster::from_json(&stored.to_json()), Some(stored));
        assert_eq!(Roster::from_json(r#"["north"]"#), Some(roster(&[])));
    }
}
