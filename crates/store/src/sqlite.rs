//! The embedded back end.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::batch::{Operation, check_size};
use crate::{Error, Records, Store};

/// "BWLN", in the header field that SQLite keeps for its users.
const APPLICATION_ID: u32 = 0x4257_4c4e;

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    inode: u64,
    index: u64,
}

impl Sqlite {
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
            return Err(Error::Newer { place: path.display().to_string(), found, known: format });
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

    /// As the commit `index`. With `is_whole`, no other record stays.
    fn write(&mut self, operations: &[Operation], index: u64, is_whole: bool) -> Result<(), Error> {
        // SQLite would go on writing to a file that the next start cannot find.
        if !fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            return Err(Error::Moved { path: self.path.clone() });
        }
        match self.transact(operations, index, is_whole) {
            Ok(true) => self.index = index,
            Ok(false) => return Err(Error::Fenced { path: self.path.clone() }),
            Err(cause) => {
                return Err(Error::Database { action: "write", path: self.path.clone(), cause });
            }
        }
        Ok(())
    }

    /// False, with nothing written, if somebody else has committed.
    fn transact(
        &mut self,
        operations: &[Operation],
        index: u64,
        is_whole: bool,
    ) -> rusqlite::Result<bool> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let advance = "UPDATE head SET commits = ? WHERE commits = ?";
        let numbers = [index, self.index].map(u64::cast_signed);
        if transaction.prepare_cached(advance)?.execute(numbers)? == 0 {
            return Ok(false);
        }
        if is_whole {
            transaction.execute("DELETE FROM records", [])?;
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

impl Store for Sqlite {
    fn place(&self) -> String {
        self.path.display().to_string()
    }

    fn index(&self) -> u64 {
        self.index
    }

    fn read(&mut self, take: &mut dyn FnMut(Records)) -> Result<(), Error> {
        let read = || {
            let mut select =
                self.connection.prepare("SELECT key, value FROM records ORDER BY key")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()
        };
        read().map(take).map_err(|cause| Error::Database {
            action: "read",
            path: self.path.clone(),
            cause,
        })
    }

    fn commit(&mut self, operations: &[Operation]) -> Result<(), Error> {
        check_size(operations)?;
        self.write(operations, self.index + 1, false)
    }

    fn replace(&mut self, records: Records, index: u64) -> Result<(), Error> {
        self.write(&Vec::from_iter(records.into_iter().map(Operation::from)), index, true)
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
    fn a_newer_format_is_refused_untouched() {
        let (_dir, path) = scratch();
        Sqlite::open(&path, 2).unwrap().commit(&[put("a", "1")]).unwrap();
        let before = fs::read(&path).unwrap();
        assert!(matches!(Sqlite::open(&path, 1), Err(Error::Newer { found: 2, known: 1, .. })));
        assert_eq!(fs::read(&path).unwrap(), before);
    }

    #[test]
    fn another_programs_file_is_refused_untouched() {
        let (_dir, path) = scratch();
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
        assert!(matches!(Sqlite::open(&path, 1), Err(Error::Foreign { .. })));

        fs::write(&path, "not a database, and longer than nothing").unwrap();
        let error = Sqlite::open(&path, 1).err().unwrap().to_string();
        assert!(error.contains("state.db") && error.contains("not a database"), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "not a database, and longer than nothing");
    }

    #[test]
    fn nothing_is_committed_to_a_file_that_has_gone() {
        let (dir, path) = scratch();
        let mut store = Sqlite::open(&path, 1).unwrap();
        fs::rename(&path, dir.path().join("away")).unwrap();
        assert!(matches!(store.commit(&[put("a", "1")]), Err(Error::Moved { .. })));
        fs::rename(dir.path().join("away"), &path).unwrap();
        store.commit(&[put("a", "1")]).unwrap();
    }
}
