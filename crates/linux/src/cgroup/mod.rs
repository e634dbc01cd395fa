//! Control groups on v1, hybrid and v2 hosts, as plain file writes.
//!
//! Below one parent there is a cgroup that all shims share, in every hierarchy, and one for each
//! task in the hierarchies that limit or track it.

mod group;
mod hierarchy;
mod usage;

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use group::Group;
use hierarchy::Hierarchy;
pub use hierarchy::{Limits, Version};
pub use usage::{MemoryUsage, Usage};

const SHIMS: &str = "bowline-shims";
const MOUNT_TABLE: &str = "/proc/self/mountinfo";

/// Another agent may remove the shared cgroups, while empty, between our making and joining them.
const JOIN_ATTEMPTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cgroup parent {0:?} is not a path of plain names, such as \"nomad.slice\"")]
    Parent(String),
    #[error("`cores` needs the cpuset cgroup controller, writable under /sys/fs/cgroup")]
    NoCpuset,
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {value:?} to {}: {cause}", path.display())]
    Write { path: PathBuf, value: String, cause: io::Error },
    #[error("cannot create cgroup {}: {cause}", path.display())]
    Create { path: PathBuf, cause: io::Error },
    #[error("cannot remove cgroup {}: {cause}", path.display())]
    Remove { path: PathBuf, cause: io::Error },
}

/// The hierarchies that this process may write to, which may be none, and our place in them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cgroups {
    hierarchies: Vec<Hierarchy>,
    parent: PathBuf,
}

impl Cgroups {
    pub fn discover(parent: &str) -> Result<Self, Error> {
        let parent = relative_parent(parent).ok_or_else(|| Error::Parent(parent.to_owned()))?;
        let mut hierarchies = writable_hierarchies()?;
        hierarchies.iter_mut().for_each(Hierarchy::claim_controllers);
        Ok(Self { hierarchies, parent })
    }

    /// What [`Self::version`] and [`Self::missing_controller`] would say, with nothing written.
    pub fn preview() -> Result<(Option<Version>, Option<&'static str>), Error> {
        let mut hierarchies = writable_hierarchies()?;
        hierarchies.iter_mut().for_each(Hierarchy::find_controllers);
        Ok((hierarchy::version(&hierarchies), hierarchy::missing_controller(&hierarchies)))
    }

    pub fn version(&self) -> Option<Version> {
        hierarchy::version(&self.hierarchies)
    }

    /// A controller that [`Limits`] need and that no hierarchy offers.
    pub fn missing_controller(&self) -> Option<&'static str> {
        hierarchy::missing_controller(&self.hierarchies)
    }

    /// Moves this single-threaded process to the shims' cgroup in every hierarchy.
    pub fn join_shims(&self) -> Result<(), Error> {
        for hierarchy in &self.hierarchies {
            let shims = self.parent.join(SHIMS);
            let dir = hierarchy.mount.join(&shims);
            let mut outcome = join(&dir);
            for _ in 0..JOIN_ATTEMPTS {
                if outcome.is_ok() {
                    break;
                }
                outcome = hierarchy.make_path(&shims).and_then(|()| join(&dir));
            }
            outcome?;
        }
        Ok(())
    }

    /// Makes a task's cgroups. Call [`Self::join_shims`] first, which holds the parent in place.
    /// `cores` is some of [`Self::cores`], in the same form.
    pub fn create(&self, name: &str, limits: Limits, cores: Option<&str>) -> Result<Group, Error> {
        let mut group = Group::default();
        let made = self.hierarchies.iter().filter(|it| it.holds_tasks()).try_for_each(|it| {
            let parent = it.mount.join(&self.parent);
            it.hand_down(&parent)?;
            let dir = parent.join(name);
            group.add(&dir)?;
            it.apply(&dir, limits)
        });
        match made.and_then(|()| cores.map_or(Ok(()), |cores| self.pin(&mut group, name, cores))) {
            Ok(()) => Ok(group),
            Err(error) => group.destroy().and(Err(error)),
        }
    }

    /// The cores that tasks can be pinned to, as a list such as `0-3,7`.
    pub fn cores(&self) -> Option<String> {
        self.hierarchies.iter().find_map(Hierarchy::cores)
    }

    fn pin(&self, group: &mut Group, name: &str, cores: &str) -> Result<(), Error> {
        let cpuset = self.hierarchies.iter().find(|it| it.cores().is_some());
        let cpuset = cpuset.ok_or(Error::NoCpuset)?;
        if !cpuset.holds_tasks() {
            group.add(&cpuset.mount.join(&self.parent).join(name))?;
        }
        cpuset.pin(&self.parent, name, cores)
    }

    /// The cgroups that [`Self::create`] makes under this name, whether or not they exist.
    pub fn group(&self, name: &str) -> Group {
        let dir = |it: &Hierarchy| it.mount.join(&self.parent).join(name);
        // Only a pinned task has one in v1's cpuset hierarchy.
        let holders = self.hierarchies.iter().filter(|it| it.holds_tasks() || dir(it).exists());
        Group { dirs: holders.map(dir).collect() }
    }

    /// Removes the shared cgroups. The kernel keeps those that are still in use.
    pub fn remove_shared(&self) {
        for hierarchy in &self.hierarchies {
            for dir in self.parent.join(SHIMS).ancestors().filter(|dir| dir.file_name().is_some()) {
                let _ = fs::remove_dir(hierarchy.mount.join(dir));
            }
        }
    }
}

fn writable_hierarchies() -> Result<Vec<Hierarchy>, Error> {
    let mut hierarchies = hierarchy::mounted(&read(Path::new(MOUNT_TABLE))?);
    hierarchies.retain(Hierarchy::is_writable);
    Ok(hierarchies)
}

fn relative_parent(parent: &str) -> Option<PathBuf> {
    let path = Path::new(parent.trim_start_matches('/'));
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    (plain && path.file_name().is_some()).then(|| path.to_owned())
}

/// Moving a whole process waits for an RCU grace period. On v1 a thread that moves itself does
/// not, and our callers have only one.
fn join(dir: &Path) -> Result<(), Error> {
    if write_if_present(&dir.join("tasks"), "0")? {
        return Ok(());
    }
    write(&dir.join("cgroup.procs"), "0")
}

fn read(path: &Path) -> Result<String, Error> {
    let bytes = fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn write(path: &Path, value: &str) -> Result<(), Error> {
    let file = OpenOptions::new().write(true).open(path);
    file.and_then(|mut file| file.write_all(value.as_bytes())).map_err(|cause| Error::Write {
        path: path.to_owned(),
        value: value.to_owned(),
        cause,
    })
}

fn write_if_present(path: &Path, value: &str) -> Result<bool, Error> {
    match write(path, value) {
        Err(Error::Write { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(false),
        other => other.map(|()| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parent_stays_inside_the_hierarchy() {
        assert_eq!(relative_parent("/nomad"), Some("nomad".into()));
        assert_eq!(relative_parent("a.slice/b.slice"), Some("a.slice/b.slice".into()));
        for outside in ["", "/", "..", "a/../../b", "."] {
            assert_eq!(relative_parent(outside), None, "{outside}");
        }
    }
}
