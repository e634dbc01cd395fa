//! How busy the machine is. Nothing is measured until somebody asks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use api::view::{HostCpuStats, HostDiskStats, HostMemoryStats, HostStats, unix_nanos};
use model::Timestamp;

use crate::{Shared, blocking};

/// The kernel counts in hundredths of a second, so this gives steps of 5%.
const WINDOW: Duration = Duration::from_millis(200);

impl Shared {
    pub(crate) async fn host_usage(&self) -> HostStats {
        let before = read("/proc/stat");
        tokio::time::sleep(WINDOW).await;
        let core_mhz = self.description.borrow().cores.mhz_each as f64;
        let cpu = processors(&before, &read("/proc/stat"), core_mhz);
        let alloc_dir = self.settings.alloc_dir.clone();
        let (disk_stats, alloc_dir_stats) = blocking(move || disks(&alloc_dir)).await;
        HostStats {
            cpu_ticks_consumed: cpu.iter().map(|core| core.total_ticks).sum(),
            cpu,
            memory: memory(&read("/proc/meminfo")),
            disk_stats,
            alloc_dir_stats,
            uptime: uptime(),
            timestamp: unix_nanos(Timestamp::now()),
        }
    }
}

fn read(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(crate) fn uptime() -> u64 {
    read("/proc/uptime").split('.').next().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Each line's first word, and the numbers that follow it.
fn rows(text: &str) -> impl Iterator<Item = (&str, Vec<u64>)> {
    text.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        Some((words.next()?, words.map_while(|word| word.parse().ok()).collect()))
    })
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn processors(before: &str, after: &str, core_mhz: f64) -> Vec<HostCpuStats> {
    let before: BTreeMap<_, _> = rows(before).collect();
    let cores = rows(after).filter(|(name, _)| name.starts_with("cpu") && *name != "cpu");
    let compare = |(name, now): (&str, Vec<u64>)| {
        let spent = now.iter().zip(before.get(name)?).map(|(now, then)| now.saturating_sub(*then));
        // The columns after these count guests' time a second time.
        let spent: [u64; 8] = spent.take(8).collect::<Vec<_>>().try_into().ok()?;
        let ([user, nice, system, idle, waiting, ..], all) = (spent, spent.iter().sum());
        let busy = percent(all - idle - waiting, all);
        Some(HostCpuStats {
            cpu: name.to_owned(),
            user: percent(user + nice, all),
            system: percent(system, all),
            idle: 100.0 - busy,
            total_percent: busy,
            total_ticks: busy * core_mhz / 100.0,
        })
    };
    cores.filter_map(compare).collect()
}

fn memory(meminfo: &str) -> HostMemoryStats {
    let all: BTreeMap<_, _> = rows(meminfo).collect();
    let bytes = |name| all.get(name).and_then(|row| row.first()).map_or(0, |kib| kib << 10);
    let (total, available) = (bytes("MemTotal:"), bytes("MemAvailable:"));
    let used = total.saturating_sub(available);
    HostMemoryStats { total, available, used, free: bytes("MemFree:") }
}

/// Each device with its mount point, in the order of mounting.
fn mounts(table: &str) -> impl Iterator<Item = (&str, String)> {
    table.lines().filter_map(|line| {
        let mut words = line.split(' ');
        Some((words.next()?, words.next()?.replace(r"\040", " ")))
    })
}

/// The device and the mount point that hold `dir`.
pub(crate) fn volume_of(dir: &Path) -> (String, String) {
    let (table, dir) = (read("/proc/self/mounts"), dir.canonicalize().unwrap_or_default());
    let above = || mounts(&table).filter(|(_, point)| dir.starts_with(point));
    let nearest = above().max_by_key(|(_, point)| point.len());
    // The agent mounts its folder on itself, which makes no other disk of it.
    let is_its_disk = |device: &str| {
        device.starts_with("/dev/") && nearest.as_ref().is_some_and(|(it, _)| *it == device)
    };
    let volume = above().find(|(device, _)| is_its_disk(device)).or(nearest);
    volume.map(|(device, point)| (device.to_owned(), point)).unwrap_or_default()
}

/// The local disks, each once; and that of `alloc_dir`, which is among them whatever it is. A
/// network's file system could keep the answer waiting for ever.
fn disks(alloc_dir: &Path) -> (Vec<HostDiskStats>, HostDiskStats) {
    let (table, (device, point)) = (read("/proc/self/mounts"), volume_of(alloc_dir));
    let mut seen = BTreeSet::from([device.as_str()]);
    let others = mounts(&table).filter(|(it, _)| it.starts_with("/dev/") && seen.insert(it));
    let own = disk(&device, point);
    let others = others.filter_map(|(device, point)| disk(device, point));
    (own.clone().into_iter().chain(others).collect(), own.unwrap_or_default())
}

fn disk(device: &str, mountpoint: String) -> Option<HostDiskStats> {
    let found = rustix::fs::statvfs(&mountpoint).ok()?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
    let used = found.f_blocks.saturating_sub(found.f_bfree);
    Some(HostDiskStats {
        device: device.to_owned(),
        mountpoint,
        size: bytes(found.f_blocks),
        used: bytes(used),
        available: bytes(found.f_bavail),
        used_percent: percent(used, used.saturating_add(found.f_bavail)),
        inodes_used_percent: percent(found.f_files.saturating_sub(found.f_ffree), found.f_files),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_is_busy_for_the_share_that_it_neither_idled_nor_waited() {
        let before = "cpu 9 9 9 9 9 9 9 9\ncpu0 100 0 50 900 7 0 0 0 5 0\ncpu1 1 1 1 1 1 1 1 1";
        let after = "cpu 9 9 9 9 9 9 9 9\ncpu0 108 2 54 904 8 1 0 0 9 0\ncpu1 1 1 1 1 1 1 1 1\n\
                     cpu2 5 5 5 5 5 5 5 5\nctxt 7";
        let figures = |it: &HostCpuStats| [it.user, it.system, it.idle, it.total_ticks];
        let found: Vec<_> = processors(before, after, 2000.0).iter().map(figures).collect();
        assert_eq!(found, [[50.0, 20.0, 25.0, 1500.0], [0.0, 0.0, 100.0, 0.0]]);
    }
}
