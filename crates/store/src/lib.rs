//! Durable, versioned records. Internal to Bowline.
//!
//! The contract is what both SQLite and etcd can keep: load everything, and commit a bounded batch
//! on condition that nobody else has committed. There are no queries.

mod batch;
mod error;
pub mod etcd;
mod sqlite;

pub use batch::{MAX_COMMIT_BYTES, Operation, pack};
pub use error::Error;
pub use sqlite::Sqlite;

/// Keys with their JSON.
pub type Records = Vec<(String, String)>;

pub trait Store: Send {
    /// Where it is, for messages.
    fn place(&self) -> String;

    /// The number of the last commit. The next one has this plus one.
    fn index(&self) -> u64;

    /// Every record, in key order, a page at a time.
    fn read(&mut self, take: &mut dyn FnMut(Records)) -> Result<(), Error>;

    /// All the pages together.
    fn load(&mut self) -> Result<Records, Error> {
        let mut records = Records::new();
        self.read(&mut |page| records.extend(page)).map(|()| records)
    }

    /// All or nothing, and durable when it returns. Of two operations on a key, the later stands.
    fn commit(&mut self, operations: &[Operation]) -> Result<(), Error>;

    /// Puts `records` in the place of all that is there, as the one commit `index`.
    fn replace(&mut self, records: Records, index: u64) -> Result<(), Error>;
}
