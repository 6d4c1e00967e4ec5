//! Card precision at k per day, after Le Borgne et al. (2022): the share of compromised cards among the k that score
//! highest on a day, leaving out those that were caught on an earlier one.
//!
//! Sites count one day's cards at a time, and are then told where the k-th place fell. Cards that tie for it are each
//! caught in part, so no order among them is needed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::ranking::leading;
use super::{Group, ScoredRow};

/// Where a day's places ran out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// Cards from this score up were checked.
    whole_from: f32,
    /// Of those from this one up, `share` were.
    part_from: f32,
    share: f64,
}

impl Cut {
    pub(super) fn at(groups: &[Group], places: f64) -> Self {
        let none = Self { whole_from: f32::INFINITY, part_from: f32::INFINITY, share: 0.0 };
        leading(groups, places).fold(none, |above, (group, share)| Self {
            whole_from: above.part_from,
            part_from: group.score,
            share,
        })
    }

    fn checked(self, score: f32) -> f64 {
        match score {
            _ if score >= self.whole_from => 1.0,
            _ if score >= self.part_from => self.share,
            _ => 0.0,
        }
    }
}

/// One card on one day.
struct Card {
    day: u16,
    id: u64,
    score: f32,
    weight: f32,
    is_compromised: bool,
}

pub(super) struct Cards {
    /// In order of day.
    cards: Vec<Card>,
    /// How much is left of each card that has been caught.
    uncaught: HashMap<u64, f64>,
    latest_day: Option<u16>,
}

impl Cards {
    pub fn new(rows: &[ScoredRow]) -> Self {
        let card = |row: &ScoredRow| {
            let ScoredRow { unit: id, score, weight, is_positive: is_compromised, .. } = *row;
            Some(Card { day: row.day?, id, score, weight, is_compromised })
        };
        let mut cards: Vec<Card> = rows.iter().filter(|row| row.weight > 0.0).filter_map(card).collect();
        cards.sort_unstable_by_key(|card| (card.day, card.id));
        cards.dedup_by(|row, card| {
            let is_same = (row.day, row.id) == (card.day, card.id);
            if is_same {
                card.score = card.score.max(row.score);
                card.weight = card.weight.min(row.weight);
                card.is_compromised |= row.is_compromised;
            }
            is_same
        });
        Self { cards, uncaught: HashMap::new(), latest_day: None }
    }

    /// One group for each of the day's cards. `previous` is the cut of the day that was asked for before.
    pub fn on(&mut self, day: u16, previous: Option<Cut>) -> Vec<Group> {
        if let Some((cut, earlier)) = previous.zip(self.latest_day.replace(day)) {
            for card in of_day(&self.cards, earlier).iter().filter(|card| card.is_compromised) {
                *self.uncaught.entry(card.id).or_insert(1.0) *= 1.0 - cut.checked(card.score);
            }
        }
        let weight = |card: &Card| f64::from(card.weight) * self.uncaught.get(&card.id).unwrap_or(&1.0);
        of_day(&self.cards, day).iter().map(|card| Group::of(card.score, card.is_compromised, weight(card))).collect()
    }
}

fn of_day(cards: &[Card], day: u16) -> &[Card] {
    &cards[cards.partition_point(|card| card.day < day)..cards.partition_point(|card| card.day <= day)]
}
