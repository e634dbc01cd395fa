//! The embedded back end.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::batch::{MAX_COMMIT_BYTES, MAX_COMMIT_OPERATIONS, Operation};

/// "BWLN", in the header field that SQLite keeps for its users.
const APPLICATION_ID: u32 = 0x4257_4c4e;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {path}: {cause}")]
    Open { path: PathBuf, cause: io::Error },
    #[error("cannot {action} {path}: {cause}{}", cure(cause))]
    Database { action: &'static str, path: PathBuf, cause: rusqlite::Error },
    #[error("{path} is not Bowline's; move it away, or choose another data_dir")]
    Foreign { path: PathBuf },
    #[error(
        "{path} has format {found}, and this Bowline reads format {known}; it was left untouched. \
         Run the newer Bowline that wrote it"
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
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

pub struct Store {
    connection: Connection,
    path: PathBuf,
    inode: u64,
    index: u64,
}

impl Store {
    /// Like [`Self::open`], but makes nothing: `None` if the file is missing or empty.
    pub fn open_existing(path: &Path, format: u32) -> Result<Option<Self>, Error> {
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(file) if file.len() == 0 => Ok(None),
            _ => Self::open(path, format).map(Some),
        }
    }

    /// Opens or makes the file. `format` is the version of the caller's records.
    pub fn open(path: &Path, format: u32) -> Result<Self, Error> {
        // Records hold jobs' environments. SQLite gives its journal the same mode.
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
        let inode = file.and_then(|file| Ok(file.metadata()?.ino()));
        let inode = inode.map_err(|cause| Error::Open { path: path.into(), cause })?;
        let failed = |cause| Error::Database { action: "open", path: path.into(), cause };
        let connection = Connection::open(path).map_err(failed)?;
        // Closing would otherwise rewrite the file, even one that we refuse.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            .map_err(failed)?;
        let number =
            |sql| connection.query_row(sql, [], |row| row.get::<_, u32>(0)).map_err(failed);

        let is_new = number("SELECT count(*) FROM sqlite_schema")? == 0;
        let found = number("PRAGMA user_version")?;
        if !is_new && number("PRAGMA application_id")? != APPLICATION_ID {
            return Err(Error::Foreign { path: path.into() });
        } else if found > format {
            return Err(Error::Newer { path: path.into(), found, known: format });
        }
        // Everything is read once and then only written, so a large cache would be waste.
        let settings =
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256";
        connection.execute_batch(settings).map_err(failed)?;
        if is_new {
            let schema = format!(
                "BEGIN;
                 CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL);
                 CREATE TABLE head (commits INTEGER NOT NULL);
                 INSERT INTO head VALUES (0);
                 PRAGMA application_id = {APPLICATION_ID};
                 PRAGMA user_version = {format};
                 COMMIT"
            );
            connection.execute_batch(&schema).map_err(failed)?;
        }
        let commits =
            connection.query_row("SELECT commits FROM head", [], |row| row.get::<_, i64>(0));
        let index = commits.map_err(failed)?.cast_unsigned();
        Ok(Self { connection, path: path.into(), inode, index })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of the last commit. The next one has this plus one.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// Every key and value, in key order.
    pub fn load(&self) -> Result<Vec<(String, String)>, Error> {
        let read = || {
            let mut select =
                self.connection.prepare("SELECT key, value FROM records ORDER BY key")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()
        };
        read().map_err(|cause| Error::Database { action: "read", path: self.path.clone(), cause })
    }

    /// All or nothing, and on disk when it returns.
    pub fn commit(&mut self, operations: &[Operation]) -> Result<(), Error> {
        let bytes = operations.iter().map(Operation::bytes).sum();
        if operations.len() > MAX_COMMIT_OPERATIONS || bytes > MAX_COMMIT_BYTES {
            return Err(Error::TooLarge { operations: operations.len(), bytes });
        }
        // SQLite would go on writing to a file that the next start cannot find.
        if !fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            return Err(Error::Moved { path: self.path.clone() });
        }
        match self.write(operations) {
            Ok(true) => self.index += 1,
            Ok(false) => return Err(Error::Fenced { path: self.path.clone() }),
            Err(cause) => {
                return Err(Error::Database { action: "write", path: self.path.clone(), cause });
            }
        }
        Ok(())
    }

    /// False, with nothing written, if somebody else has committed.
    fn write(&mut self, operations: &[Operation]) -> rusqlite::Result<bool> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let advance = "UPDATE head SET commits = commits + 1 WHERE commits = ?";
        if transaction.prepare_cached(advance)?.execute([self.index.cast_signed()])? == 0 {
            return Ok(false);
        }
        for Operation { key, value } in operations {
            match value {
                Some(value) => transaction
                    .prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?)")?
                    .execute([key, value])?,
                None => transaction
                    .prepare_cached("DELETE FROM records WHERE key = ?")?
                    .execute([key])?,
            };
        }
        transaction.commit().map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(key: &str, value: &str) -> Operation {
        Operation { key: key.into(), value: Some(value.into()) }
    }

    fn scratch() -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state.db");
        (dir, path)
    }

    #[test]
    fn what_was_committed_is_there_after_reopening() {
        let (_dir, path) = scratch();
        let mut store = Store::open(&path, 1).unwrap();
        store.commit(&[put("b", "1"), put("a", "2"), put("c", "3")]).unwrap();
        store.commit(&[put("b", "4"), Operation { key: "c".into(), value: None }]).unwrap();
        drop(store);

        let store = Store::open(&path, 1).unwrap();
        assert_eq!(store.index(), 2);
        assert_eq!(store.load().unwrap(), [("a".into(), "2".into()), ("b".into(), "4".into())]);
    }

    #[test]
    fn a_newer_format_is_refused_untouched() {
        let (_dir, path) = scratch();
        Store::open(&path, 2).unwrap().commit(&[put("a", "1")]).unwrap();
        let before = fs::read(&path).unwrap();
        assert!(matches!(Store::open(&path, 1), Err(Error::Newer { found: 2, known: 1, .. })));
        assert_eq!(fs::read(&path).unwrap(), before);
    }

    #[test]
    fn another_programs_file_is_refused_untouched() {
        let (_dir, path) = scratch();
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
        assert!(matches!(Store::open(&path, 1), Err(Error::Foreign { .. })));

        fs::write(&path, "not a database, and longer than nothing").unwrap();
        let error = Store::open(&path, 1).err().unwrap().to_string();
        assert!(error.contains("state.db") && error.contains("not a database"), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "not a database, and longer than nothing");
    }

    #[test]
    fn a_writer_that_missed_a_commit_writes_nothing() {
        let (_dir, path) = scratch();
        let (mut first, mut second) =
            (Store::open(&path, 1).unwrap(), Store::open(&path, 1).unwrap());
        first.commit(&[put("a", "first")]).unwrap();
        assert!(matches!(second.commit(&[put("a", "second")]), Err(Error::Fenced { .. })));
        assert_eq!(second.load().unwrap(), [("a".into(), "first".into())]);
    }

    #[test]
    fn nothing_is_committed_to_a_file_that_has_gone() {
        let (dir, path) = scratch();
        let mut store = Store::open(&path, 1).unwrap();
        fs::rename(&path, dir.path().join("away")).unwrap();
        assert!(matches!(store.commit(&[put("a", "1")]), Err(Error::Moved { .. })));
        fs::rename(dir.path().join("away"), &path).unwrap();
        store.commit(&[put("a", "1")]).unwrap();
    }

    #[test]
    fn an_oversized_commit_is_refused() {
        let (_dir, path) = scratch();
        let mut store = Store::open(&path, 1).unwrap();
        assert!(matches!(store.commit(&vec![put("a", "1"); 101]), Err(Error::TooLarge { .. })));
        let huge = put("a", &"x".repeat(MAX_COMMIT_BYTES));
        assert!(matches!(store.commit(&[huge]), Err(Error::TooLarge { .. })));
        assert_eq!(store.index(), 0);
    }
}
