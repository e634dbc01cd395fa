//! The cgroups of one task.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::{Error, join, read, write};
use crate::process::persist;

/// One directory in each hierarchy. Stored as a list of paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Group {
    pub(super) dirs: Vec<PathBuf>,
}

impl Group {
    /// Whether the host gave no cgroups, so that nothing is tracked.
    pub fn is_absent(&self) -> bool {
        self.dirs.is_empty()
    }

    pub(super) fn add(&mut self, dir: &Path) -> Result<(), Error> {
        // An empty one left by a crash would carry its count of OOM kills over.
        let _ = fs::remove_dir(dir);
        fs::create_dir(dir).map_err(|cause| Error::Create { path: dir.to_owned(), cause })?;
        self.dirs.push(dir.to_owned());
        Ok(())
    }

    /// Moves this single-threaded process in.
    pub fn join(&self) -> Result<(), Error> {
        self.dirs.iter().try_for_each(|dir| join(dir))
    }

    /// Whether the kernel has killed any member for want of memory.
    pub fn saw_oom_kill(&self) -> bool {
        let files = ["memory.oom_control", "memory.events"];
        let paths = self.dirs.iter().flat_map(|dir| files.map(|file| dir.join(file)));
        paths.filter_map(|path| read(&path).ok()).any(|counters| counts_oom_kill(&counters))
    }

    /// Kills every member and removes the directories.
    pub fn destroy(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        persist(|| {
            outcome = Ok(());
            for dir in &self.dirs {
                if let Err(cause) = remove_or_kill(dir) {
                    outcome = Err(Error::Remove { path: dir.clone(), cause });
                }
            }
            !matches!(&outcome, Err(Error::Remove { cause, .. }) if cause.kind() == ErrorKind::ResourceBusy)
        });
        outcome
    }
}

fn counts_oom_kill(counters: &str) -> bool {
    counters.lines().filter_map(|line| line.strip_prefix("oom_kill ")).any(|count| count != "0")
}

/// Removes `dir` if it is empty. If not, works towards that and fails as busy.
fn remove_or_kill(dir: &Path) -> io::Result<()> {
    match fs::remove_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::ResourceBusy => {
            kill_members(dir);
            // A privileged task may have made cgroups of its own.
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let _ = remove_or_kill(&entry.path());
                }
            }
            Err(error)
        }
        other => other,
    }
}

fn kill_members(dir: &Path) {
    if write(&dir.join("cgroup.kill"), "1").is_ok() {
        return;
    }
    // Without `cgroup.kill`, forbid forks so that no member outruns the list.
    let _ = write(&dir.join("pids.max"), "0");
    let members = read(&dir.join("cgroup.procs")).unwrap_or_default();
    for pid in members.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kill_counts_as_out_of_memory() {
        assert!(counts_oom_kill("low 0\nhigh 0\nmax 9\noom 1\noom_kill 1\noom_group_kill 0\n"));
        assert!(!counts_oom_kill("low 0\nhigh 0\nmax 9\noom 1\noom_kill 0\n"));
        assert!(!counts_oom_kill("oom_kill_disable 1\nunder_oom 0\noom_kill 0\n"));
    }
}
