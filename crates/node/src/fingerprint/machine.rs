//! What the machine is made of. None of it changes while the agent runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use model::{Capacity, CoreSet, NodeCores, Signal};

/// For processors that do not say how fast they are, as many Arm ones do not.
const ASSUMED_MHZ: u64 = 1000;

pub(super) struct Machine {
    pub attributes: BTreeMap<String, String>,
    pub total: Capacity,
    pub reserved: Capacity,
    pub cores: NodeCores,
}

/// `pinnable` are the cores that tasks can be pinned to.
pub(super) fn survey(
    client: &config::Client,
    alloc_dir: &Path,
    pinnable: &CoreSet,
) -> io::Result<Machine> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let (cpuinfo, meminfo, release) =
        (read("/proc/cpuinfo"), read("/proc/meminfo"), read("/etc/os-release"));
    let number = |text: &str| text.split([' ', '.', '\n']).next()?.parse::<u64>().ok();
    let cores = std::thread::available_parallelism()?.get() as u64;
    let mhz = number(&read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"))
        .map(|khz| khz / 1000)
        .or_else(|| number(field(&cpuinfo, "cpu MHz", ':')?))
        .unwrap_or(ASSUMED_MHZ);
    let memory_kb = field(&meminfo, "MemTotal", ':').and_then(number).unwrap_or(0);
    let disk = rustix::fs::statvfs(alloc_dir)?;
    let total = Capacity {
        cpu_mhz: client.cpu_total_compute.unwrap_or(cores * mhz),
        memory_mb: client.memory_total_mb.unwrap_or(memory_kb >> 10),
        disk_mb: client.disk_total_mb.unwrap_or(disk.f_blocks.saturating_mul(disk.f_frsize) >> 20),
    };
    let mhz_each = total.cpu_mhz / cores.max(pinnable.0.len() as u64);
    let mut reserved = client.reserved;
    let kept_back = mhz_each.saturating_mul(client.reserved_cores.0.len() as u64);
    reserved.cpu_mhz = reserved.cpu_mhz.saturating_add(kept_back);
    let reservable = reservable(client, pinnable);

    let kernel = rustix::system::uname();
    let text = |name: &std::ffi::CStr| name.to_string_lossy().into_owned();
    let found = |text: &str, key, separator| field(text, key, separator).unwrap_or("").to_owned();
    let attributes = [
        ("kernel.name", "linux".to_owned()),
        ("kernel.version", text(kernel.release())),
        ("kernel.arch", text(kernel.machine())),
        ("unique.hostname", crate::hostname()),
        ("os.name", found(&release, "ID", '=')),
        ("os.version", found(&release, "VERSION_ID", '=')),
        ("os.signals", Signal::names().collect::<Vec<_>>().join(",")),
        ("cpu.arch", go_architecture().to_owned()),
        ("cpu.modelname", found(&cpuinfo, "model name", ':')),
        ("cpu.frequency", mhz.to_string()),
        ("cpu.numcores", cores.to_string()),
        ("cpu.reservablecores", reservable.0.len().to_string()),
        ("cpu.totalcompute", total.cpu_mhz.to_string()),
        ("cpu.usablecompute", total.cpu_mhz.saturating_sub(reserved.cpu_mhz).to_string()),
        ("memory.totalbytes", total.memory_mb.saturating_mul(1 << 20).to_string()),
        ("unique.storage.volume", crate::host_usage::volume_of(alloc_dir).0),
        ("unique.storage.bytestotal", total.disk_mb.saturating_mul(1 << 20).to_string()),
    ];
    let known = attributes.into_iter().filter(|(_, value)| !value.is_empty());
    let attributes = known.map(|(key, value)| (key.to_owned(), value)).collect();
    Ok(Machine { attributes, total, reserved, cores: NodeCores { reservable, mhz_each } })
}

fn reservable(client: &config::Client, pinnable: &CoreSet) -> CoreSet {
    let offered = client.reservable_cores.as_ref().unwrap_or(pinnable);
    for (key, named) in [("reservable_cores", offered), ("reserved.cores", &client.reserved_cores)]
    {
        let absent = CoreSet(&named.0 - &pinnable.0);
        if !absent.0.is_empty() {
            tracing::warn!(
                "client.{key} names {absent}, but the cpuset cgroup has only \"{pinnable}\""
            );
        }
    }
    CoreSet(&(&offered.0 & &pinnable.0) - &client.reserved_cores.0)
}

/// The value of the first `key: value` or `KEY="value"` line.
fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches('"'))
}

/// Jobs constrain on Go's names.
fn go_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}
