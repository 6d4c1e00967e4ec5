//! Training from files on this machine, with one agent process for each site.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use jam_coordinator::LocalCoordinator;
use jam_learn::{JobSpec, Leaderboard, Policy};
use jam_model::{Model, Summary};
use jam_table::{ReadOptions, SideColumns, Table, Values, did_you_mean, printable, read_table, site_name};

use super::launcher::{Briefing, Children, Source};
use super::progress::ProgressLine;
use crate::WrongCall;
use crate::data::ReadFlags;
use crate::paths::is_stream;
use crate::threads::join_threads;

/// Each site is a process, a pipe and a socket, and 1,024 open files is a common limit.
pub const MAX_LOCAL_SITES: u16 = 256;

#[derive(Default)]
pub struct LocalJob {
    pub files: Vec<PathBuf>,
    pub spec: JobSpec,
    pub policy: Policy,
    pub division: Division,
    pub read: ReadFlags,
    /// For all the agents together.
    pub threads: Option<NonZeroU16>,
}

/// What makes a site.
#[derive(Default)]
pub enum Division {
    #[default]
    ByFile,
    Evenly(u16),
    ByColumn(String),
}

/// Shows its progress if standard error is a terminal.
pub fn train_locally(job: LocalJob) -> anyhow::Result<Model> {
    let progress = ProgressLine::new();
    let running = job.launch()?;
    let mut model = running.coordinator.train(&job.divided_spec(), &running.roster, &mut |step| progress.show(step))?;
    model.summary.notices.extend(running.notices);
    model.summary.conventions.get_or_insert_default().remember(&job.read.options());
    Ok(model)
}

pub fn compare_locally(job: LocalJob) -> anyhow::Result<Leaderboard> {
    let progress = ProgressLine::new();
    let running = job.launch()?;
    let mut board = running.coordinator.compare(&job.spec, &running.roster, &mut |step| progress.show(step))?;
    board.job.notices.extend(running.notices);
    Ok(board)
}

/// What the sites would agree on, with no training.
pub fn survey_locally(job: LocalJob) -> anyhow::Result<Summary> {
    let running = job.launch()?;
    let mut summary = running.coordinator.survey(&job.divided_spec(), &running.roster)?;
    summary.notices.extend(running.notices);
    Ok(summary)
}

struct Running {
    // First, so that the children are gone before their connections close.
    _children: Children,
    coordinator: LocalCoordinator,
    roster: Vec<String>,
    /// From what the launcher read itself.
    notices: Vec<String>,
}

impl LocalJob {
    fn divided_spec(&self) -> JobSpec {
        let mut spec = self.spec.clone();
        if let Division::ByColumn(column) = &self.division {
            spec.rows.site_column = Some(column.clone());
        }
        spec
    }

    fn launch(&self) -> anyhow::Result<Running> {
        self.spec.check()?;
        join_threads(self.threads);
        let mut notices = Vec::new();
        let sites = self.sites(&mut notices)?;
        let coordinator = LocalCoordinator::start().context("no port can be opened on 127.0.0.1")?;
        let (threads, count) = (rayon::current_num_threads(), sites.len());
        let (mut children, mut roster) = (Children::default(), Vec::new());
        for (position, (site, source)) in sites.into_iter().enumerate() {
            let share = threads / count + usize::from(position < threads % count);
            let (secret, policy) = (coordinator.secret.clone(), self.policy.clone());
            let briefing = Briefing { coordinator: format!("http://{}", coordinator.address), secret, policy, source };
            children.start(&site, share.max(1), &self.read, &briefing)?;
            roster.push(site);
            // Accepts the connections so far, before they overflow the socket's backlog and have to be tried again.
            if roster.len().is_multiple_of(64) {
                coordinator.await_sites(count, Duration::ZERO);
            }
        }
        while !coordinator.await_sites(count, Duration::from_millis(200)) {
            children.check_running()?;
        }
        Ok(Running { _children: children, coordinator, roster, notices })
    }

