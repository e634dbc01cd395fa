//! `bowline node status`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use api::view::{AgentSelf, Allocation, Node, NodeDetails, NodeStub, Resources, unix_nanos};
use serde_json::Value;

use crate::client::{Client, Paging, Route};
use crate::flags::Listing;
use crate::show::{self, Listed, Style, pairs, row, section, table, units};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A node's name, its id, or the start of that
    #[arg(conflicts_with = "Paging")]
    node: Option<String>,
    /// Show the node of the agent that is asked
    #[arg(long = "self", conflicts_with_all = ["node", "Paging"])]
    own: bool,
    /// Leave out the events, networks and resources
    #[arg(long)]
    short: bool,
    /// List only the ids
    #[arg(long, conflicts_with_all = ["node", "own", "json"])]
    quiet: bool,
    /// Show what the machine's processors, memory and disks are doing
    #[arg(long, conflicts_with_all = ["quiet", "json"])]
    stats: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.listing.connection.client()?;
    let id = match &args.node {
        Some(prefix) => Some(client.one::<NodeStub>(prefix)?.id),
        None => args.own.then(|| own_id(&client)).transpose()?,
    };
    let Some(id) = id else {
        ensure!(!args.stats, "-stats needs a node's id, or -self");
        return args.paging.list(&client, Route::new(&["nodes"]), |nodes| list(args, nodes));
    };
    if args.listing.json {
        return show::print_json(&client.get::<Value>(Route::new(&["node", &id]))?);
    }
    let mut text = describe(&client, &id, args.short, args.listing.style)?;
    if args.stats {
        let route = Route::new(&["client", "stats"]).with("node_id", &id);
        text += &show::host::usage(&client.get(route)?);
    }
    Ok(say(text)?)
}

fn list(args: &Args, nodes: Vec<Value>) -> Result<()> {
    if args.listing.json {
        return show::print_json(&nodes);
    }
    let nodes: Vec<NodeStub> = serde_json::from_value(nodes.into())?;
    if args.quiet {
        return Ok(nodes.iter().try_for_each(|node| say(&node.id))?);
    }
    Ok(say(if nodes.is_empty() {
        "No nodes registered".to_owned()
    } else {
        NodeStub::table(&nodes, args.listing.style)
    })?)
}

pub(super) fn own_id(client: &Client) -> Result<String> {
    let agent: AgentSelf = client.get(Route::new(&["agent", "self"]))?;
    let id = agent.stats.get("client").and_then(|stats| stats.get("node_id"));
    id.cloned().context("that agent runs no client, so it has no node")
}

pub(crate) fn describe(client: &Client, id: &str, short: bool, style: Style) -> Result<String> {
    let Node { stub: node, details } = client.get(Route::new(&["node", id]))?;
    let mut allocs: Vec<Allocation> = client.get(Route::new(&["node", id, "allocations"]))?;
    allocs.sort_by_key(|alloc| Reverse(alloc.stub.create_index));
    let drivers = node.drivers.iter().filter(|(_, driver)| driver.healthy);
    let drivers: Vec<_> = drivers.map(|(name, _)| name.as_str()).collect();
    let named: Vec<_> = details.host_networks.keys().map(String::as_str).collect();
    let volumes: Vec<_> = details.host_volumes.keys().map(String::as_str).collect();
    let status = match node.status_description.as_str() {
        "" => node.status.clone(),
        more => format!("{} ({more})", node.status),
    };
    let mut rows = vec![
        row!["ID", node.id],
        row!["Name", node.name],
        row!["Node Pool", node.node_pool],
        row!["Class", node.node_class],
        row!["DC", node.datacenter],
        row!["Drain", drain(&details)],
        row!["Eligibility", node.scheduling_eligibility],
        row!["Status", status],
        row!["Host Volumes", volumes.join(",")],
        row!["Host Networks", named.join(",")],
        row!["Driver Status", drivers.join(",")],
    ];
    let subnet = Some(&details.overlay_subnet).filter(|subnet| !subnet.is_empty());
    rows.extend(subnet.map(|subnet| row!["Overlay Subnet", subnet]));
    let mut text = pairs(rows);
    if !short {
        if style.verbose || drivers.len() < node.drivers.len() {
            let rows = (node.drivers.iter())
                .map(|(name, is)| row![name, is.detected, is.healthy, is.health_description]);
            text +=
                &section("Drivers", &table(&["Driver", "Detected", "Healthy", "Message"], rows));
        }
        if style.verbose && !volumes.is_empty() {
            let rows = details.host_volumes.values().map(|it| row![it.name, it.read_only, it.path]);
            text += &section("Host Volumes", &table(&["Name", "ReadOnly", "Source"], rows));
        }
        text += &section("Node Events", &events(&details));
        text += &section("Host Network Addresses", &addresses(&details));
        text += &section("Allocated Resources", &allocated(&details, &allocs));
    }
    let stubs = allocs.into_iter().map(|mut alloc| {
        alloc.stub.job_version = alloc.job.version.unwrap_or(alloc.stub.job_version);
        alloc.stub
    });
    text += &show::allocations(&stubs.collect::<Vec<_>>(), style);
    if style.verbose {
        let list =
            |map: &BTreeMap<String, String>| pairs(map.iter().map(|(key, value)| row![key, value]));
        text += &section("Attributes", &list(&details.attributes));
        text += &section("Meta", &list(&details.meta));
    }
    Ok(text)
}

fn drain(node: &NodeDetails) -> String {
    let Some(drain) = &node.drain_strategy else { return "false".to_owned() };
    let deadline = match drain.force_deadline.filter(|_| drain.deadline > 0) {
        Some(time) => format!("{} deadline", units::date(unix_nanos(time))),
        None if drain.deadline < 0 => "force drain".to_owned(),
        None => "no deadline".to_owned(),
    };
    format!(
        "true; {deadline}{}",
        if drain.ignore_system_jobs { "; ignoring system jobs" } else { "" }
    )
}

fn events(node: &NodeDetails) -> String {
    let rows = (node.events.iter().rev()).map(|event| {
        row![units::date(unix_nanos(event.timestamp)), event.subsystem, event.message]
    });
    table(&["Time", "Subsystem", "Message"], rows)
}

fn addresses(node: &NodeDetails) -> String {
    let all = node.node_resources.node_networks.iter().flat_map(|network| &network.addresses);
    let rows = all.map(|each| row![each.alias, each.address, each.reserved_ports]);
    table(&["Name", "Address", "Reserved Ports"], rows)
}

fn allocated(node: &NodeDetails, allocs: &[Allocation]) -> String {
    let live = allocs.iter().filter(|alloc| alloc.stub.desired_status == "run");
    let live: Vec<_> = live.filter(|alloc| !alloc.stub.is_over()).collect();
    let used = |part: fn(&Resources) -> u64| live.iter().map(|a| part(&a.resources)).sum::<u64>();
    let (total, kept) = (&node.node_resources, &node.reserved_resources);
    let cpu = total.cpu.cpu_shares.saturating_sub(kept.cpu.cpu_shares);
    let memory = total.memory.memory_mb.saturating_sub(kept.memory.memory_mb);
    let disk = total.disk.disk_mb.saturating_sub(kept.disk.disk_mb);
    let row = row![
        format!("{}/{cpu} MHz", used(|each| each.cpu)),
        format!("{}/{}", units::size(used(|each| each.memory_mb)), units::size(memory)),
        format!("{}/{}", units::size(used(|each| each.disk_mb)), units::size(disk)),
        live.len()
    ];
    table(&["CPU", "Memory", "Disk", "Alloc Count"], [row])
}
