//! The node's database, written by one thread so that many allocations share a commit.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use model::{AllocId, NodeId};
use store::{Operation, Store};
use tokio::sync::oneshot;

use crate::record::{FORMAT, Header, Progress, Record, Wanted};
use crate::{Error, spawn_thread};

const RETRY: Duration = Duration::from_secs(1);

/// Writes reach the disk in the order in which they were asked for.
#[derive(Clone)]
pub(crate) struct Database(mpsc::Sender<Request>);

enum Request {
    Write(Vec<Operation>),
    Flush(oneshot::Sender<()>),
}

pub(crate) struct Saved {
    pub header: Header,
    pub allocations: Vec<(Wanted, Progress)>,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<(Self, Saved), Error> {
        let mut store = Store::open(path, FORMAT)?;
        let (mut header, mut wanted) = (None, Vec::new());
        let mut progress = BTreeMap::<AllocId, Progress>::new();
        for (key, value) in store.load()? {
            let unreadable = |cause| Error::Record { path: path.into(), key, cause };
            match serde_json::from_str(&value).map_err(unreadable)? {
                Record::Header(found) => header = Some(found),
                Record::Wanted(found) => wanted.push(found),
                Record::Progress(id, found) => drop(progress.insert(id, *found)),
            }
        }
        let is_new = header.is_none();
        let header = header.unwrap_or(Header { node: NodeId::random(), generation: None });
        if is_new {
            store.commit(&[Record::Header(header).put()])?;
        }
        let with_progress = |wanted: Wanted| {
            let progress = progress.remove(&wanted.assigned.id).unwrap_or_default();
            (wanted, progress)
        };
        let saved = Saved { header, allocations: wanted.into_iter().map(with_progress).collect() };

        let (requests, inbox) = mpsc::channel();
        spawn_thread("node-database", move || write_until_closed(store, &inbox))?;
        Ok((Self(requests), saved))
    }

    pub(crate) fn write(&self, unit: Vec<Operation>) {
        // The writer outlives every handle.
        let _ = self.0.send(Request::Write(unit));
    }

    /// Waits until all that was written is on disk, however long the disk stays full.
    pub(crate) async fn flush(&self) {
        let (done, wait) = oneshot::channel();
        let _ = self.0.send(Request::Flush(done));
        if wait.await.is_err() {
            // Acting on what is not recorded could run a task twice.
            std::future::pending().await
        }
    }
}

fn write_until_closed(mut store: Store, inbox: &mpsc::Receiver<Request>) {
    while let Ok(first) = inbox.recv() {
        let (mut units, mut waiting) = (VecDeque::new(), Vec::new());
        for request in [first].into_iter().chain(inbox.try_iter()) {
            match request {
                Request::Write(unit) => units.push_back(unit),
                Request::Flush(done) => waiting.push(done),
            }
        }
        while !units.is_empty() {
            let packed = store::pack(units.iter().cloned());
            match store.commit(&packed.concat()) {
                Ok(()) => {}
                // Trying again cannot help, and would hold up every other allocation.
                Err(error @ store::Error::TooLarge { .. }) => tracing::error!("{error}"),
                Err(error) => {
                    tracing::error!("{error}; running tasks are not affected, trying again");
                    thread::sleep(RETRY);
                    continue;
                }
            }
            units.drain(..packed.len());
        }
        for done in waiting {
            let _ = done.send(());
        }
    }
}
