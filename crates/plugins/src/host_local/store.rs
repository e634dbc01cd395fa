//! Leases on disk, in the reference plugin's format and under its lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat};

use super::index::Index;
use crate::Error;
use crate::host::Lock;

const LOCK: &str = "lock";
const USUAL_LENGTH: usize = 128;
const LAST_RESERVED: &str = "last_reserved_ip.";

/// One network's folder, locked.
pub(super) struct Store<'a> {
    folder: &'a Path,
    /// The folder, which spares the kernel its path for each lease.
    handle: File,
    /// `None` until every lease has been read.
    index: Option<Index>,
    is_changed: bool,
    _lock: Lock,
}

impl Drop for Store<'_> {
    fn drop(&mut self) {
        if let Some(index) = self.index.as_ref().filter(|_| self.is_changed) {
            // The next call then reads every lease.
            let _ = index.save(&self.folder.join(LOCK), &self.handle);
        }
    }
}

impl<'a> Store<'a> {
    pub(super) fn lock(folder: &'a Path) -> Result<Self, Error> {
        let handle = File::open(folder).map_err(Error::file("open", folder))?;
        let _lock = Lock::file(&folder.join(LOCK))?;
        let index = Index::load(&folder.join(LOCK), &handle);
        Ok(Self { folder, handle, index, is_changed: false, _lock })
    }

    /// The leases whose text is `holder`.
    pub(super) fn held_by(&mut self, holder: &str) -> Result<Vec<IpAddr>, Error> {
        if self.index.is_none() {
            self.all()?;
        }
        let mut held = Vec::new();
        for address in self.index.iter().flat_map(|index| index.hints(holder)) {
            held.extend(self.read(address)?.filter(|text| text == holder).map(|_| address));
        }
        held.sort();
        Ok(held)
    }

    /// The same for a holder that should have some, and whose lease may have been edited in place.
    pub(super) fn find(&mut self, holder: &str) -> Result<Vec<IpAddr>, Error> {
        let held = self.held_by(holder)?;
        if !held.is_empty() {
            return Ok(held);
        }
        self.all()?;
        self.held_by(holder)
    }

    /// Every lease and its text, read afresh.
    pub(super) fn all(&mut self) -> Result<Vec<(IpAddr, String)>, Error> {
        let (mut leases, mut index) = (Vec::new(), Index::default());
        for entry in fs::read_dir(self.folder).map_err(Error::file("list", self.folder))? {
            let name = entry.map_err(Error::file("list", self.folder))?.file_name();
            let Some(Ok(address)) = name.to_str().map(str::parse) else { continue };
            match self.read(address)? {
                // Writers hold the lock, so this one failed.
                Some(text) if text.is_empty() => self.release(address)?,
                text => leases.extend(text.map(|text| (address, text))),
            }
        }
        leases.iter().for_each(|(address, text)| index.add(*address, text));
        self.index = Some(index);
        Ok(leases)
    }

    fn read(&self, address: IpAddr) -> Result<Option<String>, Error> {
        let read = || -> io::Result<String> {
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            let mut file =
                File::from(openat(&self.handle, address.to_string(), flags, Mode::empty())?);
            // `read_to_end` alone would make three system calls.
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
        // A power cut can empty a lease and leave the index as it was.
        if path.metadata().is_ok_and(|lease| lease.len() == 0) {
            self.release(address)?;
        }
        let mut file = match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            opened => opened.map_err(Error::file("write lease", &path))?,
        };
        (file.write_all(holder.as_bytes()))
            .and_then(|()| self.note_last(set, address))
            .inspect_err(|_| drop(fs::remove_file(&path)))
            .map_err(Error::file("write lease", &path))?;
        self.index.iter_mut().for_each(|index| index.add(address, holder));
        self.is_changed = true;
        Ok(true)
    }

    pub(super) fn release(&mut self, address: IpAddr) -> Result<(), Error> {
        let path = self.path(address);
        fs::remove_file(&path).map_err(Error::file("remove lease", &path))?;
        self.index.iter_mut().for_each(|index| index.remove(address));
        self.is_changed = true;
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_that_has_lost_its_text_is_free_whatever_the_index_says() {
        let (folder, address) = (tempfile::tempdir().unwrap(), [10, 0, 0, 2].into());
        let reserve = |holder| {
            let mut store = Store::lock(folder.path()).unwrap();
            store.held_by(holder).unwrap();
            store.reserve(address, holder, 0).unwrap()
        };
        assert!(reserve("first") && !reserve("second"));
        fs::write(folder.path().join("10.0.0.2"), "").unwrap();
        assert!(reserve("second"));
    }

    #[test]
    fn a_lease_that_another_program_adds_straight_after_ours_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let (store, address) = (|| Store::lock(folder.path()).unwrap(), |n| [10, 0, 0, n].into());
        for n in (2..100).step_by(2) {
            let mut ours = store();
            assert!(ours.held_by(&format!("ours {n}")).unwrap().is_empty());
            assert!(ours.reserve(address(n), &format!("ours {n}"), 0).unwrap());
            drop(ours);
            assert!(store().index.is_some());
            assert_eq!(store().held_by(&format!("ours {n}")).unwrap(), [address(n)]);

            fs::write(folder.path().join(address(n + 1).to_string()), n.to_string()).unwrap();
            assert_eq!(store().held_by(&n.to_string()).unwrap(), [address(n + 1)]);
        }
    }
}
