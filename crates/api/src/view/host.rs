//! How busy a node's machine is.

use super::UnixNanos;

super::views! {
    /// `GET /v1/client/stats`.
    struct HostStats {
        cpu as "CPU": Vec<HostCpuStats>,
        /// In MHz.
        cpu_ticks_consumed as "CPUTicksConsumed": f64,
        memory: HostMemoryStats,
        disk_stats: Vec<HostDiskStats>,
        alloc_dir_stats: HostDiskStats,
        /// In seconds.
        uptime: u64,
        timestamp: UnixNanos,
    }

    /// In percent of one core.
    struct HostCpuStats {
        cpu as "CPU": String,
        user: f64,
        system: f64,
        idle: f64,
        total_percent: f64,
        /// In MHz.
        total_ticks: f64,
    }

    /// In bytes.
    struct HostMemoryStats {
        total: u64,
        available: u64,
        used: u64,
        free: u64,
    }

    /// In bytes.
    struct HostDiskStats {
        device: String,
        mountpoint: String,
        size: u64,
        used: u64,
        available: u64,
        used_percent: f64,
        inodes_used_percent: f64,
    }
}
