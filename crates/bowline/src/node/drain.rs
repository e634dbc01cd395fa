//! `bowline node drain`, `node eligibility` and `node purge`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use api::view::{
    Allocation, AllocationStub, DrainRequest, DrainSpec, EligibilityRequest, Node, NodeStub,
    NodeUpdateResponse,
};

use super::status::own_id;
use crate::client::{Client, Connection, Route, Watch};
use crate::flags::key_and_value;
use crate::show::units;
use crate::terminal::{self, say};

/// The end of a drain need not change any allocation, so the node is read at least this often.
const GLANCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Target {
    /// A node's name, its id, or the start of that
    node: Option<String>,
    /// The node of the agent that is asked
    #[arg(long = "self", conflicts_with = "node")]
    own: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Target {
    fn find(&self) -> Result<(Client, String)> {
        let client = self.connection.client()?;
        let id = match &self.node {
            Some(prefix) => client.one::<NodeStub>(prefix)?.id,
            None if self.own => own_id(&client)?,
            None => bail!("name a node, or give -self; `bowline node status` lists them"),
        };
        Ok((client, id))
    }
}

#[derive(clap::Args)]
pub(crate) struct EligibilityArgs {
    /// Let it be given new allocations
    #[arg(long, conflicts_with = "disable")]
    enable: bool,
    /// Give it no more, and leave those that it has
    #[arg(long)]
    disable: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub(crate) struct DrainArgs {
    /// Begin a drain, or change the terms of the one that is under way
    #[arg(long, conflicts_with_all = ["disable", "monitor"])]
    enable: bool,
    /// End the drain, and make the node eligible again
    #[arg(long, conflicts_with_all = ["monitor", "deadline", "force", "no_deadline", "ignore_system"])]
    disable: bool,
    /// Only follow the drain that is under way
    #[arg(long, conflicts_with_all = ["deadline", "force", "no_deadline", "ignore_system", "detach"])]
    monitor: bool,
    /// Stop whatever is left after this long; 1h by default
    #[arg(long, value_parser = model::parse_duration, conflicts_with_all = ["force", "no_deadline"])]
    deadline: Option<Duration>,
    /// Stop everything at once
    #[arg(long, conflicts_with = "no_deadline")]
    force: bool,
    /// Wait for as long as it takes
    #[arg(long)]
    no_deadline: bool,
    /// Leave system jobs running; otherwise they stop last
    #[arg(long)]
    ignore_system: bool,
    /// With -disable: give the node no new allocations yet
    #[arg(long, conflicts_with = "monitor")]
    keep_ineligible: bool,
    /// Return at once, and do not follow the drain
    #[arg(long)]
    detach: bool,
    /// A message to keep with the drain
    #[arg(long = "m", value_name = "TEXT", conflicts_with = "monitor")]
    message: Option<String>,
    /// More to keep with the drain; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, conflicts_with = "monitor")]
    meta: Vec<(String, String)>,
    /// Do not ask, when only the start of an id is given
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn eligibility(args: &EligibilityArgs) -> Result<()> {
    if !args.enable && !args.disable {
        bail!("give -enable or -disable");
    }
    let (client, id) = args.target.find()?;
    let word = if args.enable { "eligible" } else { "ineligible" };
    let request = EligibilityRequest { node_id: id.clone(), eligibility: word.to_owned() };
    let _: NodeUpdateResponse = client.put(Route::new(&["node", &id, "eligibility"]), &request)?;
    Ok(say(format_args!("Node {id:?} scheduling eligibility set: {word} for scheduling"))?)
}

pub(crate) fn purge(target: &Target) -> Result<()> {
    let (client, id) = target.find()?;
    let _: NodeUpdateResponse = client.put(Route::new(&["node", &id, "purge"]), &())?;
    Ok(say(format_args!("Node {id:?} is forgotten"))?)
}

pub(crate) fn drain(args: &DrainArgs) -> Result<()> {
    if !args.enable && !args.disable && !args.monitor {
        bail!("give -enable, -disable or -monitor");
    }
    let (drain_spec, meta) = (args.enable.then(|| spec(args)).transpose()?, meta(args));
    let (client, id) = args.target.find()?;
    if args.monitor {
        let node: Node = client.get(Route::new(&["node", &id]))?;
        let Some(drain) = node.details.drain_strategy else {
            terminal::warn("No drain strategy set");
            return Ok(());
        };
        tell(&format!("Monitoring node {id:?}: Ctrl-C to detach monitoring"))?;
        return monitor(&client, &id, drain.ignore_system_jobs, allocations(&client, &id)?);
    }
    let verb = if args.enable { "enable" } else { "disable" };
    let is_guessed = args.target.node.as_ref().is_some_and(|it| *it != id && id.starts_with(it));
    let question = format!("Are you sure you want to {verb} drain mode for node {id:?}?");
    if is_guessed && !args.yes && !terminal::confirm(&question)? {
        return Ok(say("Canceling drain toggle")?);
    }
    let is_followed = args.enable && !args.detach;
    let before = is_followed.then(|| allocations(&client, &id)).transpose()?;
    let mark_eligible = !args.keep_ineligible;
    let request = DrainRequest { node_id: id.clone(), drain_spec, mark_eligible, meta };
    let _: NodeUpdateResponse = client.put(Route::new(&["node", &id, "drain"]), &request)?;
    let done = format!("Node {id:?} drain strategy {}", if args.enable { "set" } else { "unset" });
    let Some(before) = before else { return Ok(say(done)?) };
    tell("Ctrl-C to stop monitoring: will not cancel the node drain")?;
    tell(&done)?;
    monitor(&client, &id, args.ignore_system, before)
}

fn spec(args: &DrainArgs) -> Result<DrainSpec> {
    let deadline = match args.deadline.unwrap_or(Duration::from_secs(3600)) {
        _ if args.force => -1,
        _ if args.no_deadline => 0,
        Duration::ZERO => bail!("-deadline must be more than 0; -force stops everything at once"),
        wait => wait.as_nanos().try_into()?,
    };
    Ok(DrainSpec { deadline, ignore_system_jobs: args.ignore_system })
}

fn meta(args: &DrainArgs) -> BTreeMap<String, String> {
    let key = if args.enable { "message" } else { "cancel_message" };
    let message = args.message.clone().map(|text| (key.to_owned(), text));
    message.into_iter().chain(args.meta.clone()).collect()
}

type Allocations = BTreeMap<String, AllocationStub>;

fn allocations(client: &Client, node: &str) -> Result<Allocations> {
    Ok(by_id(client.get(Route::new(&["node", node, "allocations"]))?))
}

fn by_id(all: Vec<Allocation>) -> Allocations {
    all.into_iter().map(|each| (each.stub.id.clone(), each.stub)).collect()
}

/// Returns once the drain is over and all that it stopped has ended. Fails if it is canceled.
fn monitor(client: &Client, id: &str, ignore_system: bool, mut seen: Allocations) -> Result<()> {
    let mut watch = Watch::new(client, Route::new(&["node", id, "allocations"]));
    let mut is_complete = false;
    loop {
        // Read first, so that the allocations are at least as new.
        let node: Node = client.get(Route::new(&["node", id]))?;
        let now = by_id(watch.next_within(GLANCE)?);
        for (old, new) in now.values().filter_map(|new| Some((seen.get(&new.id)?, new))) {
            let (name, from, to) = (&new.id, &old.client_status, &new.client_status);
            if old.desired_status != new.desired_status {
                tell(&format!("Alloc {name:?} draining"))?;
            }
            if from != to {
                tell(&format!("Alloc {name:?} status {from} -> {to}"))?;
            }
        }
        seen = now;
        if !node.stub.drain && !std::mem::replace(&mut is_complete, true) {
            if node.stub.last_drain.is_some_and(|drain| drain.status == "canceled") {
                bail!("the drain of node {id:?} was canceled");
            }
            tell(&format!("Drain complete for node {id}"))?;
        }
        let is_leaving = |each: &AllocationStub| each.desired_status != "run" && !each.is_over();
        if is_complete && !seen.values().any(is_leaving) {
            let but = if ignore_system { ", but for system jobs" } else { "" };
            return tell(&format!("All allocations on node {id:?} have stopped{but}"));
        }
    }
}

fn tell(text: &str) -> Result<()> {
    Ok(say(format_args!("{}: {text}", units::date(units::now())))?)
}
