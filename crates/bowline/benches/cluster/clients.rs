//! Clients that enrol and speak as real ones do, and say at once that what they are given runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cluster::{Caller, Member, Purpose, Secret, Stream};
use model::protocol::{self, AssignedAlloc, AssignedGroup, FromNode, FromServer};
use model::{
    AllocAddress, AllocId, AllocStatus, ClientStatus, EventKind, Health, Node, NodeId, TaskEvent,
    TaskPhase, TaskState, Timestamp,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use testkit::Host;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::servers::{SECRET, Servers};

#[derive(Default)]
pub(crate) struct Tally {
    /// Allocations that have reached their client.
    pub delivered: AtomicUsize,
    /// Connections that have brought an assignment.
    pub assigned: AtomicUsize,
}

/// Each has room for a tenth more than its `share` of the allocations.
pub(crate) fn start(host: &Host, servers: &Servers, count: usize, share: usize) -> Arc<Tally> {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).expect("more files");
    let (mut node, room) = (servers.real_node(), (share + share / 10) as u64);
    node.datacenter = "simulated".into();
    node.total =
        model::Capacity { cpu_mhz: 100 * room, memory_mb: 128 * room, disk_mb: 300 * room };
    let (secret, tally) = (Secret::new(SECRET), Arc::<Tally>::default());
    let client = |number| {
        let dir = host.write(&format!("clients/{number}/made"), "").with_file_name("");
        let member = Arc::new(Member::load(&dir).expect("a key"));
        let caller = Caller::of_client(member, secret.clone(), Servers::cluster_ports());
        let node = Node { id: NodeId::random(), name: format!("client{number}"), ..node.clone() };
        Client { node, running: BTreeSet::new(), tally: tally.clone() }.run(caller)
    };
    let clients: Vec<_> = (0..count).map(client).collect();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime").block_on(async {
            for client in clients {
                tokio::spawn(client);
                // Machines do not all boot in the same instant.
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            std::future::pending::<()>().await;
        });
    });
    tally
}

struct Client {
    node: Node,
    running: BTreeSet<AllocId>,
    tally: Arc<Tally>,
}

impl Client {
    async fn run(mut self, caller: Caller) {
        loop {
            if let Ok((leader, stream)) = caller.call(Purpose::Node).await {
                let _ = self.talk(stream).await;
                caller.doubt(&leader);
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..2000))).await;
        }
    }

    async fn talk(&mut self, stream: Stream) -> io::Result<()> {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut lines = BufReader::new(reader).lines();
        let (mut pings, mut is_first) = (tokio::time::interval(protocol::PING_INTERVAL), true);
        let mut message =
            FromNode::Describe { protocol: protocol::VERSION, node: self.node.clone().into() };
        loop {
            writer.write_all((serde_json::to_string(&message)? + "\n").as_bytes()).await?;
            writer.flush().await?;
            message = loop {
                let line = tokio::select! {
                    line = lines.next_line() => line?.ok_or(io::ErrorKind::UnexpectedEof)?,
                    _ = pings.tick() => break FromNode::Ping,
                };
                if let FromServer::Assign { changes, .. } = serde_json::from_str(&line)? {
                    let statuses = self.start(&changes.groups, is_first);
                    self.tally
                        .assigned
                        .fetch_add(std::mem::take(&mut is_first).into(), Ordering::Relaxed);
                    if !statuses.is_empty() {
                        break FromNode::Report(statuses);
                    }
                }
            };
        }
    }

    /// On a new connection a client reports on everything.
    fn start(&mut self, groups: &[AssignedGroup], all: bool) -> BTreeMap<AllocId, AllocStatus> {
        let mut statuses = BTreeMap::new();
        for group in groups {
            for assigned in &group.allocations {
                let is_new = self.running.insert(assigned.id);
                self.tally.delivered.fetch_add(is_new.into(), Ordering::Relaxed);
                if is_new || all {
                    statuses.insert(assigned.id, running(group, assigned));
                }
            }
        }
        statuses
    }
}

fn running(group: &AssignedGroup, assigned: &AssignedAlloc) -> AllocStatus {
    // The same each time, as the status of a task that has not changed is.
    let time = Timestamp::constant(1_800_000_000, 123_456_789);
    let event =
        |(kind, message): (_, &str)| TaskEvent { time, kind, message: message.into(), exit: None };
    let events = [
        (EventKind::Received, "Task received by client"),
        (EventKind::TaskSetup, "Building Task Directory"),
        (EventKind::Started, "Task started by client"),
    ];
    let events = events.map(event).into();
    let task = TaskState {
        phase: TaskPhase::Running,
        started: Some(time),
        events,
        ..TaskState::default()
    };
    let address =
        AllocAddress { interface: "eth0".into(), ipv4: Some([172, 26, 64, 2].into()), ipv6: None };
    let health =
        |test: &model::HealthTest| Health { deployment: test.deployment, time, fault: None };
    AllocStatus {
        client: ClientStatus::Running,
        tasks: group.spec.replace.tasks.keys().map(|name| (name.clone(), task.clone())).collect(),
        address: Some(address),
        health: assigned.health_test.as_ref().map(health),
        ..AllocStatus::default()
    }
}
