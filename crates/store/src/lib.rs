//! Durable, versioned records. Internal to Bowline.
//!
//! The contract is what etcd can also keep: load everything, and commit a bounded batch on
//! condition that nobody else has committed. There are no queries.

mod batch;
mod sqlite;

pub use batch::{MAX_COMMIT_BYTES, Operation, pack};
pub use sqlite::{Error, Store};
