//! One mounted cgroup hierarchy, and what its version asks of us.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::{Error, read, write, write_if_present};

const ROOT: &str = "/sys/fs/cgroup";
const LIMITING: [&str; 2] = ["memory", "cpu"];

/// The version that holds the controllers, so a hybrid host is `V1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// `None` sets no limit.
    pub memory_bytes: Option<u64>,
    /// What it keeps when the machine runs short.
    pub soft_memory_bytes: Option<u64>,
    pub cpu_mhz: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hierarchy {
    pub(super) mount: PathBuf,
    unified: bool,
    controllers: Vec<String>,
}

/// The hierarchies in the text of `/proc/self/mountinfo`, each once.
pub(super) fn mounted(mount_table: &str) -> Vec<Hierarchy> {
    let mut found: Vec<(&str, Hierarchy)> = Vec::new();
    for (device, hierarchy) in mount_table.lines().filter_map(parse_mount) {
        // A later mount hides an earlier one.
        found.retain(|(other, it)| *other != device && it.mount != hierarchy.mount);
        found.push((device, hierarchy));
    }
    found.into_iter().map(|(_, hierarchy)| hierarchy).collect()
}

fn parse_mount(line: &str) -> Option<(&str, Hierarchy)> {
    let (mount, filesystem) = line.split_once(" - ")?;
    let mut fields = mount.split(' ');
    let (device, mount) = (fields.nth(2)?, Path::new(fields.nth(1)?));
    let mut fields = filesystem.split(' ');
    let (unified, controllers) = match fields.next()? {
        "cgroup2" => (true, Vec::new()),
        "cgroup" => (false, fields.nth(1)?.split(',').map(str::to_owned).collect()),
        _ => return None,
    };
    let usual = mount == Path::new(ROOT) || mount.parent() == Some(Path::new(ROOT));
    usual.then(|| (device, Hierarchy { mount: mount.to_owned(), unified, controllers }))
}

pub(super) fn version(hierarchies: &[Hierarchy]) -> Option<Version> {
    let memory = hierarchies.iter().find(|it| it.has("memory"));
    let deciding = memory.or_else(|| hierarchies.iter().min_by_key(|it| it.unified))?;
    Some(if deciding.unified { Version::V2 } else { Version::V1 })
}

pub(super) fn missing_controller(hierarchies: &[Hierarchy]) -> Option<&'static str> {
    LIMITING.into_iter().find(|name| !hierarchies.iter().any(|it| it.has(name)))
}

impl Hierarchy {
    fn has(&self, controller: &str) -> bool {
        self.controllers.iter().any(|it| it == controller)
    }

    pub(super) fn is_writable(&self) -> bool {
        access(&self.mount, Access::WRITE_OK).is_ok() && self.mount.join("cgroup.procs").exists()
    }

    /// On v2, finds the limiting controllers that the root hands down, having asked it to.
    pub(super) fn claim_controllers(&mut self) {
        self.find_controllers();
        if self.hand_down(&self.mount).is_err() {
            self.controllers.clear();
        }
    }

    /// On v2, finds the limiting controllers that the root can hand down.
    pub(super) fn find_controllers(&mut self) {
        if !self.unified {
            return;
        }
        let read = |file| read(&self.mount.join(file)).unwrap_or_default();
        // A container's root cgroup, which has a type, refuses while it holds processes.
        let is_stuck = !read("cgroup.type").is_empty() && !read("cgroup.procs").is_empty();
        let offered = read(if is_stuck { "cgroup.subtree_control" } else { "cgroup.controllers" });
        let wanted = offered.split_whitespace().filter(|name| LIMITING.contains(name));
        self.controllers = wanted.map(str::to_owned).collect();
    }

    /// Whether each task has a cgroup of its own here: for a limit, or to be killed by.
    pub(super) fn holds_tasks(&self) -> bool {
        self.unified || self.has("pids") || LIMITING.iter().any(|name| self.has(name))
    }

    /// On v2, lets the children of `dir` use our controllers.
    pub(super) fn hand_down(&self, dir: &Path) -> Result<(), Error> {
        if !self.unified || self.controllers.is_empty() {
            return Ok(());
        }
        let request: Vec<_> = self.controllers.iter().map(|name| format!("+{name}")).collect();
        write(&dir.join("cgroup.subtree_control"), &request.join(" "))
    }

