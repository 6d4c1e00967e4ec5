//! Class and category names leave the site, so a job may not turn numbers or times into names. Only the owner may.

use jam_federate::{Policy, SumKind};
use jam_table::{ColumnType, Table, Values, printable};

use crate::Refusal;

/// The most codes, such as 0 and 1, that pass for classes without the owner's word.
const MOST_CLASS_CODES: usize = 20;

/// `table` must have been read without the job's `categorical`.
pub fn check_categorical(table: &Table, categorical: &[&String]) -> Result<(), Refusal> {
    for column in categorical.iter().filter_map(|name| table.position(name)).map(|position| &table.columns[position]) {
        if let Some(kind @ (ColumnType::Number | ColumnType::Time)) = column.values.column_type() {
            return Err(Refusal::Terms(format!(
                "column `{}` holds {kind}s, and --categorical would send out their exact values as names; \
                 drop it from the job, or ask the site's owner to declare the column --categorical at the agent",
                printable(&column.name)
            )));
        }
    }
    Ok(())
}

pub fn check_label(table: &Table, label: &str, sums: SumKind) -> Result<(), Refusal> {
    let Some(Values::Categories(classes)) = table.position(label).map(|position| &table.columns[position].values)
    else {
        return Ok(());
    };
    if sums == SumKind::Guarded && classes.names.len() > Policy::MOST_GUARDED_NAMES {
        return Err(Refusal::Terms(format!(
            "column `{}` has over {} values, which may be people's names, and as the label it would send them out as \
             classes; choose another label, or ask the site's owner to allow this one with --label at the agent",
            printable(label),
            Policy::MOST_GUARDED_NAMES
        )));
    }
    let Some(kind @ (ColumnType::Number | ColumnType::Time)) = jam_io::written_type(classes) else { return Ok(()) };
    let numbers: Vec<&String> =
        classes.names.iter().filter(|name| name.bytes().any(|byte| byte.is_ascii_digit())).collect();
    let is_code = |name: &&String| name.parse::<i8>().is_ok_and(|code| code.unsigned_abs() < 100);
    if numbers.len() <= MOST_CLASS_CODES && numbers.iter().all(is_code) {
        return Ok(());
    }
    Err(Refusal::Terms(format!(
        "column `{}` holds {kind}s, and as the label it would send out their exact values as classes; \
         choose another label, or ask the site's owner to allow this one with --label at the agent",
        printable(label)
    )))
}
