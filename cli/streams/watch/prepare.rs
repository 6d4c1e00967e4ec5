//! Gets a watch ready: from its saved state, or by fitting.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use jam_io::{Arrival, Feed, ReadError, Wanted};
use jam_model::text::listed;
use jam_stream::watch::{Choices, Method, Normal, Recipe, Row, Watch, WatchError};
use jam_stream::{Labels, check_key};
use jam_table::{ReadOptions, is_among, name_key, printable};

use super::Watch as Flags;
use super::bad_rows::Policy;
use crate::WrongCall;
use crate::print::print_notices;

/// Gives each row with its key. The key and the label are read from the first text columns.
pub struct RowReader {
    key: Option<String>,
    labels: Option<Labels>,
}

impl RowReader {
    /// Also returns the columns to ask for.
    pub fn new(flags: &Flags, recipe: &Recipe, label: Option<&String>) -> (Self, Wanted) {
        let wanted = Wanted {
            time: recipe.time.clone(),
            time_unit: recipe.time_unit,
            numbers: [&recipe.columns[..], &recipe.auxiliary].concat(),
            texts: recipe.key.iter().chain(label).cloned().collect(),
            is_every_column: false,
        };
        let labels = label.map(|label| Labels::new(label, flags.stream.positive.as_deref()));
        (Self { key: recipe.key.clone(), labels }, wanted)
    }