    /// Makes each missing cgroup of `path`, fit to be joined. Others may be doing the same.
    pub(super) fn make_path(&self, path: &Path) -> Result<(), Error> {
        let mut parent = self.mount.clone();
        for name in path {
            self.hand_down(&parent)?;
            let dir = parent.join(name);
            match fs::create_dir(&dir) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                    return Err(Error::Create { path: dir, cause });
                }
                _ if self.has("cpuset") => inherit_cpuset(&parent, &dir)?,
                _ => {}
            }
            parent = dir;
        }
        Ok(())
    }

    /// The cores that can be pinned here, as a list such as `0-3,7`.
    pub(super) fn cores(&self) -> Option<String> {
        let file = if self.unified { "cpuset.cpus.effective" } else { "cpuset.effective_cpus" };
        read(&self.mount.join(file)).ok()
    }

    /// Keeps the members of the cgroup `name`, below `parent`, to `cores`.
    pub(super) fn pin(&self, parent: &Path, name: &str, cores: &str) -> Result<(), Error> {
        let dir = self.mount.join(parent).join(name);
        if self.unified {
            // Only now, so that a node which pins nothing does not pay for the controller.
            for above in parent.ancestors().collect::<Vec<_>>().into_iter().rev() {
                write(&self.mount.join(above).join("cgroup.subtree_control"), "+cpuset")?;
            }
        } else {
            inherit_cpuset(&self.mount.join(parent), &dir)?;
        }
        write(&dir.join("cpuset.cpus"), cores)
    }

    pub(super) fn apply(&self, dir: &Path, limits: Limits) -> Result<(), Error> {
        for (file, value) in self.settings(limits) {
            let (path, value) = (dir.join(file), value.to_string());
            // A kernel that does not account for swap lacks those files.
            if matches!(file, "memory.swap.max" | "memory.memsw.limit_in_bytes") {
                write_if_present(&path, &value)?;
            } else {
                write(&path, &value)?;
            }
        }
        Ok(())
    }

    fn settings(&self, limits: Limits) -> Vec<(&'static str, u64)> {
        let Limits { memory_bytes, soft_memory_bytes, cpu_mhz } = limits;
        let all = if self.unified {
            vec![
                ("memory.max", memory_bytes),
                ("memory.low", soft_memory_bytes),
                ("memory.swap.max", Some(0)),
                ("cpu.weight", Some(cpu_mhz.div_ceil(10).clamp(1, 10_000))),
            ]
        } else {
            vec![
                ("memory.limit_in_bytes", memory_bytes),
                ("memory.memsw.limit_in_bytes", memory_bytes),
                ("memory.soft_limit_in_bytes", soft_memory_bytes),
                ("memory.swappiness", Some(0)),
                ("cpu.shares", Some(cpu_mhz.clamp(2, 262_144))),
            ]
        };
        let is_here = |file: &str| file.split_once('.').is_some_and(|(name, _)| self.has(name));
        let here = all.into_iter().filter(|(file, _)| is_here(file));
        here.filter_map(|(file, value)| Some((file, value?))).collect()
    }
}

