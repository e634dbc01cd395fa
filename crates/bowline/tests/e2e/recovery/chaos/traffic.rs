//! Steady requests to the bystanders. Each is one datagram, never repeated, and one connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, RwLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use testkit::{Echo, ask, endpoint, in_namespace, is_silent, wait_until};

use crate::harness::Alloc;

const PACE: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    /// Published ports are rules, so they cannot answer between a flush and its repair.
    ruleset: RwLock<()>,
    published: AtomicU64,
    direct: AtomicU64,
}

pub(super) struct Traffic {
    shared: Arc<Shared>,
    ports: Vec<SocketAddr>,
    senders: [JoinHandle<()>; 2],
    _servers: Vec<Echo>,
}

impl Traffic {
    pub(super) fn start(bystanders: &[Alloc]) -> Self {
        let shared = Arc::<Shared>::default();
        let _servers = bystanders.iter().map(Alloc::serve).collect();
        let sender = |address: fn(&Alloc) -> SocketAddr,
                      send: fn(&Shared, SocketAddr) -> String| {
            let targets: Vec<_> =
                bystanders.iter().map(|it| (address(it), it.id.clone())).collect();
            let shared = shared.clone();
            thread::spawn(move || {
                let is_wanted = |_: &_| !shared.is_over.load(Ordering::SeqCst);
                for (address, id) in targets.iter().cycle().take_while(is_wanted) {
                    assert_eq!(send(&shared, *address), *id);
                    thread::sleep(PACE);
                }
            })
        };
        let senders = [
            sender(|it| it.port("http"), Shared::ask_published),
            sender(|it| endpoint(it.address(), 8080), Shared::ask_directly),
        ];
        let ports = bystanders.iter().map(|it| it.port("http")).collect();
        Self { shared, ports, senders, _servers }
    }

    /// Spares the published ports during `damage`, and until they answer again.
    pub(super) fn during_damage(&self, damage: impl FnOnce()) {
        let _pause = self.shared.ruleset.write();
        damage();
        for port in &self.ports {
            wait_until("the repair", || in_namespace("peer", || !is_silent(*port)));
        }
    }

    /// The count so far, none having been lost.
    pub(super) fn answers(&self) -> String {
        assert!(!self.senders.iter().any(JoinHandle::is_finished), "a request was lost");
        let [published, direct] =
            [&self.shared.published, &self.shared.direct].map(|it| it.load(Ordering::SeqCst));
        assert!(published > 0 && direct > 0);
        format!("{published} answers at published ports and {direct} at own addresses")
    }

    pub(super) fn stop(self) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        self.senders.into_iter().for_each(|sender| sender.join().expect("no request to be lost"));
    }
}

impl Shared {
    fn ask_published(&self, port: SocketAddr) -> String {
        let _intact = self.ruleset.read();
        let answer = in_namespace("peer", || ask(port));
        self.published.fetch_add(1, Ordering::SeqCst);
        answer.label
    }

    fn ask_directly(&self, address: SocketAddr) -> String {
        let answer = ask(address);
        self.direct.fetch_add(1, Ordering::SeqCst);
        answer.label
    }
}
