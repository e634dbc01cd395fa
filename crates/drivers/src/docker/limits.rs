//! What a container may use.

use std::thread::available_parallelism;

use model::DockerPolicy;
use model::driver_docker::DockerConfig;
use serde_json::{Value, json};

use super::Error;
use crate::Launch;

const MIB: u64 = 1024 * 1024;
/// In microseconds, as are the kernel's bounds on a quota.
const USUAL_PERIOD: u64 = 100_000;
const LEAST_QUOTA: u64 = 1000;

/// A part of `HostConfig`.
pub(super) fn describe(
    launch: &Launch,
    config: &DockerConfig<String>,
    policy: &DockerPolicy,
) -> Result<Value, Error> {
    let given = |number: u64| Some(number).filter(|number| *number > 0);
    let resources = launch.resources;
    let (memory, cpu) = (u64::from(resources.memory_mb), u64::from(resources.cpu_mhz));
    let hard = resources.hard_memory_mb().map(|mb| config.memory_hard_limit.max(mb.into()));
    let hard = hard.or(given(config.memory_hard_limit));
    let period =
        config.cpu_hard_limit.then(|| given(config.cpu_cfs_period).unwrap_or(USUAL_PERIOD));
    let cores = available_parallelism().map_or(1, |cores| cores.get() as u64);
    let quota = |period| LEAST_QUOTA.max(period * cpu * cores / launch.node_cpu_mhz.max(1));
    if let Some(most) = policy.pids_limit.filter(|most| config.pids_limit > *most) {
        let what = format!("pids_limit is above {most}");
        return Err(Error::NotAllowed { what, cure: "raise pids_limit" });
    }
    let ulimits = config.ulimit.iter().map(|(name, value)| ulimit(name, value));
    Ok(json!({
        "Memory": hard.map(|mb| mb * MIB),
        // This counts memory too, so there is no swap.
        "MemorySwap": hard.map(|mb| mb * MIB),
        "MemoryReservation": hard.is_none_or(|hard| hard > memory).then_some(memory * MIB),
        "CpuShares": cpu.clamp(2, 1 << 18),
        "CpuPeriod": period,
        "CpuQuota": period.map(quota),
        "CpusetCpus": config.cpuset_cpus.clone().or(launch.cores.as_ref().map(ToString::to_string)),
        "ShmSize": given(config.shm_size),
        "PidsLimit": given(config.pids_limit).or(policy.pids_limit),
        "OomScoreAdj": config.oom_score_adj.max(policy.oom_score_adj),
        "Ulimits": ulimits.collect::<Result<Vec<_>, _>>()?,
    }))
}

fn ulimit(name: &str, value: &str) -> Result<Value, Error> {
    let (soft, hard) = value.split_once(':').unwrap_or((value, value));
    match (soft.parse::<i64>(), hard.parse::<i64>()) {
        (Ok(soft), Ok(hard)) => Ok(json!({"Name": name, "Soft": soft, "Hard": hard})),
        _ => Err(Error::Refused(format!("ulimit {name} is {value:?}; write NUMBER or SOFT:HARD"))),
    }
}