/// A new v1 cpuset has no processors and no memory nodes, and nothing can join it.
fn inherit_cpuset(parent: &Path, dir: &Path) -> Result<(), Error> {
    for file in ["cpuset.cpus", "cpuset.mems"] {
        if read(&dir.join(file))?.trim().is_empty() {
            write(&dir.join(file), &read(&parent.join(file))?)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits =
        Limits { memory_bytes: Some(1 << 20), soft_memory_bytes: None, cpu_mhz: 500 };
    const LEGACY: &str = "\
20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
21 20 0:30 / /sys/fs/cgroup ro shared:2 - tmpfs tmpfs ro,mode=755
22 21 0:31 / /sys/fs/cgroup/systemd rw shared:3 - cgroup cgroup rw,xattr,name=systemd
23 21 0:32 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
24 21 0:33 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
25 21 0:34 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
26 20 0:34 /box /srv/box/sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
";
    const UNIFIED: &str = "30 20 0:40 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate";

    fn task_mounts(hierarchies: &[Hierarchy]) -> Vec<&str> {
        let holding = hierarchies.iter().filter(|it| it.holds_tasks());
        holding.map(|it| it.mount.to_str().unwrap()).collect()
    }

    /// The v2 hierarchy of `UNIFIED`, moved to a folder that stands in for its root.
    fn unified_offering(root: &Path, controllers: &str) -> Vec<Hierarchy> {
        fs::write(root.join("cgroup.controllers"), controllers).unwrap();
        let mut found = mounted(UNIFIED);
        found[0].mount = root.to_owned();
        found[0].claim_controllers();
        found
    }

    #[test]
    fn on_v1_each_limit_goes_to_its_own_hierarchy() {
        let found = mounted(LEGACY);
        assert_eq!((found.len(), version(&found)), (4, Some(Version::V1)));
        assert_eq!(task_mounts(&found), ["/sys/fs/cgroup/cpu,cpuacct", "/sys/fs/cgroup/memory"]);
        assert_eq!(found[1].settings(LIMITS), [("cpu.shares", 500)]);
        assert_eq!(found[2].settings(LIMITS), []);
        assert_eq!(found[3].settings(LIMITS)[1], ("memory.memsw.limit_in_bytes", 1 << 20));
        let soft = Limits { memory_bytes: None, soft_memory_bytes: Some(9), ..LIMITS };
        assert_eq!(found[3].settings(soft)[0], ("memory.soft_limit_in_bytes", 9));
    }

    #[test]
    fn a_hybrid_host_limits_on_v1_and_tracks_on_v2_as_well() {
        let unified = "27 21 0:35 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw";
        let found = mounted(&format!("{LEGACY}{unified}"));
        assert_eq!((version(&found), missing_controller(&found)), (Some(Version::V1), None));
        assert_eq!(task_mounts(&found).last(), Some(&"/sys/fs/cgroup/unified"));
        assert_eq!(found[4].settings(LIMITS), []);
    }

    #[test]
    fn on_v2_the_root_hands_down_the_controllers_that_carry_the_limits() {
        let root = tempfile::tempdir().unwrap();
        let control = root.path().join("cgroup.subtree_control");
        fs::write(&control, "").unwrap();
        let found = unified_offering(root.path(), "cpuset cpu io memory pids\n");
        assert_eq!(fs::read_to_string(control).unwrap(), "+cpu +memory");
        assert_eq!((version(&found), missing_controller(&found)), (Some(Version::V2), None));
        let expected = [("memory.max", 1 << 20), ("memory.swap.max", 0), ("cpu.weight", 50)];
        assert_eq!(found[0].settings(LIMITS), expected);
    }

    #[test]
    fn on_v2_a_soft_limit_is_protected_memory_and_a_pin_claims_the_cpuset_controller() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("p/task")).unwrap();
        let files = ["cgroup.subtree_control", "p/cgroup.subtree_control", "p/task/cpuset.cpus"];
        let files = files.map(|file| root.path().join(file));
        let clear = || files.iter().for_each(|file| fs::write(file, "").unwrap());
        clear();
        let found = unified_offering(root.path(), "cpuset cpu memory\n");
        let soft = Limits { memory_bytes: None, soft_memory_bytes: Some(9), ..LIMITS };
        assert_eq!(found[0].settings(soft)[..2], [("memory.low", 9), ("memory.swap.max", 0)]);
        clear();
        found[0].pin(Path::new("p"), "task", "2-3").unwrap();
        let written = files.map(|file| fs::read_to_string(file).unwrap());
        assert_eq!(written, ["+cpuset", "+cpuset", "2-3"]);
    }

    #[test]
    fn a_v2_root_that_hands_nothing_down_tracks_without_limits() {
        let root = tempfile::tempdir().unwrap();
        let found = unified_offering(root.path(), "cpu memory\n");
        assert_eq!(missing_controller(&found), Some("memory"));
        assert!(found[0].holds_tasks() && found[0].settings(LIMITS).is_empty());
    }

    #[test]
    fn a_hierarchy_mounted_twice_counts_once_and_none_means_no_version() {
        assert_eq!(mounted(&format!("{LEGACY}{LEGACY}")).len(), 4);
        assert_eq!(version(&mounted("20 1 8:1 / / rw - ext4 /dev/sda1 rw\nrubbish")), None);
    }
}
