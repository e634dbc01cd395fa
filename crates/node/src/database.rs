//! The node's database, written by one thread so that many allocations share a commit.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use store::{Operation, Sqlite, Store};
use tokio::sync::oneshot;

use crate::{Error, spawn_thread};

const RETRY: Duration = Duration::from_secs(1);

/// Writes reach the disk in the order in which they were asked for.
#[derive(Clone)]
pub(crate) struct Database(mpsc::Sender<Request>);

enum Request {
    Write(Vec<Operation>),
    Flush(oneshot::Sender<()>),
}

impl Database {
    pub(crate) fn start(store: Sqlite) -> Result<Self, Error> {
        let (requests, inbox) = mpsc::channel();
        spawn_thread("node-database", move || write_until_closed(store, &inbox))?;
        Ok(Self(requests))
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

fn write_until_closed(mut store: Sqlite, inbox: &mpsc::Receiver<Request>) {
    let mut complaint = None;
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
                Ok(()) if complaint.take().is_some() => {
                    tracing::info!("{} can be written again", store.place());
                }
                Ok(()) => {}
                // Trying again cannot help, and would hold up every other allocation.
                Err(error @ store::Error::TooLarge { .. }) => tracing::error!("{error}"),
                Err(error) => {
                    if complaint.replace(error.to_string()) != complaint {
                        tracing::error!("{error}; running tasks are not affected, trying again");
                    }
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
