//! Who holds which lease, so that a call need not read them all.
//!
//! It is kept in the lock file, whose text means nothing to the reference plugin. Its first line
//! holds the folder's modification time, so it lapses when anyone else adds or removes a lease.

use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::names::hash;

/// A line for each lease: its address, and the hash of its text.
#[derive(Default)]
pub(super) struct Index(String);

fn first_line(modified: SystemTime) -> String {
    format!("bowline-leases 1 {:?}\n", modified.duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn ending(holder: &str) -> String {
    format!(" {:016x}", hash(holder.as_bytes()))
}

impl Index {
    /// `None` if there is none, or it has lapsed.
    pub(super) fn load(file: &Path, folder: &File) -> Option<Self> {
        let current = first_line(folder.metadata().ok()?.modified().ok()?);
        Some(Self(fs::read_to_string(file).ok()?.strip_prefix(&current)?.to_owned()))
    }

    pub(super) fn save(&self, file: &Path, folder: &File) -> io::Result<()> {
        // The clock moves in steps, so the next writer might leave the time itself as it is.
        let earlier = folder.metadata()?.modified()? - Duration::from_secs(1);
        let (text, file) = (first_line(earlier) + &self.0, File::options().write(true).open(file)?);
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)?;
        folder.set_modified(earlier)
    }

    pub(super) fn hints(&self, holder: &str) -> Vec<IpAddr> {
        let ending = ending(holder);
        self.0.lines().filter_map(|line| line.strip_suffix(&ending)?.parse().ok()).collect()
    }

    pub(super) fn add(&mut self, address: IpAddr, holder: &str) {
        let _ = writeln!(self.0, "{address}{}", ending(holder));
    }

    pub(super) fn remove(&mut self, address: IpAddr) {
        let start = format!("{address} ");
        self.0 = self.0.split_inclusive('\n').filter(|line| !line.starts_with(&start)).collect();
    }
}
