//! One allocation on this node: what is wanted of it, and how far it has got.

mod adoption;
mod artifacts;
mod containers;
mod control;
mod cut_off;
mod ending;
mod handover;
mod health;
mod lifecycle;
mod network_view;
mod news;
mod order;
mod payload;
mod proxies;
mod recovery;
mod sandbox;
mod services;
mod stop;
mod task;
mod templates;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use drivers::{AllocDir, Run};
use model::{
    AllocId, AllocStatus, ClientStatus, EventKind, TaskEvent, TaskName, TaskPhase, TaskState,
    Timestamp,
};
use tokio::sync::watch;

use crate::Shared;
use crate::environment::Scope;
use crate::record::{Progress, Record, Wanted};
pub(crate) use control::ControlError;
use order::Order;

/// The most characters of a task event; it keeps a status small enough for one commit.
const MAX_MESSAGE: usize = 600;

pub(crate) struct Allocation {
    node: Arc<Shared>,
    id: AllocId,
    pub dir: AllocDir,
    pub wanted: watch::Sender<Wanted>,
    pub progress: watch::Sender<Progress>,
    /// Of the tasks that are running.
    present_runs: watch::Sender<BTreeMap<TaskName, Run>>,
    /// The proxies that have a snapshot to start from.
    filled_proxies: watch::Sender<std::collections::BTreeSet<TaskName>>,
    /// Whether its files and records are to go, once it is over.
    discarded: watch::Sender<bool>,
}

impl Allocation {
    pub(crate) fn new(node: Arc<Shared>, wanted: Wanted, progress: Progress) -> Self {
        let id = wanted.assigned.id;
        Self {
            dir: node.alloc_dir(id),
            node,
            id,
            wanted: watch::Sender::new(wanted),
            progress: watch::Sender::new(progress),
            present_runs: watch::Sender::default(),
            filled_proxies: watch::Sender::default(),
            discarded: watch::Sender::new(false),
        }
    }

    pub(crate) fn want(&self, wanted: Wanted) {
        if *self.wanted.borrow() != wanted {
            self.node.database.write(vec![Record::Wanted(wanted.clone()).put()]);
            self.wanted.send_replace(wanted);
        }
    }

    pub(crate) fn stop(&self) {
        if !self.is_over() {
            let mut wanted = self.wanted.borrow().clone();
            wanted.assigned.stop = true;
            self.want(wanted);
        }
    }

    pub(crate) fn discard(&self) {
        self.stop();
        self.discarded.send_replace(true);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.wanted.borrow().assigned.stop
    }

    pub(crate) fn is_over(&self) -> bool {
        self.progress.borrow().status.client.is_terminal()
    }

    pub(crate) async fn over(&self) {
        until(&self.progress, |progress| progress.status.client.is_terminal()).await;
    }

    /// Whether `other`, which is stopping, must be over before this one starts.
    pub(crate) fn must_follow(&self, other: &Self) -> bool {
        if self.id == other.id {
            return false;
        }
        let (ours, theirs) = (&self.wanted.borrow().assigned, &other.wanted.borrow().assigned);
        let is_held = |port| theirs.grant.ports.values().any(|held| held.collides_with(port));
        let is_pinned = |core| theirs.grant.core_ids().any(|held| held == core);
        ours.previous == Some(theirs.id)
            || ours.grant.ports.values().any(is_held)
            || ours.grant.core_ids().any(is_pinned)
    }

    fn task_scope(&self, name: &TaskName, task: &model::TaskShape) -> Scope {
        let paths = self.dir.task_paths(name, &task.driver);
        self.scope().of_task(name, task, &paths, self.node.drivers.cgroup_parent())
    }

    fn scope(&self) -> Scope {
        let node = self.node.description.borrow().clone();
        let address = self.progress.borrow().status.address.clone();
        Scope::of_allocation(node, &self.wanted.borrow(), address.as_ref())
    }

    fn private_dir(&self) -> PathBuf {
        self.node.state_dir.allocation(self.id)
    }

    /// Changes the progress, and queues it for the disk and for the server.
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.send_modify(|progress| {
            change(progress);
            progress.status.client = summarise(&progress.status);
            let record = Record::Progress(self.id, Box::new(progress.clone()));
            self.node.database.write(vec![record.put()]);
        });
        self.node.outbox.add(self.id);
    }

    /// Records a network event on every task that is not over; if `once`, only where it is new.
    pub(crate) fn note_network(&self, message: &str, once: bool) {
        let event = event(EventKind::Network, message);
        self.update(|progress| {
            for task in progress.status.tasks.values_mut() {
                let is_told = once && task.events.iter().any(|it| it.message == event.message);
                if task.phase != TaskPhase::Dead && !is_told {
                    task.record(event.clone());
                }
            }
        });
    }

    /// Records an event on every task.
    fn announce(&self, kind: EventKind, message: &str) {
        if kind == EventKind::Network {
            tracing::warn!(alloc = %self.id.short(), "{message}");
        }
        self.update(|progress| {
            progress.status.tasks.values_mut().for_each(|task| task.record(event(kind, message)));
        });
    }
}

/// An allocation whose tasks are all dead is over only once its network has gone too.
fn summarise(status: &AllocStatus) -> ClientStatus {
    let any = |phase| status.tasks.values().any(|task| task.phase == phase);
    let is_restarting = |task: &TaskState| {
        task.phase == TaskPhase::Pending && (task.started.is_some() || task.restarts > 0)
    };
    if any(TaskPhase::Running) {
        ClientStatus::Running
    } else if status.tasks.values().any(is_restarting) {
        ClientStatus::Pending
    } else {
        // Also between one task's end and the start of the one that follows it.
        status.client
    }
}

fn event(kind: EventKind, message: &str) -> TaskEvent {
    let message = message.chars().take(MAX_MESSAGE).collect();
    TaskEvent { time: Timestamp::now(), kind, message, exit: None }
}

fn bury(task: &mut TaskState, failed: bool) {
    task.phase = TaskPhase::Dead;
    task.failed |= failed;
    task.finished = Some(Timestamp::now());
}

async fn until<T>(value: &watch::Sender<T>, holds: impl FnMut(&T) -> bool) {
    // It fails only without a sender, and we hold one.
    let _ = value.subscribe().wait_for(holds).await;
}