    /// Without a key column all rows share one key, and without a label column none is a fault. `visit` is also told
    /// what is wrong with the row, whose bad cells are missing.
    pub fn for_each(
        &mut self,
        rows: &Arrival,
        mut visit: impl FnMut(usize, Option<&str>, Row<'_>, Vec<ReadError>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let label_place = self.key.iter().len();
        let cells: Vec<_> = (0..label_place + self.labels.iter().len()).map(|place| rows.texts(place)).collect();
        let names: Vec<_> = cells.iter().enumerate().map(|(place, cells)| rows.categories(place, cells)).collect();
        rows.times.iter().enumerate().try_for_each(|(row, &time)| {
            let mut faults = rows.faults(row);
            let mut key = if self.key.is_some() { names[0][row].as_deref() } else { Some("") };
            if let Some(fault) = self.key.iter().find_map(|column| check_key(rows, row, column, key).err()) {
                faults.push(fault);
                key = None;
            } else if !faults.is_empty() && rows.is_unsplit(row) {
                key = None;
            }
            let label = self.labels.as_mut().map(|labels| labels.read(rows, row, names[label_place][row].as_deref()));
            let is_fraud = label.unwrap_or(Ok(Some(false))).unwrap_or_else(|fault| {
                faults.push(fault);
                None
            });
            visit(row, key, Row { time, numbers: rows.numbers(row), is_fraud }, faults)
        })
    }

    pub fn finish(&self) -> anyhow::Result<()> {
        self.labels.iter().try_for_each(Labels::check_positive_was_seen).map_err(|problem| anyhow!(problem))
    }
}

fn load(path: &Path) -> anyhow::Result<Option<Watch>> {
    let mut file = match std::fs::File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    // A data file given by mistake may be huge, so look before reading it all.
    let mut bytes = Vec::new();
    file.by_ref().take(Watch::MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes == Watch::MAGIC {
        file.read_to_end(&mut bytes)?;
    }
    Ok(Some(Watch::from_bytes(&bytes)?))
}

impl Flags {
    /// The watch, and the stream once its first row has come.
    pub(super) fn prepare(&mut self) -> anyhow::Result<(Watch, Feed)> {
        let saved = self.state.as_deref().map(|path| load(path).with_context(|| path.display().to_string()));
        let saved = saved.transpose()?.flatten();
        // Normal rows and earlier runs may have had labels that new rows do not have yet.
        let may_lack_label = self.label.is_none() || self.normal.is_some();
        saved.iter().for_each(|watch| self.inherit(watch.choices.clone()));
        let (mut watch, feed) = self.resume_or_fit(saved)?;
        watch.choices = Choices {
            label: self.label.clone(),
            positive: self.stream.positive.clone(),
            missing: self.read.missing.clone(),
            categorical: self.read.categorical.clone(),
            most_keys: self.max_keys,
        };
        if may_lack_label && feed.positions(self.label.as_slice()).is_err() {
            self.label = None;
        }
        Ok((watch, feed))
    }

    fn inherit(&mut self, saved: Choices) {
        self.label = self.label.take().or(saved.label);
        self.stream.positive = self.stream.positive.take().or(saved.positive);
        self.max_keys = self.max_keys.or(saved.most_keys);
        for (given, saved) in [(&mut self.read.missing, saved.missing), (&mut self.read.categorical, saved.categorical)]
        {
            if given.is_empty() {
                *given = saved;
            }
        }
    }

    fn resume_or_fit(&self, saved: Option<Watch>) -> anyhow::Result<(Watch, Feed)> {
        let name = self.method.as_deref().or(saved.as_ref().map(|watch| &*watch.recipe().method)).unwrap_or("fado");
        let method = Method::named(name).context("there is no such method")?;
        let mut recipe = self.recipe(method)?;
        let watch = match (saved, &self.normal) {
            (Some(watch), _) => self.resume(watch, &recipe)?,
            (None, Some(normal)) => self.fit_on(normal, recipe, method)?,
            (None, None) => {
                if self.label.is_some() && !method.follows_labels {
                    bail!(WrongCall(format!("{} reads --label only in the rows of --normal", method.name)));
                }
                let mut feed = self.open(&self.stream.files, &recipe, &self.keep, self.policy())?;
                self.choose_columns(&mut feed, &mut recipe, method)?;
                return Ok((Watch::fit(recipe, None, self.seed).map_err(|error| self.explain(error))?, feed));
            }
        };
        let feed = self.open(&self.stream.files, watch.recipe(), &self.keep, self.policy())?;
        Ok((watch, feed))
    }

    fn recipe(&self, method: &Method) -> anyhow::Result<Recipe> {
        let is_label = |name: &String| self.label.as_ref().is_some_and(|label| name_key(label) == name_key(name));
        if self.columns.iter().chain(&self.auxiliary).chain(&self.key).any(is_label) {
            bail!(WrongCall(
                "the label cannot be watched or be the --key too, since each row would see its own".into()
            ));
        }
        Ok(Recipe {
            method: method.name.to_owned(),
            columns: self.columns.clone(),
            auxiliary: self.auxiliary.clone(),
            key: self.key.clone(),
            time: self.time.clone(),
            time_unit: self.read.options().time_unit,
            settings: method.parse_settings(&self.set).map_err(|error| self.explain(error))?,
        })
    }

    fn explain(&self, error: WatchError) -> anyhow::Error {
        match (error, &self.normal) {
            (WatchError::Normal(problem), Some(path)) => anyhow!("{}: {problem}", path.display()),
            (error, _) => WrongCall(error.to_string()).into(),
        }
    }

    fn open(
        &self,
        files: &[impl jam_io::Source],
        recipe: &Recipe,
        further: &[String],
        policy: Policy,
    ) -> Result<Feed, ReadError> {
        let expected =
            recipe.columns.iter().chain(&recipe.auxiliary).chain(&recipe.key).chain(&recipe.time).chain(further);
        let options = ReadOptions { keeps_bad_rows: policy == Policy::Continue, ..self.read.options() };
        Feed::open(files, &options, &Vec::from_iter(expected.cloned()))
    }

    fn choose_columns(&self, feed: &mut Feed, recipe: &mut Recipe, method: &Method) -> anyhow::Result<()> {
        if !recipe.columns.is_empty() {
            return Ok(());
        }
        // Normal rows need not have the columns that are only copied.
        let kept = self.keep.iter().filter(|name| feed.columns().any(|(column, _)| name_key(column) == name_key(name)));
        let named = kept.chain(&self.auxiliary).chain(&self.key).chain(&self.time).chain(&self.label);
        let others: Vec<String> = named.chain(&self.ignore).chain(&self.read.categorical).cloned().collect();
        let mut numbers = Vec::new();
        for (name, role) in feed.columns_of_numbers(&others)? {
            match role.why_left_out(&name, false) {
                Some(notice) => print_notices(&[notice]),
                None => numbers.push(name),
            }
        }
        recipe.columns = (method.default_columns)(numbers).map_err(|error| self.explain(error))?;
        if (1..feed.columns().count()).contains(&recipe.columns.len()) {
            let shown = listed(recipe.columns.iter().map(|name| format!("`{}`", printable(name))), 8);
            print_notices(&[format!("watching {shown}; --columns chooses others")]);
        }
        Ok(())
    }

    fn fit_on(&self, path: &Path, mut recipe: Recipe, method: &Method) -> anyhow::Result<Watch> {
        let mut feed = self.open(&[path], &recipe, self.label.as_slice(), Policy::Stop)?;
        self.choose_columns(&mut feed, &mut recipe, method)?;
        let (mut reader, wanted) = RowReader::new(self, &recipe, self.label.as_ref());
        let (mut flow, mut normal) = (feed.start(wanted)?, Normal::default());
        while let Some(wave) = flow.next_wave()? {
            for rows in &wave {
                reader.for_each(rows, |_, key, row, faults| {
                    faults.into_iter().next().map_or(Ok(()), Err)?;
                    key.into_iter().for_each(|key| normal.push(key, row));
                    Ok(())
                })?;
            }
        }
        reader.finish()?;
        print_notices(flow.notices());
        Watch::fit(recipe, Some(&normal), self.seed).map_err(|error| self.explain(error))
    }

    /// A flag that is left out is taken from the state, and one that is given must agree with it.
    fn resume(&self, watch: Watch, asked: &Recipe) -> anyhow::Result<Watch> {
        let saved = watch.recipe();
        let differ = |asked: &[String], saved: &[String]| {
            !asked.is_empty() && asked.iter().map(|name| name_key(name)).ne(saved.iter().map(|name| name_key(name)))
        };
        let is_watched = |name: &String| is_among(name, &saved.columns);
        let differences = [
            ("--method", asked.method != saved.method),
            ("--set", !self.set.is_empty() && asked.settings != saved.settings),
            ("--columns", differ(&asked.columns, &saved.columns)),
            ("--ignore", self.ignore.iter().any(is_watched)),
            ("--label", self.label.iter().any(is_watched)),
            ("--auxiliary", differ(&asked.auxiliary, &saved.auxiliary)),
            ("--key", differ(asked.key.as_slice(), saved.key.as_slice())),
            ("--time", differ(asked.time.as_slice(), saved.time.as_slice())),
            ("--time-unit", asked.time_unit.is_some() && asked.time_unit != saved.time_unit),
        ];
        if let Some((flag, _)) = differences.iter().find(|(_, differs)| *differs) {
            bail!(WrongCall(format!(
                "the state was saved with another {flag}; leave the flag out, or give a new --state"
            )));
        }
        let unread = if self.normal.is_some() { "; it is fitted already, so --normal is not read" } else { "" };
        print_notices(&[format!("resuming {} after {} rows{unread}", saved.method, watch.rows())]);
        Ok(watch)
    }
}
