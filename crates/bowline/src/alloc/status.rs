//! `bowline alloc status`.

use anyhow::{Result, bail};
use api::view::{AllocStats, Allocation, AllocationStub, Listener, ResourceUsage, TaskState};
use serde_json::Value;

use super::{listeners, usage};
use crate::client::{Client, Route};
use crate::flags::Listing;
use crate::show::{self, Style, pairs, row, section, table, units};
use crate::terminal::{bold, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one; with -json, leave it out to list them all
    allocation: Option<String>,
    /// Show one line for each task
    #[arg(long)]
    short: bool,
    /// Show more of what each task uses
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Short,
    Usual,
    Stats,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.listing.connection.client()?;
    let found = args.allocation.as_ref().map(|prefix| client.one::<AllocationStub>(prefix));
    let route = match (found.transpose()?, args.listing.json) {
        (Some(alloc), false) => {
            let detail = match (args.short, args.stats) {
                (true, _) => Detail::Short,
                (false, false) => Detail::Usual,
                (false, true) => Detail::Stats,
            };
            return Ok(say(describe(&client, &alloc.id, detail, args.listing.style)?)?);
        }
        (Some(alloc), true) => Route::new(&["allocation", &alloc.id]),
        (None, true) => Route::new(&["allocations"]),
        (None, false) => bail!("name an allocation; \"bowline job status JOB\" lists them"),
    };
    show::print_json(&client.get::<Value>(route)?)
}

pub(crate) fn describe(client: &Client, id: &str, detail: Detail, style: Style) -> Result<String> {
    let full: Allocation = client.get(Route::new(&["allocation", id]))?;
    let alloc = &full.stub;
    let mut text = overview(&full, style);
    if detail == Detail::Short {
        let rows = alloc.task_states.iter().map(|(name, task)| {
            let last = task.events.last();
            let kind = last.map_or("", |event| &event.r#type);
            row![
                name,
                task.state,
                kind,
                last.map(|event| units::date(event.time)).unwrap_or_default()
            ]
        });
        return Ok(text + &section("Tasks", &table(&["Name", "State", "Last Event", "Time"], rows)));
    }
    if !alloc.allocated_resources.shared.ports.is_empty() {
        let title = format!("Allocation Addresses (mode = {:?}):", alloc.network_mode());
        text += &section(&title, &addresses(alloc));
        text.extend(port_advice(client, alloc).iter().map(|line| format!("\n{line}")));
    }
    text += &super::checks::summary(client, id);
    // The rest is worth showing even if the node cannot be asked.
    let ask = || client.get::<AllocStats>(Route::new(&["client", "allocation", id, "stats"])).ok();
    let stats = (alloc.client_status == "running").then(ask).flatten().unwrap_or_default();
    for (name, task) in &alloc.task_states {
        let used = stats.tasks.get(name).map(|task| &task.resource_usage);
        text += &describe_task(alloc, name, task, used, detail);
    }
    Ok(text)
}

fn overview(full: &Allocation, style: Style) -> String {
    let alloc = &full.stub;
    let mut rows = vec![
        row!["ID", alloc.id],
        row!["Eval ID", style.id(&alloc.eval_id)],
        row!["Name", alloc.name],
        row!["Node ID", style.id(&alloc.node_id)],
        row!["Node Name", alloc.node_name],
        row!["Job ID", alloc.job_id],
        row!["Job Version", full.job.version.unwrap_or(alloc.job_version)],
        row!["Client Status", alloc.client_status],
        row!["Client Description", alloc.client_description],
        row!["Desired Status", alloc.desired_status],
        row!["Desired Description", alloc.desired_description],
        row!["Created", style.moment(alloc.create_time)],
        row!["Modified", style.moment(alloc.modify_time)],
    ];
    rows.extend(show::deployment::membership(alloc, style));
    let optional = [
        ("Replacement Alloc ID", style.id(&alloc.next_allocation)),
        (
            "Allocation Address",
            alloc.network_status.as_ref().map(show::own_addresses).unwrap_or_default(),
        ),
    ];
    rows.extend(optional.iter().filter(|(_, value)| !value.is_empty()).map(|(k, v)| row![k, v]));
    pairs(rows)
}

fn addresses(alloc: &AllocationStub) -> String {
    let is_mapped = alloc.network_mode() != "host";
    let ports = alloc.allocated_resources.shared.ports.iter();
    // Nomad says "yes" for static ports too, and scripts match on it.
    let rows =
        ports.map(|port| row![format!("*{}", port.label), "yes", show::mapping(port, is_mapped)]);
    table(&["Label", "Dynamic", "Address"], rows)
}

pub(crate) fn port_advice(client: &Client, alloc: &AllocationStub) -> Vec<String> {
    if alloc.client_status != "running" || alloc.network_mode() == "none" {
        return Vec::new();
    }
    // The rest is worth showing even if the node cannot be asked, and Nomad has no such route.
    let route = Route::new(&["client", "allocation", &alloc.id, "listeners"]);
    let Ok(open) = client.get::<Vec<Listener>>(route) else { return Vec::new() };
    listeners::advice(&alloc.allocated_resources.shared.ports, &open)
}

fn describe_task(
    alloc: &AllocationStub,
    name: &str,
    task: &TaskState,
    used: Option<&ResourceUsage>,
    detail: Detail,
) -> String {
    let details = used.filter(|_| detail == Detail::Stats).map(usage::details).unwrap_or_default();
    let granted = &alloc.allocated_resources;
    let resources = granted.tasks.get(name).map(|task| {
        let [cpu, memory] = usage::against(used, task.cpu.cpu_shares, task.memory.memory_mb);
        row![cpu, memory, units::size(granted.shared.disk_mb), " "]
    });
    let times = [
        row!["Started At", units::optional_date(task.started_at)],
        row!["Finished At", units::optional_date(task.finished_at)],
        row!["Total Restarts", task.restarts],
        row!["Last Restart", units::optional_date(task.last_restart)],
    ];
    let events = task.events.iter().rev();
    let events =
        events.map(|event| row![units::date(event.time), event.r#type, event.display_message]);
    format!(
        "\n\n{}\nTask Resources:\n{}{details}\n\nTask Events:\n{}\n\nRecent Events:\n{}",
        bold(&format!("Task {name:?} is {:?}", task.state)),
        table(&["CPU", "Memory", "Disk", "Addresses"], resources),
        pairs(times),
        table(&["Time", "Type", "Description"], events)
    )
}
