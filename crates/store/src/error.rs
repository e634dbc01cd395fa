//! Why a store cannot be used, and the cure.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

use crate::batch::{MAX_COMMIT_BYTES, MAX_COMMIT_OPERATIONS};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {path}: {cause}")]
    Open { path: PathBuf, cause: io::Error },
    #[error("cannot {action} {path}: {cause}{}", cure(cause))]
    Database { action: &'static str, path: PathBuf, cause: rusqlite::Error },
    #[error("{path} is not Bowline's; move it away, or choose another data_dir")]
    Foreign { path: PathBuf },
    #[error(
        "{place} has format {found}, and this Bowline reads format {known}; it was left untouched. \
         Run the newer Bowline that wrote it"
    )]
    Newer { place: String, found: u32, known: u32 },
    #[error(
        "{operations} records of {bytes} bytes are too much to store at once; the limit is \
         {MAX_COMMIT_OPERATIONS} records and {MAX_COMMIT_BYTES} bytes"
    )]
    TooLarge { operations: usize, bytes: usize },
    #[error("{path} was changed by another program; restart the agent")]
    Fenced { path: PathBuf },
    #[error(
        "{path} was deleted or replaced while the agent ran, so nothing more can be saved. Move it \
         back; or restore it from a backup, and restart the agent"
    )]
    Moved { path: PathBuf },
    #[error(transparent)]
    Etcd(#[from] crate::etcd::Error),
}

impl Error {
    /// Whether the store must be opened afresh, since another may have written, or this one may.
    pub fn ends_term(&self) -> bool {
        use crate::etcd::Error::{Deposed, Unsure};
        matches!(self, Self::Etcd(Deposed | Unsure(_)))
    }
}

fn cure(cause: &rusqlite::Error) -> &'static str {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "; free some space",
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            "; see that its disk has free space and can be written"
        }
        Some(ErrorCode::DatabaseBusy) => "; close the other program that has it open",
        _ => {
            ". It is damaged, and was left untouched, as were running tasks. Restore it from a \
             backup, or move it away to start without it"
        }
    }
}
