//! A site's rows, as its owner offers them to one job.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jam_federate::protocol::{Addends, Answer, Description, Question};
use jam_federate::{JobSpec, Site, SumKind};
use jam_io::{Loaded, column_names, read_large_table};
use jam_learn::{Cohorts, Secret, person_of};
use jam_table::{
    Categories, Column, ReadOptions, Table, Values, category_key, did_you_mean, is_among, name_key, printable,
};

use crate::memory::MOST_HELD_BYTES;
use crate::renames::{Rename, Renames};
use crate::{Refusal, Terms, values};

#[expect(clippy::large_enum_variant, reason = "an agent has one")]
pub enum Rows {
    /// Read afresh for each job.
    Files { sources: Vec<PathBuf>, options: ReadOptions },
    /// Parsed by the launcher of local training, and good for one job.
    Given(Table),
}

/// What a job would be told of a site.
pub struct Preview {
    pub description: Description,
    /// The columns in the data that are not on offer.
    pub withheld: Vec<String>,
}

/// Stands in for the label in a preview, when the owner allows any.
const ANY_LABEL: &str = "(any label)";

impl Rows {
    /// The data's own names for its columns.
    pub fn column_names(&self, terms: &Terms) -> Result<Vec<String>, Refusal> {
        Ok(match self {
            Self::Files { sources, options, .. } => {
                let label = terms.label.as_deref().map(|label| Renames(&terms.renames).original(label));
                column_names(sources, &ReadOptions { label, ..options.clone() })?
            }
            Self::Given(table) => table.columns.iter().map(|column| column.name.clone()).collect(),
        })
    }

    /// Checks that the terms name only columns that exist, since a slip could offer or rename the wrong thing.
    pub fn check(&self, terms: &Terms) -> Result<(), Refusal> {
        let names = self.column_names(terms)?;
        let named = [&terms.label, &terms.policy.group].map(|name| name.as_deref().map(|name| terms.original(name)));
        match terms.columns.iter().flatten().chain(named.iter().flatten()).find(|name| !is_among(name, &names)) {
            Some(absent) => Err(Refusal::Terms(format!("the data has {}", no_column(absent, &names)))),
            None => Ok(()),
        }
    }

    pub fn preview(&mut self, terms: &Terms) -> Result<Preview, Refusal> {
        let mut spec = JobSpec { label: terms.label.clone().unwrap_or_else(|| ANY_LABEL.into()), ..JobSpec::default() };
        spec.label = Renames(&terms.renames).renamed(&spec.label);
        let withheld = self.withheld(terms)?;
        let (Loaded { mut table, mut notices }, idle_renames) =
            self.read(terms.label.is_some().then_some(&spec.label), &spec, terms)?;
        if terms.label.is_none() {
            let values = Values::Categories(Categories { codes: vec![0; table.rows], names: vec![ANY_LABEL.into()] });
            table.columns.push(Column { name: ANY_LABEL.into(), values });
        }
        let mut site = Site::open("preview", table, &spec, &terms.renamed_policy(), Secret::of_seed(0, "preview"))?;
        let Answer::Description(mut description) = site.answer(&Question::Open(spec), Addends::ALONE)? else {
            return Err(Refusal::Panicked);
        };
        description.classes.retain(|class| class != ANY_LABEL);
        description.notices.append(&mut notices);
        description.notices.extend(idle_renames.iter().map(Rename::idle_warning));
        Ok(Preview { description, withheld })
    }

    /// Reads the rows for a job. The notices are of how they were read.
    pub(crate) fn open(
        &mut self,
        name: &str,
        spec: &JobSpec,
        terms: &Terms,
        key: Secret,
    ) -> Result<(Site, Vec<String>), Refusal> {
        // An analyst who chooses what cannot be read could find a value's row by its line.
        let hides_lines = terms.policy.sums == SumKind::Guarded
            && self.has_outside_analyst(terms)
            && (!spec.missing.is_empty() || spec.rows.side.weight.is_some());
        let Loaded { table, notices } = self.load(spec, terms).map_err(|refusal| match refusal {
            Refusal::Unreadable(error) if hides_lines => {
                tracing::warn!("{error}");
                Refusal::Terms("it cannot read its rows with this job's --weight or --missing; its log says why".into())
            }
            other => other,
        })?;
        tracing::info!(rows = table.rows, label = spec.label, "rows read");
        Ok((Site::open(name, table, spec, &terms.renamed_policy(), key)?, notices))
    }

    pub fn is_share(&self) -> bool {
        matches!(self, Self::Files { options, .. } if options.share.is_some())
    }

    /// In local training, and where one data set's shares are pooled, whoever starts the job owns the rows.
    fn has_outside_analyst(&self, terms: &Terms) -> bool {
        matches!(self, Self::Files { .. }) && (terms.columns.is_some() || self.is_share()) && !terms.policy.pools_shares
    }