    fn sites(&self, notices: &mut Vec<String>) -> anyhow::Result<BTreeMap<String, Source>> {
        if self.files.iter().filter(|file| *file == Path::new("-")).count() > 1 {
            bail!(WrongCall("standard input (`-`) can be read only once".into()));
        }
        let mut read = |files: &[PathBuf], site_column: Option<&String>| -> anyhow::Result<Table> {
            let JobSpec { label, ignore, rows, .. } = self.spec.clone();
            let label = Some(label).filter(|_| !self.spec.is_unlabelled());
            let mut options = ReadOptions { label, ignore, side: rows.side, ..self.read.options() };
            options.categorical.extend(self.spec.categorical.iter().chain(site_column).cloned());
            options.missing.extend_from_slice(&self.spec.missing);
            options.ignore.retain(|name| {
                site_column.is_none_or(|column| jam_table::name_key(column) != jam_table::name_key(name))
            });
            let loaded = read_table(files, &options)?;
            notices.extend(loaded.notices);
            Ok(loaded.table)
        };
        let named = match &self.division {
            Division::ByFile => {
                if self.files.len() > MAX_LOCAL_SITES.into() {
                    bail!(WrongCall(format!(
                        "{} files would be as many sites, and one machine runs at most {MAX_LOCAL_SITES}; give a \
                         folder for each site, or pool the files and divide them with --sites N",
                        self.files.len()
                    )));
                }
                let mut files = self.files.clone();
                files.sort();
                let source = |file: &PathBuf| match is_stream(file) {
                    true => read(std::slice::from_ref(file), None).map(Source::Table),
                    false => Ok(Source::File(file.clone().into())),
                };
                names_of(&files).into_iter().zip(files.iter().map(source).collect::<Result<Vec<_>, _>>()?).collect()
            }
            &Division::Evenly(count) => {
                let (table, width) = (read(&self.files, None)?, count.to_string().len());
                let site = |(rows, number): (Vec<u32>, u16)| {
                    (format!("site-{number:0width$}"), Source::Table(table.select(&rows)))
                };
                divide_evenly(&table, count).into_iter().zip(1..).map(site).collect()
            }
            Division::ByColumn(column) => divide_by_column(&read(&self.files, Some(column))?, column)?,
        };
        Ok(with_distinct_names(named))
    }
}

/// A file's stem, with its folder's name in front if another file has the same stem.
fn names_of(files: &[PathBuf]) -> Vec<String> {
    let stem_of = |file: &PathBuf| if file == Path::new("-") { "stdin".into() } else { site_name(file) };
    let stems: Vec<String> = files.iter().map(stem_of).collect();
    let name = |(file, stem): (&PathBuf, &String)| {
        let is_rival = |(other, other_stem): (&PathBuf, &String)| other_stem == stem && other.parent() != file.parent();
        match file.parent().and_then(Path::file_name).filter(|_| files.iter().zip(&stems).any(is_rival)) {
            Some(folder) => format!("{}-{stem}", folder.display()),
            None => stem.clone(),
        }
    };
    files.iter().zip(&stems).map(name).collect()
}

fn with_distinct_names(named: Vec<(String, Source)>) -> BTreeMap<String, Source> {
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

fn divide_by_column(table: &Table, column: &str) -> anyhow::Result<Vec<(String, Source)>> {
    let shown = printable(column);
    let Some(found) = table.column(column) else {
        let hint = did_you_mean(column, table.columns.iter().map(|column| column.name.as_str())).unwrap_or_default();
        bail!("--site-column: there is no column `{shown}`{hint}");
    };
    let Values::Categories(sites) = &found.values else { bail!("--site-column: column `{shown}` is empty") };
    // The last group holds the rows that name no site.
    let mut groups = vec![Vec::new(); sites.names.len() + 1];
    for (row, &code) in (0..).zip(&sites.codes) {
        groups[sites.names.len().min(code as usize)].push(row);
    }
    let names = sites.names.iter().map(String::as_str).chain(["(missing)"]);
    let groups: Vec<_> = names.zip(groups).filter(|(_, rows)| !rows.is_empty()).collect();
    if groups.len() > MAX_LOCAL_SITES.into() {
        bail!(
            "--site-column: column `{shown}` has {} values, and one machine runs at most {MAX_LOCAL_SITES} sites; \
             choose a coarser column, or use --sites N",
            groups.len()
        );
    }
    Ok(groups.into_iter().map(|(name, rows)| (name.to_owned(), Source::Table(table.select(&rows)))).collect())
}
