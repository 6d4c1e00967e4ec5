//! A site's rows, as its owner offers them to one job.

use std::path::PathBuf;
use std::str::FromStr;

use jam_learn::JobSpec;
use jam_table::{Loaded, ReadOptions, Table, read_table};

use crate::Terms;
use crate::worker::Refusal;

pub enum Rows {
    /// Read afresh for each job.
    Files { sources: Vec<PathBuf>, options: ReadOptions, shard: Option<Shard> },
    /// Parsed by the launcher of local training, and good for one job.
    Given(Table),
}

impl Rows {
    pub(crate) fn load(&mut self, spec: &JobSpec, terms: &Terms) -> Result<Loaded, Refusal> {
        let (sources, options, shard) = match self {
            Self::Given(table) => return Ok(Loaded { table: std::mem::take(table), notices: Vec::new() }),
            Self::Files { sources, options, shard } => (sources, options, shard),
        };
        let mut options = options.clone();
        options.label = Some(spec.label.clone());
        options.ignore.extend_from_slice(&spec.ignore);
        options.categorical.extend(spec.categorical.iter().chain(&terms.policy.categorical).cloned());
        options.missing.extend_from_slice(&spec.missing);
        let mut loaded = read_table(sources, &options)?;
        if let Some(shard) = shard {
            loaded.table = loaded.table.select(&shard.rows(loaded.table.rows));
        }
        Ok(loaded)
    }
}

/// One of `count` equal shares of a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// One row from each run of `count`. Its place in the run varies, so that no pattern in the file's order, such
    /// as alternating classes, carries over to the shares.
    pub fn rows(self, total: usize) -> Vec<u32> {
        let count = u64::from(self.count);
        let row_of = |run: u64| {
            let turn = run.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            run * count + (u64::from(self.index) + ((turn * count) >> 32)) % count
        };
        let total = total as u64;
        (0..total.div_ceil(count)).map(row_of).filter(|&row| row < total).map(|row| row as u32).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Share `N/N` is share `0/N`, so that shares can be counted from 0 or from 1.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if count > 0 && index <= count => Ok(Self { index, count }),
            _ => Err("write it as I/N, such as 1/4, with I no larger than N"),
        }
    }
}
