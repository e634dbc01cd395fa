//! Bounds the work that takes a thread, for each client and for all together.

use std::collections::BTreeMap;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

const STACK: usize = 256 << 10;

pub(crate) struct Workers {
    most: usize,
    most_for_one: usize,
    next: AtomicU64,
    /// Oldest first.
    busy: Mutex<BTreeMap<u64, Work>>,
}

struct Work {
    client: IpAddr,
    /// Until it is closed to make room.
    connection: Option<Arc<TcpStream>>,
}

impl Workers {
    pub(crate) fn new(most: usize, most_for_one: usize) -> Arc<Self> {
        Arc::new(Self { most, most_for_one, next: AtomicU64::new(0), busy: Mutex::default() })
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.busy().is_empty()
    }

    /// Runs `work` on a thread, and tells whether there was room. At a limit the oldest connection
    /// gives way, so idle ones lock nobody out.
    pub(crate) fn start(
        self: &Arc<Self>,
        client: IpAddr,
        connection: Option<Arc<TcpStream>>,
        work: impl FnOnce() + Send + 'static,
    ) -> bool {
        let mut busy = self.busy();
        let own = busy.values().filter(|it| it.client == client).count();
        let is_greedy = own >= self.most_for_one;
        if is_greedy || busy.len() >= self.most {
            // The thread of a closed connection may still be waiting for a resolver.
            if own >= 2 * self.most_for_one || busy.len() >= 2 * self.most {
                return false;
            }
            let mut rivals = busy.values_mut().filter(|it| !is_greedy || it.client == client);
            let Some(oldest) = rivals.find_map(|it| it.connection.take()) else { return false };
            let _ = oldest.shutdown(Shutdown::Both);
        }
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        busy.insert(id, Work { client, connection });
        drop(busy);
        let place = Place(self.clone(), id);
        let run = move || {
            work();
            drop(place);
        };
        thread::Builder::new().stack_size(STACK).spawn(run).is_ok()
    }

    fn busy(&self) -> MutexGuard<'_, BTreeMap<u64, Work>> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Place(Arc<Workers>, u64);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.busy().remove(&self.1);
    }
}
