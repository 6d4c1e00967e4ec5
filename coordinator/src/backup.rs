//! Copies of a coordinator's state, and putting one back.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use jam_proto::federation::wire::job::State;
use jam_proto::federation::write_secret;
use rusqlite::{Connection, OpenFlags};

use crate::store::{DATABASE, StateError, claim};

/// Beside the database. The key comes last, since a folder that has it counts as set up.
const KEPT: [&str; 4] = ["models", "admin.pem", "authority.pem", "authority.key"];

pub struct Restored {
    /// Each name with its serving version.
    pub serving: Vec<(String, u32)>,
    /// Those whose credentials were not brought back.
    pub revoked: Vec<String>,
}

/// A sound database of a coordinator's, or an error.
fn open_database(folder: &Path) -> Result<Connection, StateError> {
    let path = folder.join(DATABASE);
    let open = || {
        let database = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        database.query_row("SELECT count(*) FROM credentials", (), |_| Ok(())).map(|()| database)
    };
    open().map_err(|error| StateError::in_file(&path)(format!("this is not a coordinator's database: {error}")))
}

/// Only their owner can read the copies. Drafts, whose names start with a point, are left out.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return write_secret(to, &fs::read(from)?);
    }
    DirBuilder::new().recursive(true).mode(0o700).create(to)?;
    let names = from.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    let mut kept = names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    kept.try_for_each(|name| copy_files(&from.join(name), &to.join(name)))
}

fn copy_kept(from: &Path, to: &Path) -> Result<(), StateError> {
    let mut names = KEPT.iter().filter(|name| from.join(name).exists());
    names.try_for_each(|name| {
        copy_files(&from.join(name), &to.join(name)).map_err(StateError::in_file(&from.join(name)))
    })
}

fn snapshot(database: &Connection, to: &Path) -> Result<(), StateError> {
    write_secret(to, "").map_err(StateError::in_file(to))?;
    database.execute("VACUUM INTO ?", [to.to_string_lossy()])?;
    File::open(to).and_then(|file| file.sync_all()).map_err(StateError::in_file(to))
}

/// Copies the state of a coordinator, which may be running, to the new folder `out`.
pub fn back_up(state: &Path, out: &Path) -> Result<(), StateError> {
    let database = open_database(state)?;
    if out.exists() {
        return Err(StateError::in_file(out)("it exists already; name a new folder"));
    }
    let parent = out.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(StateError::in_file(parent))?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let draft = tempfile::Builder::new()
        .prefix(".jam-")
        .permissions(private)
        .tempdir_in(parent)
        .map_err(StateError::in_file(out))?;
    // The database comes first, since a model's file is there before its row is.
    snapshot(&database, &draft.path().join(DATABASE))?;
    copy_kept(state, draft.path())?;
    fs::rename(draft.path(), out).map_err(StateError::in_file(out))
}

fn holders(database: &Connection) -> rusqlite::Result<BTreeSet<String>> {
    let query = "SELECT name FROM credentials UNION SELECT name FROM invites";
    database.prepare(query)?.query_map((), |row| row.get(0))?.collect()
}

/// Puts `backup` in the place of `state`, whose coordinator must be stopped.
///
/// A backup knows nothing of later revocations. So credentials come from the database that is replaced, if that can be
/// read, and otherwise only the `trusted` names get theirs back.
pub fn restore(backup: &Path, state: &Path, trusted: Option<&[String]>) -> Result<Restored, StateError> {
    let (saved, _lock) = (open_database(backup)?, claim(state)?);
    let authority = |folder: &Path| fs::read(folder.join("authority.pem")).ok();
    if authority(state).is_some_and(|own| Some(own) != authority(backup)) {
        return Err(StateError::in_file(state)(
            "it belongs to another coordinator than the backup; give a new --state",
        ));
    }
    let draft = tempfile::Builder::new()
        .prefix(".jam-")
        .tempfile_in(state)
        .map_err(StateError::in_file(state))?
        .into_temp_path();
    snapshot(&saved, &draft)?;
    let (database, before) = (Connection::open(&draft)?, holders(&saved)?);
    let current = state.join(DATABASE);
    if trusted.is_some() || carry_over_credentials(&database, state).is_err() {
        keep_only(&database, trusted, &before)?;
    }
    let unfinished = [State::Cancelled, State::Queued, State::Running].map(i32::from);
    database.execute(
        "UPDATE jobs SET state = ? WHERE state IN (?, ?) AND number NOT IN (SELECT job FROM models)",
        unfinished,
    )?;
    let serving = database
        .prepare("SELECT name, version FROM serving ORDER BY name")?
        .query_map((), |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let revoked = before.difference(&holders(&database)?).filter(|name| *name != "admin").cloned().collect();
    drop(database);

    copy_kept(backup, state)?;
    let replace = || {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        for name in
            [DATABASE.to_owned(), format!("{DATABASE}-journal")].into_iter().filter(|name| state.join(name).exists())
        {
            fs::rename(state.join(&name), state.join(format!("replaced-{now}-{name}")))?;
        }
        draft.persist(&current)?;
        File::open(state)?.sync_all()
    };
    replace().map_err(StateError::in_file(&current))?;
    Ok(Restored { serving, revoked })
}

fn carry_over_credentials(database: &Connection, state: &Path) -> Result<(), StateError> {
    drop(open_database(state)?);
    database.execute("ATTACH ? AS later", [state.join(DATABASE).to_string_lossy()])?;
    let transaction = database.unchecked_transaction()?;
    for table in ["credentials", "invites", "sites"] {
        transaction.execute_batch(&format!(
            "DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM later.{table}"
        ))?;
    }
    // Job numbers are in the sites' audit logs, and must not be used again.
    transaction.execute_batch(
        "DELETE FROM main.sqlite_sequence; INSERT INTO main.sqlite_sequence SELECT * FROM later.sqlite_sequence",
    )?;
    Ok(transaction.commit()?)
}

fn keep_only(database: &Connection, trusted: Option<&[String]>, names: &BTreeSet<String>) -> Result<(), StateError> {
    let listed = || Vec::from_iter(names.iter().map(String::as_str).filter(|name| *name != "admin")).join(",");
    if trusted.is_none() && !listed().is_empty() {
        return Err(StateError::Other(format!(
            "the backup cannot tell who has been revoked since; name those who have not with --trust, from {}",
            listed()
        )));
    }
    let trusted = trusted.unwrap_or_default();
    if let Some(unknown) = trusted.iter().find(|name| !names.contains(*name)) {
        return Err(StateError::Other(format!("--trust names {unknown}, but the backup has only {}", listed())));
    }
    for name in names.iter().filter(|name| !trusted.contains(name)) {
        crate::identity::forget(database, name)?;
    }
    // One that was unspent then may have been spent since.
    database.execute("DELETE FROM invites WHERE public_key IS NULL", ())?;
    Ok(())
}
