//! Merges the sites' descriptions into one list of classes and one of columns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jam_model::MAX_CLASSES;
use jam_table::bins::Input;
use jam_table::{ColumnType, Zone, category_key, did_you_mean, is_among, means_fraud, name_key, other_cases};

use crate::JobSpec;
use crate::notices::Notices;
use crate::protocol::{Description, Schema, SchemaColumn};

/// A site's name and description.
pub type Described<'a> = (&'a str, &'a Description);

/// A misspelt `--ignore` would quietly train on the column that it was meant to keep out.
impl Schema {
    /// The error says why the sites cannot train together.
    pub fn agree(spec: &JobSpec, sites: &[Described<'_>], notices: &mut Notices) -> Result<Self, String> {
        check_named_columns(spec, sites)?;
        Ok(Self { classes: agree_classes(spec, sites, notices)?, columns: agree_columns(spec, sites, notices)? })
    }
}

fn check_named_columns(spec: &JobSpec, sites: &[Described<'_>]) -> Result<(), String> {
    let names = || {
        let columns = sites.iter().flat_map(|(_, site)| &site.columns);
        columns.map(|column| column.name.as_str()).chain([spec.label.as_str()])
    };
    let ignored = spec.ignore.iter().map(|name| ("--ignore", name));
    let categorical = spec.categorical.iter().map(|name| ("--categorical", name));
    for (flag, wanted) in ignored.chain(categorical).chain(spec.rows.side.flagged()) {
        if !names().any(|name| name_key(name) == name_key(wanted)) {
            let hint = did_you_mean(wanted, names());
            return Err(format!("{flag} names `{wanted}`, but no site has that column{}", hint.unwrap_or_default()));
        }
    }
    Ok(())
}

fn agree_classes(spec: &JobSpec, sites: &[Described<'_>], notices: &mut Notices) -> Result<Vec<String>, String> {
    let label = &spec.label;
    let mut seen = BTreeSet::new();
    let spellings = sites.iter().flat_map(|(_, site)| &site.classes);
    let mut classes: Vec<String> = spellings.filter(|class| seen.insert(category_key(class))).cloned().collect();
    if classes.len() < 2 && !spec.is_unlabelled() {
        return Err(format!("every row has the same class in column `{label}`; training needs at least two classes"));
    }
    if classes.len() > MAX_CLASSES {
        return Err(format!("column `{label}` has over {MAX_CLASSES} classes; is it the right label?"));
    }
    if !is_among(label, &spec.categorical) {
        check_spellings(label, sites, notices)?;
    }
    let number = |class: &String| class.parse::<f64>().unwrap_or(f64::INFINITY);
    classes.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b)));
    Ok(classes)
}

