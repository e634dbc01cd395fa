//! Nomad before 1.9.4 uses the same bridge, and keeps its leases in another folder.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

const LEASES: &str = "/var/lib/cni/networks/nomad";

/// That folder is on disk, so what was written there before this boot is dead.
pub(super) fn leases() -> BTreeSet<IpAddr> {
    let Ok(entries) = fs::read_dir(LEASES) else { return BTreeSet::new() };
    let boot = boot_time();
    let is_live = |entry: &DirEntry| entry.metadata().and_then(|it| it.modified()).ok() >= boot;
    let live = entries.flatten().filter(is_live);
    live.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn boot_time() -> Option<SystemTime> {
    let statistics = fs::read_to_string("/proc/stat").ok()?;
    let seconds = statistics.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}
