//! The folder that holds a coordinator's state, and the SQLite database in it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, Row, Transaction};
use tonic::Status;

/// Each brings the database from the version of its position to the next.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("{}: {problem}", .path.display())]
    File { path: PathBuf, problem: String },
    #[error("the coordinator's database failed: {0}")]
    Database(rusqlite::Error),
    #[error("{0}")]
    Other(String),
}

impl StateError {
    pub(crate) fn in_file<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::File { path: path.to_owned(), problem: error.to_string() }
    }
}

impl From<rusqlite::Error> for StateError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}

impl From<StateError> for Status {
    fn from(error: StateError) -> Self {
        tracing::error!(%error, "the state cannot be read or written");
        Self::resource_exhausted(format!("{error}; check the disk that holds the coordinator's --state"))
    }
}

pub const DATABASE: &str = "coordinator.db";

fn private_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// Makes the folder, and keeps other coordinators out of it for as long as the result lives.
pub fn claim(folder: &Path) -> Result<File, StateError> {
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = private_file(&folder.join("coordinator.lock"))?;
        lock.try_lock().map(|()| lock).map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another coordinator is using it; stop that one first"),
            TryLockError::Error(error) => error,
        })
    };
    lock().map_err(StateError::in_file(folder))
}

pub struct Store {
    pub folder: PathBuf,
    database: Mutex<Connection>,
    _lock: File,
}

impl Store {
    /// Writes nothing to a folder that is up to date, so a coordinator starts on a full disk too.
    pub fn open(folder: &Path) -> Result<Self, StateError> {
        let (lock, path) = (claim(folder)?, folder.join(DATABASE));
        private_file(&path).map_err(StateError::in_file(folder))?;
        let database = Connection::open(&path).map_err(StateError::in_file(&path))?;
        let version = database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
        let Some(migrations) = MIGRATIONS.get(version.map_err(StateError::in_file(&path))? as usize..) else {
            return Err(StateError::in_file(&path)("a newer release of jam wrote it; upgrade jam"));
        };
        // Starting afresh would turn away every site, and write new versions over the stored ones.
        if migrations.len() == MIGRATIONS.len()
            && ["models", "authority.key"].iter().any(|name| folder.join(name).exists())
        {
            let problem =
                "it is empty or gone, though the folder has been in use; run `jam restore`, or give a new --state";
            return Err(StateError::in_file(&path)(problem));
        }
        database.pragma_update(None, "synchronous", "EXTRA")?;
        let store = Self { folder: folder.to_owned(), database: Mutex::new(database), _lock: lock };
        if !migrations.is_empty() {
            store.change(|database| {
                migrations.iter().try_for_each(|migration| database.execute_batch(migration))?;
                database.pragma_update(None, "user_version", MIGRATIONS.len() as u32)
            })?;
        }
        Ok(store)
    }

    /// Runs `work` as one transaction, which is on the disk when this returns. Async code may call it.
    pub fn change<T>(&self, work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T, StateError> {
        tokio::task::block_in_place(|| {
            let mut database = self.database.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction = database.transaction()?;
            let made = work(&transaction)?;
            transaction.commit()?;
            Ok(made)
        })
    }

    pub fn execute(&self, statement: &str, parameters: impl rusqlite::Params) -> Result<usize, StateError> {
        self.change(|database| database.execute(statement, parameters))
    }

    pub fn rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StateError> {
        self.change(|database| database.prepare(query)?.query_map(parameters, read)?.collect())
    }
}
