//! What the members of a task's cgroups use.

use std::path::Path;
use std::time::Duration;

use super::{Group, MOUNT_TABLE, hierarchy, read};

/// A figure is `None` where the host has no cgroup that counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Since the task began.
    pub cpu_time: Option<Duration>,
    pub memory: Option<MemoryUsage>,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryUsage {
    /// What counts against the limit.
    pub total: u64,
    pub anonymous: u64,
    pub cache: u64,
}

impl Usage {
    /// Of the cgroups that hold `pid` and have `id` in their name, whoever made them.
    pub fn of_container(pid: i32, id: &str) -> Option<Self> {
        let list = read(format!("/proc/{pid}/cgroup").as_ref()).ok()?;
        let paths = list.lines().filter_map(|line| line.split_once(":/")).map(|(_, path)| path);
        // The process may be in a cgroup that the container made below its own.
        let path = paths.flat_map(|path| Path::new(path).ancestors()).find(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(id))
        })?;
        let hierarchies = hierarchy::mounted(&read(MOUNT_TABLE.as_ref()).ok()?);
        let group = Group { dirs: hierarchies.iter().map(|it| it.mount.join(path)).collect() };
        Some(group.usage()).filter(|usage| *usage != Self::default())
    }
}

impl Group {
    pub fn usage(&self) -> Usage {
        let memory = |total| MemoryUsage {
            total,
            anonymous: self.keyed("memory.stat", &["anon", "total_rss"]).unwrap_or(0),
            cache: self.keyed("memory.stat", &["file", "total_cache"]).unwrap_or(0),
        };
        let cpu_time = self.keyed("cpu.stat", &["usage_usec"]).map(Duration::from_micros);
        let total = self.number("memory.current").or_else(|| self.number("memory.usage_in_bytes"));
        Usage {
            cpu_time: cpu_time.or_else(|| self.number("cpuacct.usage").map(Duration::from_nanos)),
            memory: total.map(memory),
        }
    }

    fn texts(&self, file: &str) -> impl Iterator<Item = String> {
        self.dirs.iter().filter_map(move |dir| read(&dir.join(file)).ok())
    }

    fn number(&self, file: &str) -> Option<u64> {
        self.texts(file).find_map(|text| text.trim().parse().ok())
    }

    /// `keys` are the figure's names in v2 and in v1.
    fn keyed(&self, file: &str, keys: &[&str]) -> Option<u64> {
        self.texts(file).find_map(|text| {
            let mut pairs = text.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|(key, _)| keys.contains(key))?.1.parse().ok()
        })
    }
}
