//! An allocation from start to end. After a restart of the agent the same steps run again, and
//! each one finds what is already done.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use drivers::{DirError, Run};
use failpoint::Step;
use futures_util::future::join_all;
use model::{ClientStatus, EventKind, TaskName, TaskPhase, TaskState};
use tokio::sync::OwnedSemaphorePermit;

use super::task::Task;
use super::{Allocation, bury, event, until};
use crate::blocking;
use crate::record::{Record, Sandbox};

/// The pause before a step that must succeed is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(2);

impl Allocation {
    /// `ahead` are stopping allocations that must be over first.
    pub(crate) fn run(
        self: Arc<Self>,
        ahead: Vec<Arc<Self>>,
        recovering: bool,
    ) -> impl Future<Output = ()> {
        // Taken now, before any new allocation can ask for it.
        let has_sandbox = !matches!(self.progress.borrow().sandbox, Sandbox::Absent);
        let addresses = self.node.bridge_addresses();
        let holds_one = has_sandbox && self.needs_address() && !self.is_in_old_subnet();
        let address = holds_one.then(|| addresses.try_acquire_owned().ok());
        async move {
            if !self.is_over() {
                // Boxed, so that a finished allocation does not keep this much memory.
                Box::pin(self.live(ahead, address.flatten(), recovering)).await;
            }
            Box::pin(self.mop_up()).await;
            until(&self.discarded, |discarded| *discarded).await;
            self.remove().await;
        }
    }

    async fn live(
        &self,
        ahead: Vec<Arc<Self>>,
        mut address: Option<OwnedSemaphorePermit>,
        recovering: bool,
    ) {
        self.receive();
        let mut running = if recovering { self.recover().await } else { BTreeMap::new() };
        if running.is_empty() {
            self.forget_services();
        }
        // While a task runs, its network is left alone whatever else seems to be true.
        if running.is_empty() && !self.living_tasks().is_empty() {
            let may_start = tokio::select! {
                biased;
                _ = self.await_order(|order| order.ending()) => {
                    self.order(|order| order.owes_poststop())
                }
                () = self.admit(&ahead, &mut address, recovering) => true,
            };
            if may_start && let Err(cause) = self.prepare().await {
                self.fail_setup(&cause);
            }
        }
        let adopted = running.values().next().map(Run::pid);
        if let Some(pid) = adopted {
            self.find_namespace(pid).await;
        }
        let check = async {
            if adopted.is_some() {
                self.check_network().await;
            }
            std::future::pending().await
        };
        let tasks: Vec<_> = self.progress.borrow().status.tasks.keys().cloned().collect();
        let run = |task| Task::new(self, task).run(running.remove(task));
        tokio::select! {
            _ = join_all(tasks.iter().map(run)) => {}
            () = check => {}
            () = self.judge_health() => {}
            () = Box::pin(self.stop_when_cut_off()) => {}
            () = Box::pin(self.keep_proxies()) => {}
            () = self.keep_services() => {}
        }
        self.forget_services();

        let dir = self.dir.clone();
        blocking(move || dir.drop_secrets()).await;
        self.expose_host_ports(false).await;
        self.release_containers().await;
        self.remove_sandbox().await;
        self.node.database.flush().await;
        drop(address);
        // Its successor waits only for it, so one that never started must pass the wait on.
        let previous = self.wanted.borrow().assigned.previous;
        if let Some(previous) = ahead.iter().find(|other| Some(other.id) == previous) {
            previous.over().await;
        }
        // And the files, likewise.
        if let Err(cause) = self.take_over_files(false).await {
            tracing::warn!(alloc = %self.id.short(), "{cause}");
        }
        failpoint::reach(Step::AllocationOver);
        let is_given_up = self.wanted.borrow().is_given_up;
        self.update(|progress| {
            let failed = progress.status.tasks.values().any(|task| task.failed);
            progress.status.client = match failed {
                _ if is_given_up => ClientStatus::Lost,
                true => ClientStatus::Failed,
                false => ClientStatus::Complete,
            };
        });
    }

    fn receive(&self) {
        if !self.progress.borrow().status.tasks.is_empty() {
            return;
        }
        let mut state = TaskState::default();
        state.record(event(EventKind::Received, "Task received by client"));
        let spec = self.wanted.borrow().spec.clone();
        let tasks = spec.replace.tasks.keys().map(|name| (name.clone(), state.clone()));
        self.update(|progress| {
            progress.status.tasks = tasks.collect();
            progress.boot_id.clone_from(&self.node.boot_id);
        });
    }

    pub(super) fn living_tasks(&self) -> Vec<TaskName> {
        let tasks = &self.progress.borrow().status.tasks;
        let living = tasks.iter().filter(|(_, task)| task.phase != TaskPhase::Dead);
        living.map(|(name, _)| name.clone()).collect()
    }

    fn needs_address(&self) -> bool {
        self.wanted.borrow().assigned.grant.bridge_address
    }

    /// The scheduler hands on a stopping allocation's ports and address at once; here we wait.
    async fn admit(
        &self,
        ahead: &[Arc<Self>],
        address: &mut Option<OwnedSemaphorePermit>,
        recovering: bool,
    ) {
        if recovering {
            self.await_host_addresses().await;
        }
        for other in ahead {
            other.over().await;
        }
        while self.needs_address() && address.is_none() {
            let addresses = self.node.bridge_addresses();
            // After a reboot, an old subnet's allocations all need addresses of the new one.
            if recovering && addresses.available_permits() == 0 {
                let text =
                    "Waiting for an address: the bridge has none free; widen bridge_network_subnet";
                self.note_network(text, true);
            }
            *address = addresses.acquire_owned().await.ok();
        }
        self.await_server().await;
    }

    async fn prepare(&self) -> Result<(), String> {
        let is_first_time =
            |task: &TaskState| task.events.iter().all(|it| it.kind == EventKind::Received);
        let is_first_time = self.progress.borrow().status.tasks.values().all(is_first_time);
        if is_first_time {
            self.announce(EventKind::TaskSetup, "Building Task Directory");
        }
        self.take_over_files(is_first_time).await?;
        self.make_sandbox().await?;
        self.require_services()?;
        self.expose_host_ports(true).await;
        self.node.database.flush().await;
        failpoint::reach(Step::NetworkSaved);
        let (path, dir) = (self.private_dir(), self.dir.clone());
        let create = move || {
            fs::create_dir_all(&path).map_err(|cause| DirError::Create { path, cause })?;
            dir.create()
        };
        blocking(create).await.map_err(|error| error.to_string())?;
        self.write_payloads().await?;
        failpoint::reach(Step::DirectoriesMade);
        self.write_network_files().await
    }

    fn fail_setup(&self, cause: &str) {
        tracing::warn!(alloc = %self.id.short(), "cannot set up the allocation: {cause}");
        self.update(|progress| {
            for task in
                progress.status.tasks.values_mut().filter(|task| task.phase != TaskPhase::Dead)
            {
                task.record(event(EventKind::SetupFailure, cause));
                bury(task, true);
            }
        });
    }

    async fn remove(&self) {
        match self.node.clone().remove_files(self.id).await {
            Ok(()) => {
                failpoint::reach(Step::FilesRemoved);
                self.node.database.write(Record::forget(self.id));
            }
            // The record stays, so the next start of the agent tries again.
            Err(error) => tracing::warn!("{error}"),
        }
        self.node.allocations.send_modify(|all| drop(all.remove(&self.id)));
    }
}
