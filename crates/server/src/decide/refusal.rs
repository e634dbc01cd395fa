//! Why a change is not made.

use model::{Index, JobKind};

use super::submit::MAX_JOB_BYTES;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("job not found")]
    NotFound,
    #[error("{0} not found")]
    Unknown(String),
    #[error("the job has no version {number}; it has {kept}")]
    UnknownVersion { number: u64, kept: String },
    #[error("{0}")]
    Invalid(String),
    #[error("Enforcing job modify index {expected}: {}", match .found {
        0 => "job does not exist".to_owned(),
        found => format!("job exists with conflicting job modify index: {found}"),
    })]
    Conflict { expected: Index, found: Index },
    #[error(
        "cannot update job from type \"{from}\" to \"{to}\"; remove it first, with `job stop -purge`"
    )]
    KindChanged { from: JobKind, to: JobKind },
    #[error(
        "the job takes {0} bytes, with `meta` counted for each task that gets it; the limit is {MAX_JOB_BYTES}"
    )]
    TooLarge(usize),
    #[error("this server has stopped leading; try again")]
    Retired,
    #[error(transparent)]
    Family(#[from] super::children::Error),
    #[error(transparent)]
    Partition(#[from] super::partitions::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}
