//! An allocation on each client, and one connection to each that must never break.

use std::fmt;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use testkit::{endpoint, eventually, in_namespace};

use crate::harness::cluster::{Machine, on_machine};
use crate::harness::{Agent, Alloc, BRIDGE, NO_RETRY, shell_job};

const PACE: Duration = Duration::from_millis(20);
const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));
/// For longer than any run.
const LASTS: &str = "echo pid $$; exec sleep 864003";
const KEPT: &str = "disconnect {\n lost_after = \"24h\"\n replace = false\n}";

pub(super) struct Bystanders {
    /// Each with its task's pid.
    allocs: Vec<(Alloc, u32)>,
    exchanges: Arc<AtomicU64>,
    talker: JoinHandle<()>,
    /// From the first allocation to the last. It rests, since some faults cut the tunnel.
    across: [TcpStream; 2],
}

impl Bystanders {
    pub(super) fn start(clients: &[Machine]) -> Self {
        let (mut allocs, mut connections) = (Vec::new(), Vec::new());
        for (number, client) in (4..).zip(clients) {
            let group = format!("{BRIDGE}\n{NO_RETRY}\n{KEPT}\n{}", on_machine(number));
            let alloc =
                client.run_until(&shell_job(&format!("by{number}"), &group, LASTS), "running");
            client.expose(&alloc);
            let socket =
                in_namespace(&alloc.id, || TcpListener::bind("0.0.0.0:8080")).expect("listen");
            let outside = TcpStream::connect(alloc.port("http")).expect("connect");
            let (inside, _) = socket.accept().expect("accept");
            for end in [&outside, &inside] {
                end.set_read_timeout(PATIENCE).expect("a timeout");
            }
            connections.push([outside, inside]);
            let pid = client.pid(&alloc);
            allocs.push((alloc, pid));
        }
        let across = connect(&allocs[0].0, &allocs[clients.len() - 1].0);
        let exchanges = Arc::<AtomicU64>::default();
        let counted = Arc::downgrade(&exchanges);
        let talker = thread::spawn(move || {
            while counted.upgrade().map(|count| count.fetch_add(1, Ordering::SeqCst)).is_some() {
                for ends in &mut connections {
                    ends[0].write_all(b"?").expect("the connection to be open");
                    ends[1].read_exact(&mut [0]).expect("the connection to be open");
                    ends.reverse();
                }
                thread::sleep(PACE);
            }
        });
        Self { allocs, exchanges, talker, across }
    }

    #[track_caller]
    pub(super) fn assert_undisturbed(self, agent: &Agent) {
        drop(self.exchanges);
        self.talker.join().expect("every connection to have stayed open");
        let [mut near, mut far] = self.across;
        near.write_all(b"?").and_then(|()| far.read_exact(&mut [0])).expect("the overlay to carry");
        for (alloc, pid) in self.allocs {
            let [now] = agent.wait_for(&alloc.job_id, "running");
            assert_eq!((&now.id, now.task_states["t"].restarts), (&alloc.id, 0));
            agent.cli(&["alloc", "exec", &alloc.id, "kill", "-0", &pid.to_string()]).succeeds();
        }
    }
}

fn connect(from: &Alloc, to: &Alloc) -> [TcpStream; 2] {
    let socket = in_namespace(&to.id, || TcpListener::bind("0.0.0.0:8081")).expect("listen");
    let near = in_namespace(&from.id, || {
        eventually("a route", || TcpStream::connect(endpoint(to.address(), 8081)).ok())
    });
    let (far, _) = socket.accept().expect("accept");
    far.set_read_timeout(PATIENCE).expect("a timeout");
    [near, far]
}

impl fmt::Display for Bystanders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} exchanges on each connection", self.exchanges.load(Ordering::SeqCst))
    }
}
