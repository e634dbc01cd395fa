//! What the machine and an allocation use. Nothing is measured until somebody asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use api::view::{
    AllocStats, CpuStats, HostStats, MemoryStats, ResourceUsage, TaskStats, unix_nanos,
};
use axum::Json;
use axum::extract::{Path, State};
use drivers::{MemoryUsage, Run};
use futures_util::future::join_all;
use model::{TaskName, Timestamp};

use super::{Failure, find};
use crate::Shared;
use crate::allocation::Allocation;

/// How long a task is watched to learn its share of a core.
const WINDOW: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Reading {
    cores: Option<f64>,
    memory: Option<MemoryUsage>,
}

pub(super) async fn host(State(node): State<Arc<Shared>>) -> Json<HostStats> {
    Json(node.host_usage().await)
}

pub(super) async fn read(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
) -> Result<Json<AllocStats>, Failure> {
    Ok(Json(usage_of(&node, &*find(&node, &id).await?).await))
}

pub(crate) async fn usage_of(node: &Shared, allocation: &Allocation) -> AllocStats {
    let mut measuring = Vec::new();
    for name in allocation.running_tasks() {
        let run = allocation.present_run(&name).await;
        measuring.extend(run.ok().map(|run| measure(name, run)));
    }
    let readings = join_all(measuring).await;
    let core_mhz = node.description.borrow().cores.mhz_each as f64;
    let timestamp = unix_nanos(Timestamp::now());
    let tasks = readings.iter().map(|(name, reading)| {
        (name.to_string(), TaskStats { resource_usage: view(&[*reading], core_mhz), timestamp })
    });
    let all: Vec<_> = readings.iter().map(|(_, reading)| *reading).collect();
    AllocStats { resource_usage: view(&all, core_mhz), tasks: tasks.collect(), timestamp }
}

async fn measure(name: TaskName, run: Run) -> (TaskName, Reading) {
    let before = run.usage().await;
    let start = Instant::now();
    tokio::time::sleep(WINDOW).await;
    let after = run.usage().await;
    let spent = after.cpu_time.zip(before.cpu_time).map(|(to, from)| to.saturating_sub(from));
    let cores = spent.map(|spent| spent.div_duration_f64(start.elapsed()));
    (name, Reading { cores, memory: after.memory })
}

fn view(readings: &[Reading], core_mhz: f64) -> ResourceUsage {
    let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    let cores = readings.iter().filter_map(|it| it.cores).reduce(|sum, more| sum + more);
    let cpu = cores.map(|cores| CpuStats {
        percent: cores * 100.0,
        total_ticks: cores * core_mhz,
        measured: names(&["Percent"]),
    });
    let each = || readings.iter().filter_map(|reading| reading.memory);
    let memory = each().next().map(|_| MemoryStats {
        rss: each().map(|memory| memory.anonymous).sum(),
        cache: each().map(|memory| memory.cache).sum(),
        usage: each().map(|memory| memory.total).sum(),
        measured: names(&["RSS", "Cache", "Usage"]),
    });
    ResourceUsage { cpu_stats: cpu.unwrap_or_default(), memory_stats: memory.unwrap_or_default() }
}
