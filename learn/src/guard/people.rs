//! Counts people towards a cohort. Where rows have a group, all the rows of one are one person.

use std::collections::HashSet;

use jam_table::SideColumns;
use rand::seq::SliceRandom;

use super::Secret;

/// Who a row belongs to. `groups` has one for each row, or none.
pub fn person_of(groups: &[u64], row: usize) -> u64 {
    groups.get(row).copied().filter(|&group| group != SideColumns::NO_GROUP).unwrap_or(row as u64)
}

/// Keeps one of each person's rows of each class, drawn at random. They stay in order.
pub fn one_row_each(rows: &mut Vec<u32>, groups: &[u64], labels: &[u8], secret: Secret) {
    if !groups.is_empty() {
        rows.shuffle(&mut secret.with("one row each").random());
        let mut seen = HashSet::new();
        rows.retain(|&row| seen.insert((person_of(groups, row as usize), labels[row as usize])));
        rows.sort_unstable();
    }
}

/// The people in each of some cells, counted only until they are a cohort.
#[derive(Clone)]
pub struct Cohorts {
    cohort: usize,
    /// Each in ascending order.
    cells: Vec<Vec<u64>>,
}

impl Cohorts {
    pub fn new(cells: usize, cohort: u32) -> Self {
        Self { cohort: cohort.max(1) as usize, cells: vec![Vec::new(); cells] }
    }

    #[inline]
    pub fn add(&mut self, cell: usize, person: u64) {
        let people = &mut self.cells[cell];
        if people.len() < self.cohort
            && let Err(place) = people.binary_search(&person)
        {
            people.insert(place, person);
        }
    }

    /// Adds the people of the cell `from` to the cell `to`.
    pub fn merge(&mut self, from: usize, to: usize) {
        self.cells[from].clone().into_iter().for_each(|person| self.add(to, person));
    }

    pub fn is_full(&self, cell: usize) -> bool {
        self.cells[cell].len() >= self.cohort
    }
}
