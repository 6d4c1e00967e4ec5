//! Why a call failed.

use jam_federate::JobError;
use jam_io::ReadError;
use jam_learn::SpecError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options make no sense, whatever the data.
    #[error("{0}")]
    Options(String),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Job(#[from] JobError),
    /// The rows or the model do not allow what was asked.
    #[error("{0}")]
    Data(String),
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

impl From<SpecError> for Error {
    fn from(error: SpecError) -> Self {
        Self::Options(error.to_string())
    }
}
