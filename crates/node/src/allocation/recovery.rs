//! Takes up an allocation that an earlier agent left.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use drivers::{Exit, Recovered, Run};
use model::{EventKind, TaskExit, TaskName};
use rustix::process::Signal;

use super::Allocation;
use super::ending::Ending;
use super::lifecycle::RETRY;
use super::order::Halt;
use super::task::Task;
use crate::{blocking, interfaces};

impl Allocation {
    /// Records how the runs that are over ended, and gives those that go on.
    pub(super) async fn recover(&self) -> BTreeMap<TaskName, Run> {
        let has_rebooted = self.progress.borrow().is_from_before(&self.node.boot_id);
        let mut running = BTreeMap::new();
        for name in self.living_tasks() {
            let task = Task::new(self, &name);
            let runs_to_an_end = self.order(|order| order.runs_to_an_end(&name));
            let is_halted = task.halt() == Some(Halt::Stopped);
            let was_told = is_halted || task.state().withdrawn.is_some();
            let ending = match task.recover().await {
                Recovered::NotStarted => continue,
                Recovered::Running(run) => {
                    running.insert(name, run);
                    continue;
                }
                Recovered::Exited(exit) if was_told || exit.was_stopped => {
                    Ending::Stopped(Some(exit))
                }
                Recovered::Exited(exit) if was_cut_short(runs_to_an_end, exit, has_rebooted) => {
                    Ending::CutShort { exit, has_rebooted }
                }
                Recovered::Exited(exit) => Ending::Exited(exit),
            };
            task.finish(ending).await;
        }
        if has_rebooted {
            self.update(|progress| {
                progress.boot_id.clone_from(&self.node.boot_id);
                // Whatever they were waiting for to pass has gone with the old boot.
                progress.runs.values_mut().for_each(|runs| runs.last_ended = None);
            });
        }
        running
    }

    /// At boot the machine may not have its addresses yet, and a task that binds one would fail.
    /// If one stays away, the server stops the allocation.
    pub(super) async fn await_host_addresses(&self) {
        let mut description = self.node.description.clone();
        let mut missing = self.missing_host_address().await;
        if let Some(address) = missing {
            self.announce(EventKind::Network, &format!("Waiting for the node to have {address}"));
        }
        while missing.is_some() {
            let _ = tokio::time::timeout(RETRY, description.changed()).await;
            missing = self.missing_host_address().await;
        }
    }

    async fn missing_host_address(&self) -> Option<IpAddr> {
        let mut needed: BTreeSet<_> = self.wanted.borrow().host_addresses().collect();
        needed.first()?;
        for interface in blocking(interfaces).await.ok()? {
            needed.retain(|ip| interface.addresses.iter().all(|net| net.addr() != *ip));
        }
        needed.pop_first()
    }
}

/// Whether a run that ended while no agent watched was ended by the machine, not by its own doing.
fn was_cut_short(runs_to_an_end: bool, exit: Exit, has_rebooted: bool) -> bool {
    // A shutdown sends these to every process, and the shim lives long enough to record that.
    let of_shutdown = |status: TaskExit| {
        let signals = [Signal::TERM, Signal::HUP, Signal::KILL];
        !status.oom_killed && signals.iter().any(|signal| status.code == 128 + signal.as_raw())
    };
    match runs_to_an_end {
        // A container that restarts keeps its host's boot id, but loses its shims all the same.
        false => has_rebooted || exit.status.is_none(),
        true => has_rebooted && exit.status.is_none_or(of_shutdown),
    }
}
