//! `jam learners`: what `--learners`, `--set` and `--meta` take.

use jam_federate::{JobSpec, Meta};
use jam_learn::{Learner, Setting};
use serde::Serialize;

use crate::print::{print_json, print_text};

const EXAMPLES: &str = "Examples:
  jam learners
  jam learners adaboost-m1:c45 --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Show only these learners, such as `forest` or `bagging:svm`
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    kind: Kind,
    about: &'static str,
    settings: Vec<Described>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Site,
    Ensemble,
    Joint,
    Combiner,
}

#[derive(Serialize)]
struct Described {
    key: &'static str,
    about: &'static str,
    /// A number, or words if it depends on the data.
    default: serde_json::Value,
    least: f64,
    most: f64,
    whole: bool,
}

pub fn run(Arguments { names, json }: &Arguments) -> anyhow::Result<()> {
    JobSpec { learners: names.clone(), ..JobSpec::default() }.check()?;
    let (learners, combiners) = if names.is_empty() {
        let schemes = Learner::schemes().iter();
        let schemes =
            schemes.map(|scheme| entry(&format!("{}:X", scheme.name), Kind::Ensemble, scheme.about, scheme.settings));
        let combiners = Meta::all().map(|meta| entry(meta.name(), Kind::Combiner, meta.about(), &[]));
        (Learner::all().map(entry_of).chain(schemes).collect(), combiners.into())
    } else {
        (names.iter().filter_map(|name| Learner::named(name)).map(entry_of).collect::<Vec<_>>(), Vec::new())
    };
    if *json {
        return print_json(&serde_json::json!({"learners": learners, "combiners": combiners}));
    }
    let sections = [
        (Kind::Site, "Trained at each site (--learners A,B and --set LEARNER.KEY=VALUE):"),
        (Kind::Ensemble, "Around any X that is trained at each site, whose settings they take too:"),
        (Kind::Joint, "Trained across sites from sums:"),
        (Kind::Combiner, "Combiners (--meta NAME):"),
    ];
    let section = |(kind, title): (Kind, &str)| {
        let entries: String =
            learners.iter().chain(&combiners).filter(|entry| entry.kind == kind).map(in_words).collect();
        (!entries.is_empty()).then(|| format!("{title}\n{entries}"))
    };
    print_text(&sections.into_iter().filter_map(section).collect::<Vec<_>>().join("\n"))
}

fn entry_of(learner: &Learner) -> Entry {
    let kind = match learner.is_joint() {
        true => Kind::Joint,
        false if learner.name.contains(':') => Kind::Ensemble,
        false => Kind::Site,
    };
    entry(learner.name, kind, learner.about, learner.settings)
}

fn entry(name: &str, kind: Kind, about: &'static str, settings: &[Setting]) -> Entry {
    let describe = |&Setting { key, about, least, most, whole }: &Setting| {
        let (about, default) = about.strip_suffix(')').and_then(|about| about.split_once(" (")).unwrap_or((about, ""));
        Described { key, about, default: default.parse().unwrap_or_else(|_| default.into()), least, most, whole }
    };
    Entry { name: name.to_owned(), kind, about, settings: settings.iter().map(describe).collect() }
}

fn in_words(entry: &Entry) -> String {
    let setting = |Described { key, about, default, .. }: &Described| {
        let default = default.as_str().map_or_else(|| default.to_string(), str::to_owned);
        format!("      .{key:<17}{about} [default: {default}]\n")
    };
    format!("  {:<21} {}\n{}", entry.name, entry.about, entry.settings.iter().map(setting).collect::<String>())
}