    fn load(&mut self, spec: &JobSpec, terms: &Terms) -> Result<Loaded, Refusal> {
        let renames = Renames(&terms.renames);
        let label = renames.original(&spec.label);
        if let Some(allowed) =
            terms.label.as_ref().filter(|allowed| name_key(&renames.original(allowed)) != name_key(&label))
        {
            let (allowed, asked) = (printable(&renames.renamed(allowed)), printable(&spec.label));
            let asked = if spec.is_unlabelled() { "a job without one".into() } else { format!("`{asked}`") };
            return Err(Refusal::Terms(format!("its owner allows only the label `{allowed}`, not {asked}")));
        }
        let read_label = (!spec.is_unlabelled()).then_some(&spec.label);
        // Before any reading: a label that is some cell's value would make that cell's row the header.
        if let Some(offered) = terms.offered().filter(|offered| read_label.is_some() && !is_among(&label, offered)) {
            let offered: Vec<String> = offered.iter().map(|name| renames.renamed(name)).collect();
            return Err(Refusal::Terms(format!("it offers {}", no_column(&spec.label, &offered))));
        }
        let guards_values = self.has_outside_analyst(terms);
        let undeclared: Vec<&String> = spec.categorical.iter().filter(|name| !terms.declares_text(name)).collect();
        if guards_values && !undeclared.is_empty() {
            let (plain, _) = self.read(read_label, &JobSpec { categorical: Vec::new(), ..spec.clone() }, terms)?;
            values::check_categorical(&plain.table, &undeclared)?;
        }
        let (mut loaded, idle_renames) = self.read(read_label, spec, terms)?;
        if guards_values && terms.label.is_none() && !terms.declares_text(&spec.label) {
            values::check_label(&loaded.table, &spec.label, terms.policy.sums)?;
        }
        for rename in idle_renames {
            tracing::warn!("{}", rename.idle_warning());
            let column = printable(&renames.renamed(&rename.column));
            loaded
                .notices
                .push(format!("its --rename names a value that column `{column}` lacks; see the agent's log"));
        }
        if guards_values && terms.label.is_none() {
            withhold_rare_classes(&mut loaded, &spec.label, terms.policy.cohort);
        }
        Ok(loaded)
    }

    fn withheld(&self, terms: &Terms) -> Result<Vec<String>, Refusal> {
        let Some(offered) = terms.offered() else { return Ok(Vec::new()) };
        let offered: HashSet<String> = offered.iter().map(|name| name_key(name)).collect();
        Ok(self.column_names(terms)?.into_iter().filter(|name| !offered.contains(&name_key(name))).collect())
    }

    /// The rows, and the renames of values that they lack.
    fn read(
        &mut self,
        label: Option<&String>,
        spec: &JobSpec,
        terms: &Terms,
    ) -> Result<(Loaded, Vec<Rename>), Refusal> {
        // Never parsed, so that no error or notice can mention them.
        let withheld = self.withheld(terms)?;
        if !withheld.is_empty() {
            tracing::info!(columns = ?withheld, "not on offer; --columns or --all-columns changes that");
        }
        // Were it gone, each row would pass for a person.
        let group = terms.policy.group.as_deref().map(|group| terms.original(group));
        if group.as_ref().map(|group| self.column_names(terms).map(|names| is_among(group, &names))).transpose()?
            == Some(false)
        {
            return Err(Refusal::Terms("its data lacks the column that its owner gave as --group".into()));
        }
        let (sources, options) = match self {
            Self::Given(table) => {
                return Ok((Loaded { table: std::mem::take(table), notices: Vec::new() }, Vec::new()));
            }
            Self::Files { sources, options } => (sources, options),
        };
        let renames = Renames(&terms.renames);
        let mut options = ReadOptions { label: label.map(|label| renames.original(label)), ..options.clone() };
        options.ignore.extend(spec.ignore.iter().map(|name| renames.original(name)).chain(withheld));
        options
            .categorical
            .extend(spec.categorical.iter().chain(&terms.policy.categorical).map(|name| renames.original(name)));
        options.categorical.extend(renames.columns_of_categories());
        options.missing.extend_from_slice(&spec.missing);
        let is_offered = |name: &String| terms.offered().is_none_or(|offered| is_among(name, &offered));
        options.side = spec.rows.side.map(|name| Some(renames.original(name)).filter(is_offered));
        // The owner's need not be on offer, since it never leaves.
        options.side.group = group.or(options.side.group);
        let mut loaded = read_large_table(sources, &options, MOST_HELD_BYTES)?;
        if let Some(offered) = terms.offered() {
            let offered: HashSet<String> = offered.iter().map(|name| name_key(name)).collect();
            loaded.table.columns.retain(|column| offered.contains(&name_key(&column.name)));
        }
        let idle_renames = renames.idle(&loaded.table);
        renames.apply(&mut loaded.table)?;
        Ok((loaded, idle_renames))
    }
}

/// Class names leave the site, so naming any column as the label would bring out its rare values. Rows of such classes
/// lose their label, unless the owner has chosen the label. Two classes are always kept: a site may have few frauds.
fn withhold_rare_classes(loaded: &mut Loaded, label: &str, cohort: u32) {
    let Some(position) = loaded.table.position(label) else { return };
    let Values::Categories(classes) = &mut loaded.table.columns[position].values else { return };
    let mut people = Cohorts::new(classes.names.len(), cohort);
    let mut first_spellings = HashMap::new();
    let class_of: Vec<usize> = (0..)
        .zip(&classes.names)
        .map(|(code, name)| *first_spellings.entry(category_key(name)).or_insert(code))
        .collect();
    for (row, &code) in classes.codes.iter().enumerate() {
        class_of
            .get(code as usize)
            .into_iter()
            .for_each(|&class| people.add(class, person_of(&loaded.table.side.groups, row)));
    }
    let is_rare = |name: &str| !people.is_full(first_spellings[&category_key(name)]);
    if first_spellings.len() <= 2 || !classes.names.iter().any(|name| is_rare(name)) {
        return;
    }
    let kept: Vec<Option<&str>> =
        classes.names.iter().map(String::as_str).map(|name| (!is_rare(name)).then_some(name)).collect();
    *classes = classes.codes.iter().map(|&code| kept.get(code as usize).copied().flatten()).collect();
    loaded.notices.push(format!(
        "classes of fewer than {cohort} rows or people stay home, and their rows are not used; the site's owner can allow them with --label"
    ));
}

fn no_column(wanted: &str, names: &[String]) -> String {
    let hint = did_you_mean(wanted, names.iter().map(String::as_str)).unwrap_or_default();
    format!("no column `{}`{hint}", printable(wanted))
}
