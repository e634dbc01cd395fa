//! How busy a node's machine is.

use api::view::{HostCpuStats, HostDiskStats, HostStats};

use super::units::bytes;
use super::{pairs, row, section};

pub(crate) fn usage(host: &HostStats) -> String {
    let percent = |figure: f64| format!("{figure:.2}%");
    let core = |it: &HostCpuStats| {
        pairs([
            row!["CPU", it.cpu],
            row!["User", percent(it.user)],
            row!["System", percent(it.system)],
            row!["Idle", percent(it.idle)],
        ])
    };
    let disk = |it: &HostDiskStats| {
        pairs([
            row!["Device", it.device],
            row!["MountPoint", it.mountpoint],
            row!["Size", bytes(it.size)],
            row!["Used", bytes(it.used)],
            row!["Available", bytes(it.available)],
            row!["Used Percent", percent(it.used_percent)],
            row!["Inodes Percent", percent(it.inodes_used_percent)],
        ])
    };
    let memory = pairs([
        row!["Total", bytes(host.memory.total)],
        row!["Available", bytes(host.memory.available)],
        row!["Used", bytes(host.memory.used)],
        row!["Free", bytes(host.memory.free)],
    ]);
    section("CPU Stats", &Vec::from_iter(host.cpu.iter().map(core)).join("\n\n"))
        + &section("Memory Stats", &memory)
        + &section("Disk Stats", &Vec::from_iter(host.disk_stats.iter().map(disk)).join("\n\n"))
}