/// Stops `no`/`yes` at one site and `0`/`1` at another from becoming four classes.
fn check_spellings(label: &str, sites: &[Described<'_>], notices: &mut Notices) -> Result<(), String> {
    let keys = |site: &Description| site.classes.iter().map(|class| category_key(class)).collect::<BTreeSet<_>>();
    let Some((first_name, first)) = sites.iter().find(|(_, site)| site.classes.len() == 2) else { return Ok(()) };
    let mut linked = keys(first);
    while let Some(more) =
        sites.iter().map(|(_, site)| keys(site)).find(|own| !own.is_disjoint(&linked) && !own.is_subset(&linked))
    {
        linked.extend(more);
    }
    let is_truth_value = |key: &String| means_fraud(key).is_some();
    for (name, site) in sites.iter().filter(|(_, site)| keys(site).is_disjoint(&linked)) {
        if linked.len() == 2 && (site.classes.len() == 2 || keys(site).iter().all(is_truth_value)) {
            return Err(format!(
                "sites {first_name} and {name} have no class in common in column `{label}`: {} against {}; \
                 spell the classes alike, or give one agent --rename",
                first.classes.join(", "),
                site.classes.join(", "),
            ));
        }
        notices.at_site(name, format!("column `{label}` shares no class with site {first_name}"));
    }
    if linked.len() > 2 && sites.iter().all(|(_, site)| site.classes.len() <= 2) {
        for (name, site) in sites.iter().filter(|(_, site)| !keys(site).is_subset(&keys(first))) {
            let (own, theirs) = (site.classes.join(", "), first.classes.join(", "));
            let truths = |site| keys(site).iter().map(|key| means_fraud(key)).collect::<Option<BTreeSet<bool>>>();
            let span = |site: &Description| {
                let [low, high] = [0, 1].map(|class| site.classes.get(class)?.parse::<i64>().ok());
                Some(high?.abs_diff(low?))
            };
            let is_shifted = span(site) == Some(1) && span(first) == Some(1) && linked.len() == 3;
            if is_shifted || (truths(site).is_some_and(|own| own.len() == 2) && truths(site) == truths(first)) {
                return Err(format!(
                    "column `{label}` has {theirs} at site {first_name} but {own} at site {name}; \
                     spell the classes alike or give one agent --rename, or if they do differ, pass --categorical {label}"
                ));
            }
            notices.at_site(
                name,
                format!(
                    "its classes are {own}, but {first_name}'s are {theirs}; if those mean the same, spell them alike"
                ),
            );
        }
    }
    Ok(())
}

/// The zone of each column of times, by its [`name_key`], where the sites have one in common.
pub fn agree_zones(sites: &[Description], notices: &mut Notices) -> BTreeMap<String, Zone> {
    let mut stated = BTreeMap::<String, (&str, Vec<Option<&Zone>>)>::new();
    let times =
        sites.iter().flat_map(|site| &site.columns).filter(|column| column.column_type == Some(ColumnType::Time));
    for column in times {
        stated.entry(name_key(&column.name)).or_insert((&column.name, Vec::new())).1.push(column.zone.as_ref());
    }
    let common = |(key, (name, zones)): (String, (&str, Vec<Option<&Zone>>))| {
        let in_utc = zones.iter().flatten().filter(|zone| zone.is_utc()).count();
        if (1..zones.len()).contains(&in_utc) {
            notices.add(format!(
                "column `{name}` is in UTC at only some sites, so its hours may not mean the same; --zone puts them on one clock"
            ));
        }
        Some((key, Zone::common(zones.into_iter())?))
    };
    stated.into_iter().filter_map(common).collect()
}

fn agree_columns(spec: &JobSpec, sites: &[Described<'_>], notices: &mut Notices) -> Result<Vec<SchemaColumn>, String> {
    struct Merged<'a> {
        input: Input,
        categories: BTreeSet<&'a String>,
        /// The other cases of those, each with the category that it spells.
        spellings: HashMap<String, &'a String>,
        sites: Vec<&'a str>,
    }
    let mut merged: Vec<Merged<'_>> = Vec::new();
    let mut positions = HashMap::new();
    let ignored: BTreeSet<String> = spec.ignore.iter().map(|name| name_key(name)).collect();
    for &(site, description) in sites {
        for column in description.columns.iter().filter(|column| !ignored.contains(&name_key(&column.name))) {
            let Some(column_type) = column.column_type else { continue };
            let position = *positions.entry(name_key(&column.name)).or_insert_with(|| {
                let input = Input { name: column.name.trim().to_owned(), column_type };
                merged.push(Merged {
                    input,
                    categories: BTreeSet::new(),
                    spellings: HashMap::new(),
                    sites: Vec::new(),
                });
                merged.len() - 1
            });
            let Merged { input, categories, spellings, sites } = &mut merged[position];
            if input.column_type != column_type {
                let (name, first_type, first_site) = (&input.name, input.column_type, sites[0]);
                return Err(format!(
                    "column `{name}` is a {first_type} at site {first_site} but a {column_type} at site {site}; \
                     fix the data, or pass --categorical {name} or --ignore {name}"
                ));
            }
            for name in &column.categories {
                // `de` here is an earlier site's `DE`, unless this site tells the two apart.
                let is_respelling =
                    spellings.get(name).is_some_and(|known| column.categories.binary_search(known).is_err());
                if !is_respelling && categories.insert(name) {
                    spellings.extend(other_cases(name).map(|spelling| (spelling, name)));
                }
            }
            sites.push(site);
        }
    }
    if merged.is_empty() {
        let but = if spec.is_unlabelled() { String::new() } else { format!(" but the label `{}`", spec.label) };
        return Err(format!("no column{but} is left to learn from{}", notices.as_reasons()));
    }
    for &(site, description) in sites {
        let listed: BTreeSet<String> = description.columns.iter().map(|column| name_key(&column.name)).collect();
        for Merged { input, .. } in merged.iter().filter(|column| !listed.contains(&name_key(&column.input.name))) {
            notices.at_site(site, format!("column `{}` is absent, so it counts as missing", input.name));
        }
    }
    let finish = |column: Merged<'_>| SchemaColumn {
        input: column.input,
        categories: column.categories.into_iter().cloned().collect(),
    };
    Ok(merged.into_iter().map(finish).collect())
}
