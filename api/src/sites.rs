//! Makes sites of one owner's sources.

use std::collections::BTreeMap;
use std::path::Path;

use jam_agent::Rows;
use jam_io::{Source, read_table};
use jam_table::{ReadOptions, SideColumns, Table, Values, did_you_mean, name_key, printable};
use serde::{Deserialize, Serialize};

use crate::options::{Division, TrainOptions};
use crate::{Error, Result};

/// A site may be a process, a pipe and a socket, and 1,024 open files is a common limit.
pub const MOST_SITES: u16 = 256;

/// What a site is given. It can be sent to another process.
#[derive(Serialize, Deserialize)]
pub enum SiteRows {
    /// An `OsString`, since serde refuses a path that is not UTF-8.
    Path(std::ffi::OsString),
    Table(Table),
}

impl SiteRows {
    pub fn read_with(self, options: &ReadOptions) -> Rows {
        match self {
            Self::Path(path) => Rows::Files { sources: vec![path.into()], options: options.clone() },
            Self::Table(table) => Rows::Given(table),
        }
    }
}

pub struct Sites {
    pub by_name: BTreeMap<String, SiteRows>,
    /// About the rows that had to be read to divide them.
    pub notices: Vec<String>,
}

impl Sites {
    pub fn of<S: Source>(sources: &[S], options: &TrainOptions) -> Result<Self> {
        let job = options.checked_job()?;
        check_one_stdin(sources.iter())?;
        let mut notices = Vec::new();
        let mut read = |sources: &[&S]| -> Result<Table> {
            let (label, site_column) =
                (Some(job.label.clone()).filter(|_| !job.is_unlabelled()), &job.rows.site_column);
            let (ignore, side) = (job.ignore.clone(), job.rows.side.clone());
            let mut read = ReadOptions { label, ignore, side, ..options.read.clone() };
            read.categorical.extend(job.categorical.iter().chain(site_column).cloned());
            read.missing.extend_from_slice(&job.missing);
            read.ignore.retain(|name| site_column.as_ref().is_none_or(|column| name_key(column) != name_key(name)));
            let loaded = read_table(sources, &read)?;
            notices.extend(loaded.notices);
            Ok(loaded.table)
        };
        let mut sources = Vec::from_iter(sources);
        let named = match &options.sites {
            _ if sources.is_empty() => return Err(Error::Options("give at least one source of rows".into())),
            Division::BySource if sources.len() > MOST_SITES.into() => {
                return Err(Error::Options(format!(
                    "{} files would be as many sites, and one machine runs at most {MOST_SITES}; give a folder for each \
                     site, or pool the files and divide them with --sites N",
                    sources.len()
                )));
            }
            Division::BySource => {
                sources.sort_by_key(|&source| S::path(source));
                let rows = |source: &&S| match source.path().filter(|_| !source.is_private()) {
                    Some(path) => Ok(SiteRows::Path(path.into())),
                    None => read(&[source]).map(SiteRows::Table),
                };
                names_of(&sources).into_iter().zip(sources.iter().map(rows).collect::<Result<Vec<_>>>()?).collect()
            }
            &Division::Evenly(count @ 1..=MOST_SITES) => {
                let (table, width) = (read(&sources)?, count.to_string().len());
                let site = |(rows, number): (Vec<u32>, u16)| {
                    (format!("site-{number:0width$}"), SiteRows::Table(table.select(&rows)))
                };
                divide_evenly(&table, count).into_iter().zip(1..).map(site).collect()
            }
            Division::Evenly(_) => return Err(Error::Options(format!("--sites must be from 1 to {MOST_SITES}"))),
            Division::ByColumn(column) => divide_by_column(&read(&sources)?, column)?,
        };
        Ok(Self { by_name: with_distinct_names(named), notices })
    }
}

pub(crate) fn check_one_stdin(sources: impl Iterator<Item = impl Source>) -> Result<()> {
    match sources.filter(|source| source.path() == Some(Path::new("-"))).count() {
        0 | 1 => Ok(()),
        _ => Err(Error::Options("standard input (`-`) can be read only once".into())),
    }
}

/// A file's stem, with its folder's name in front if another file has the same stem.
fn names_of(sources: &[impl Source]) -> Vec<String> {
    let places =
        Vec::from_iter(sources.iter().map(|source| (source.path().and_then(Path::parent), source.site_name())));
    let name = |(folder, stem): &(Option<&Path>, String)| {
        let has_rival = places.iter().any(|(other_folder, other_stem)| other_stem == stem && other_folder != folder);
        match folder.and_then(Path::file_name).filter(|_| has_rival) {
            Some(folder) => format!("{}-{stem}", folder.display()),
            None => stem.clone(),
        }
    };
    places.iter().map(name).collect()
}

fn with_distinct_names(named: Vec<(String, SiteRows)>) -> BTreeMap<String, SiteRows> {
    let mut sites = BTreeMap::new();
    for (name, source) in named {
        let legal: String = name
            .chars()
            .take(60)
            .map(|letter| if letter.is_control() || letter == '/' { '_' } else { letter })
            .collect();
        let base = Some(legal.trim()).filter(|name| !name.is_empty()).unwrap_or("site");
        let mut candidates = std::iter::once(base.to_owned()).chain((2..).map(|number| format!("{base}-{number}")));
        sites.insert(candidates.find(|name| !sites.contains_key(name)).expect("numbers do not run out"), source);
    }
    sites
}

/// The rows of each site. A group's rows go to one site, and of the others each site gets one from every run of `count`.
/// Their order in the run varies, so that no pattern in the file, such as alternating classes, carries over to the sites.
fn divide_evenly(table: &Table, count: u16) -> Vec<Vec<u32>> {
    let (mut sites, count) = (vec![Vec::new(); count.into()], u64::from(count));
    let draw = |number: u64| ((number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * count) >> 32;
    for row in 0..table.rows as u64 {
        let group = table.side.groups.get(row as usize).filter(|&&group| group != SideColumns::NO_GROUP);
        let site = group.map_or_else(|| (row + count - draw(row / count)) % count, |&group| draw(group));
        sites[site as usize].push(row as u32);
    }
    sites
}

fn divide_by_column(table: &Table, column: &str) -> Result<Vec<(String, SiteRows)>> {
    let shown = printable(column);
    let Some(found) = table.column(column) else {
        let hint = did_you_mean(column, table.columns.iter().map(|column| column.name.as_str())).unwrap_or_default();
        return Err(Error::Data(format!("--site-column: there is no column `{shown}`{hint}")));
    };
    let Values::Categories(sites) = &found.values else {
        return Err(Error::Data(format!("--site-column: column `{shown}` is empty")));
    };
    // The last group holds the rows that name no site.
    let mut groups = vec![Vec::new(); sites.names.len() + 1];
    for (row, &code) in (0..).zip(&sites.codes) {
        groups[sites.names.len().min(code as usize)].push(row);
    }
    let names = sites.names.iter().map(String::as_str).chain(["(missing)"]);
    let groups: Vec<_> = names.zip(groups).filter(|(_, rows)| !rows.is_empty()).collect();
    if groups.len() > MOST_SITES.into() {
        return Err(Error::Data(format!(
            "--site-column: column `{shown}` has {} values, and one machine runs at most {MOST_SITES} sites; \
             choose a coarser column, or use --sites N",
            groups.len()
        )));
    }
    Ok(groups.into_iter().map(|(name, rows)| (name.to_owned(), SiteRows::Table(table.select(&rows)))).collect())
}
