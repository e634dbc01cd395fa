//! Leases on disk, in the reference plugin's format and under its lock.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat};

use crate::Error;
use crate::host::Lock;

const LOCK: &str = "lock";
const USUAL_LENGTH: usize = 128;
const LAST_RESERVED: &str = "last_reserved_ip.";

/// What the lease files held when last read, by inode. It saves opening every file on every call,
/// and is only a hint: a lease is read again before anything is done to it.
pub(super) type Seen = HashMap<u64, (IpAddr, String)>;

/// One network's folder, locked.
pub(super) struct Store<'a> {
    folder: &'a Path,
    /// The folder, which spares the kernel its path for each lease.
    handle: File,
    seen: &'a mut Seen,
    _lock: Lock,
}

impl<'a> Store<'a> {
    pub(super) fn lock(folder: &'a Path, seen: &'a mut Seen) -> Result<Self, Error> {
        let handle = File::open(folder).map_err(Error::file("open", folder))?;
        Ok(Self { folder, handle, seen, _lock: Lock::file(&folder.join(LOCK))? })
    }

    /// The leases whose text is `holder`. Lists the folder, and reads only the files that are new.
    pub(super) fn held_by(&mut self, holder: &str) -> Result<Vec<IpAddr>, Error> {
        self.refresh()?;
        let held: BTreeSet<_> = self.confirm(holder)?.into_iter().flatten().collect();
        Ok(held.into_iter().collect())
    }

    /// The same for a holder that should have some: free when the hints are right, and when they
    /// are not, every file is read, since some file systems reuse inode numbers.
    pub(super) fn find(&mut self, holder: &str) -> Result<Vec<IpAddr>, Error> {
        match self.confirm(holder)?.into_iter().collect::<Option<Vec<_>>>() {
            Some(held) if !held.is_empty() => Ok(held),
            _ => {
                self.seen.clear();
                self.held_by(holder)
            }
        }
    }

    /// Every lease and its text, read afresh.
    pub(super) fn all(&mut self) -> Result<Vec<(IpAddr, String)>, Error> {
        self.seen.clear();
        self.refresh()?;
        Ok(self.seen.values().cloned().collect())
    }

    /// For each hint about `holder`, its address if the file agrees.
    fn confirm(&self, holder: &str) -> Result<Vec<Option<IpAddr>>, Error> {
        let hinted = self.seen.values().filter(|(_, text)| text == holder);
        let check =
            |address| Ok(self.read(address)?.filter(|text| text == holder).map(|_| address));
        hinted.map(|(address, _)| check(*address)).collect()
    }

    fn refresh(&mut self) -> Result<(), Error> {
        let mut present = Seen::with_capacity(self.seen.len());
        for entry in fs::read_dir(self.folder).map_err(Error::file("list", self.folder))? {
            let entry = entry.map_err(Error::file("list", self.folder))?;
            if let Some(known) = self.seen.remove(&entry.ino()) {
                present.insert(entry.ino(), known);
            } else if let Some(address) = entry.file_name().to_str().and_then(|it| it.parse().ok())
                && let Some(text) = self.read(address)?
            {
                if text.is_empty() {
                    // Writers hold the lock, so this one failed.
                    self.release(address)?;
                } else {
                    present.insert(entry.ino(), (address, text));
                }
            }
        }
        *self.seen = present;
        Ok(())
    }

    fn read(&self, address: IpAddr) -> Result<Option<String>, Error> {
        let read = || -> io::Result<String> {
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            let mut file =
                File::from(openat(&self.handle, address.to_string(), flags, Mode::empty())?);
            // An executable reads every lease, so each system call counts.
            let mut bytes = vec![0; USUAL_LENGTH];
            let length = file.read(&mut bytes)?;
            bytes.truncate(length);
            if length == USUAL_LENGTH {
                file.read_to_end(&mut bytes)?;
            }
            Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
        };
        match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(|it| Error::file("read lease", &self.path(address))(it)),
        }
    }

    /// Takes an address of range set number `set`; false if it is taken.
    pub(super) fn reserve(
        &mut self,
        address: IpAddr,
        holder: &str,
        set: usize,
    ) -> Result<bool, Error> {
        let path = self.path(address);
        let mut file = match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            opened => opened.map_err(Error::file("write lease", &path))?,
        };
        let written = (file.write_all(holder.as_bytes()))
            .and_then(|()| self.note_last(set, address))
            .and_then(|()| file.metadata())
            .inspect_err(|_| drop(fs::remove_file(&path)))
            .map_err(Error::file("write lease", &path))?;
        self.seen.insert(written.ino(), (address, holder.to_owned()));
        Ok(true)
    }

    pub(super) fn release(&mut self, address: IpAddr) -> Result<(), Error> {
        let path = self.path(address);
        self.seen.retain(|_, (known, _)| *known != address);
        fs::remove_file(&path).map_err(Error::file("remove lease", &path))
    }

    pub(super) fn last_reserved(&self, set: usize) -> Option<IpAddr> {
        fs::read_to_string(self.last_path(set)).ok()?.trim().parse().ok()
    }

    /// Truncating to nothing first would make ext4 write the file out when it is closed.
    fn note_last(&self, set: usize, address: IpAddr) -> io::Result<()> {
        let (path, text) = (self.last_path(set), address.to_string());
        let mut file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)
    }

    fn path(&self, address: IpAddr) -> PathBuf {
        self.folder.join(address.to_string())
    }

    fn last_path(&self, set: usize) -> PathBuf {
        self.folder.join(format!("{LAST_RESERVED}{set}"))
    }
}

/// Empties a lease folder that has no leases. Any other folder is left alone.
pub(crate) fn clear_if_unused(folder: &Path) -> Result<(), Error> {
    if !folder.join(LOCK).is_file() {
        return Ok(());
    }
    let _lock = Lock::file(&folder.join(LOCK))?;
    let clear = || {
        let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        let is_spare = |name: &str| name == LOCK || name.starts_with(LAST_RESERVED);
        if entries.iter().all(|entry| entry.file_name().to_str().is_some_and(is_spare)) {
            entries.iter().try_for_each(|entry| fs::remove_file(entry.path()))?;
        }
        Ok(())
    };
    clear().map_err(Error::file("empty", folder))
}
