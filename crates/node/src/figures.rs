//! The node's part of `/v1/metrics`.

use std::sync::Arc;

use api::view::{AllocStats, HostStats};
use futures_util::future::{OptionFuture, join_all};
use metrics::{Counter, Labels, Report, Timer};
use model::{ClientStatus, Grant, TaskPhase};

use crate::allocation::Allocation;
use crate::{Node, host_usage, http};

pub(crate) static NETWORK_SETUP: Timer = Timer::new();
pub(crate) static NETWORKS_MADE: Counter = Counter::new();
pub(crate) static NETWORKS_FAILED: Counter = Counter::new();
pub(crate) static REPAIRS: Counter = Counter::new();
pub(crate) static FAILED_REPAIRS: Counter = Counter::new();

impl Node {
    pub async fn measure(&self, report: &mut Report<'_>) {
        let all: Vec<_> = self.0.allocations.borrow().values().cloned().collect();
        let watched = all.iter().filter(|_| report.settings.task_usage);
        let (tasks, host) = tokio::join!(
            join_all(watched.map(|allocation| http::usage_of(&self.0, allocation))),
            OptionFuture::from(report.settings.host_usage.then(|| self.0.host_usage())),
        );
        let node = self.0.description.borrow().clone();
        let id = node.id.to_string();
        let labels = [
            ("datacenter", node.datacenter.as_str()),
            ("node_class", if node.class.is_empty() { "none" } else { &node.class }),
            ("node_id", &id),
            ("node_pool", &node.pool),
        ];
        report.gauge("nomad.client.uptime", &labels, host_usage::uptime() as f64);
        counts(&all, &labels, report);
        resources(&node, &all, &labels, report);
        network(&labels, report);
        if let Some(host) = host {
            machine(&host, &labels, report);
        }
        all.iter().zip(tasks).for_each(|(allocation, usage)| of_tasks(allocation, &usage, report));
    }
}

fn counts(all: &[Arc<Allocation>], labels: &Labels, report: &mut Report) {
    let (mut allocations, mut tasks) = ([0.0; 3], [0.0; 3]);
    for allocation in all {
        let status = &allocation.progress.borrow().status;
        allocations[match status.client {
            ClientStatus::Pending => 0,
            ClientStatus::Running => 1,
            _ => 2,
        }] += 1.0;
        for task in status.tasks.values() {
            tasks[match task.phase {
                TaskPhase::Pending => 0,
                TaskPhase::Running => 1,
                TaskPhase::Dead => 2,
            }] += 1.0;
        }
    }
    for (name, count) in ["pending", "running", "terminal"].into_iter().zip(allocations) {
        report.gauge(&format!("nomad.client.allocations.{name}"), labels, count);
    }
    for (name, count) in ["pending", "running", "dead"].into_iter().zip(tasks) {
        report.gauge(&format!("nomad.client.tasks.{name}"), labels, count);
    }
}

fn resources(node: &model::Node, all: &[Arc<Allocation>], labels: &Labels, report: &mut Report) {
    let taken = |part: fn(&Grant) -> u64| {
        let live = all.iter().filter(|it| !it.is_over());
        live.map(|it| part(&it.wanted.borrow().assigned.grant)).sum::<u64>()
    };
    let (total, kept) = (&node.total, &node.reserved);
    for (name, taken, total, kept) in [
        ("cpu", taken(|it| it.cpu_mhz), total.cpu_mhz, kept.cpu_mhz),
        ("memory", taken(|it| it.memory_mb), total.memory_mb, kept.memory_mb),
        ("disk", taken(|it| it.disk_mb), total.disk_mb, kept.disk_mb),
    ] {
        let free = total.saturating_sub(kept).saturating_sub(taken);
        report.gauge(&format!("nomad.client.allocated.{name}"), labels, taken as f64);
        report.gauge(&format!("nomad.client.unallocated.{name}"), labels, free as f64);
    }
}

fn network(labels: &Labels, report: &mut Report) {
    report.counter("bowline.client.network.repairs", labels, REPAIRS.total());
    report.counter("bowline.client.network.failed_repairs", labels, FAILED_REPAIRS.total());
    if report.settings.allocation_hooks {
        let labels = [labels, &[("hook_name", "network")]].concat();
        report.timer("nomad.client.alloc_hook.prerun.elapsed", &labels, &NETWORK_SETUP);
        report.counter("nomad.client.alloc_hook.prerun.success", &labels, NETWORKS_MADE.total());
        report.counter("nomad.client.alloc_hook.prerun.failed", &labels, NETWORKS_FAILED.total());
    }
}

fn machine(host: &HostStats, labels: &Labels, report: &mut Report) {
    let mut add = |part: &str, more: &Labels, figures: &[(&str, f64)]| {
        for (name, value) in figures {
            let name = format!("nomad.client.host.{part}.{name}");
            report.gauge(&name, &[labels, more].concat(), *value);
        }
    };
    let it = &host.memory;
    let memory =
        [("total", it.total), ("available", it.available), ("used", it.used), ("free", it.free)];
    add("memory", &[], &memory.map(|(name, bytes)| (name, bytes as f64)));
    for it in &host.cpu {
        let figures = [
            ("user", it.user),
            ("system", it.system),
            ("idle", it.idle),
            ("total", it.total_percent),
            ("total_percent", it.total_percent),
            ("total_ticks", it.total_ticks),
        ];
        add("cpu", &[("cpu", &it.cpu)], &figures);
    }
    for it in &host.disk_stats {
        let figures = [
            ("size", it.size as f64),
            ("used", it.used as f64),
            ("available", it.available as f64),
            ("used_percent", it.used_percent),
            ("inodes_percent", it.inodes_used_percent),
        ];
        add("disk", &[("disk", &it.device)], &figures);
    }
}

fn of_tasks(allocation: &Allocation, usage: &AllocStats, report: &mut Report) {
    let (wanted, progress) = (allocation.wanted.borrow().clone(), allocation.progress.borrow());
    let (id, shape) = (wanted.assigned.id.to_string(), &wanted.spec.replace);
    for (name, task) in &shape.tasks {
        let labels = [
            ("alloc_id", id.as_str()),
            ("job", shape.job_id.as_str()),
            ("namespace", shape.job_id.namespace.as_str()),
            ("task", name.as_str()),
            ("task_group", shape.group.as_str()),
        ];
        let Some(state) = progress.status.tasks.get(name) else { continue };
        report.counter("nomad.client.allocs.restart", &labels, state.restarts.into());
        report.counter("nomad.client.allocs.failed", &labels, state.failed.into());
        let Some(used) = usage.tasks.get(name.as_str()) else { continue };
        let (cpu, memory) = (&used.resource_usage.cpu_stats, &used.resource_usage.memory_stats);
        let pinned = wanted.assigned.grant.cores.get(name).map(|cores| cores.cpu_mhz);
        for (figure, value) in [
            ("cpu.allocated", pinned.unwrap_or(task.resources.cpu_mhz.into()) as f64),
            ("cpu.total_percent", cpu.percent),
            ("cpu.total_ticks", cpu.total_ticks),
            ("memory.allocated", (u64::from(task.resources.memory_mb) << 20) as f64),
            ("memory.rss", memory.rss as f64),
            ("memory.cache", memory.cache as f64),
            ("memory.usage", memory.usage as f64),
        ] {
            report.gauge(&format!("nomad.client.allocs.{figure}"), &labels, value);
        }
    }
}
