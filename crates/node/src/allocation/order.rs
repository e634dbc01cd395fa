//! Which of a group's tasks may start, and which must stop.
//!
//! Every answer follows from what is stored, so a restarted agent gives the same ones.

use model::{AllocSpec, Hook, Lifecycle, TaskName, TaskPhase, TaskState};

use crate::record::{Progress, Runs};

/// Why a task must stop for good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Stopped,
    SiblingFailed(TaskName),
    LeaderDead,
    MainTasksDead,
}

pub(super) struct Order<'a> {
    pub spec: &'a AllocSpec,
    pub progress: &'a Progress,
    pub is_stopped: bool,
}

struct Member<'a> {
    name: &'a TaskName,
    hook: Option<Hook>,
    is_sidecar: bool,
    is_leader: bool,
    is_proxy: bool,
    state: &'a TaskState,
    runs: Runs,
}

impl Member<'_> {
    fn is_dead(&self) -> bool {
        self.state.phase == TaskPhase::Dead
    }

    fn is_poststop(&self) -> bool {
        self.hook == Some(Hook::Poststop)
    }

    /// Whether those that follow it need wait no longer. A reboot or an ordered restart begins a
    /// new round; a crash does not.
    fn has_begun(&self) -> bool {
        match self.state.phase {
            TaskPhase::Pending => self.state.started.is_some() && self.runs.last_ended.is_some(),
            TaskPhase::Running => !self.runs.restart_ordered,
            TaskPhase::Dead => true,
        }
    }

    /// The leader is stopped first, and sidecars last.
    fn turn(&self) -> u8 {
        if self.is_leader { 0 } else { 1 + u8::from(self.is_sidecar) }
    }
}

impl Order<'_> {
    /// Why all tasks but the poststop ones must stop.
    pub(super) fn ending(&self) -> Option<Halt> {
        let all = || self.members().filter(|task| !task.is_poststop());
        if self.is_stopped {
            Some(Halt::Stopped)
        } else if let Some(failed) = all().find(|task| task.state.failed) {
            Some(Halt::SiblingFailed(failed.name.clone()))
        } else if all().any(|task| task.is_leader && task.is_dead()) {
            Some(Halt::LeaderDead)
        } else {
            all().all(|task| task.is_sidecar || task.is_dead()).then_some(Halt::MainTasksDead)
        }
    }

    pub(super) fn halt(&self, name: &TaskName) -> Option<Halt> {
        let is_spared = self.member(name)?.is_poststop() && self.owes_poststop();
        self.ending().filter(|_| !is_spared)
    }

    /// There is nothing to clean up after an allocation that never tried to run a task.
    pub(super) fn owes_poststop(&self) -> bool {
        self.members().any(|task| task.is_poststop() && !task.is_dead())
            && self.members().any(|task| task.state.started.is_some() || task.state.failed)
    }

    pub(super) fn may_start(&self, name: &TaskName) -> bool {
        let Some(task) = self.member(name) else { return false };
        let of = |hook| self.members().filter(move |other| other.hook == hook);
        let is_prepared = || {
            let is_ready = |it: Member| if it.is_sidecar { it.has_begun() } else { it.is_dead() };
            of(Some(Hook::Prestart)).all(is_ready)
        };
        match task.hook {
            _ if task.runs.last_ended.is_some() => true,
            Some(Hook::Poststop) => {
                self.members().all(|it| it.is_poststop() || it.is_proxy || it.is_dead())
            }
            _ if task.is_proxy => true,
            _ if self.members().any(|other| other.is_proxy && !other.has_begun()) => false,
            // Run again, it must not work under the tasks that it prepares for.
            Some(Hook::Prestart) => {
                task.is_sidecar || of(None).all(|main| !main.runs.restart_ordered)
            }
            None => is_prepared(),
            Some(Hook::Poststart) => is_prepared() && of(None).all(|main| main.has_begun()),
        }
    }

    /// Whether the tasks that are to end before it have.
    pub(super) fn may_be_killed(&self, name: &TaskName) -> bool {
        let Some(task) = self.member(name) else { return true };
        if task.is_proxy {
            // It outlives every other task, or in a restart those that restart with it.
            let is_last = self.halt(name).is_some();
            let is_ending = |it: &Member| match is_last {
                true => !it.is_dead(),
                false => it.runs.restart_ordered && it.state.phase == TaskPhase::Running,
            };
            return !self.members().any(|other| !other.is_proxy && is_ending(&other));
        }
        let mut earlier = self.members().filter(|other| other.turn() < task.turn());
        self.halt(name).is_none() || earlier.all(|other| other.is_dead() || other.is_poststop())
    }

    /// Whether its work is done once it exits with 0.
    pub(super) fn runs_to_an_end(&self, name: &TaskName) -> bool {
        match self.spec.replace.tasks.get(name).and_then(|task| task.lifecycle) {
            Some(Lifecycle { sidecar, .. }) => !sidecar,
            None => self.spec.replace.kind.is_batch(),
        }
    }

    fn member(&self, name: &TaskName) -> Option<Member<'_>> {
        let (name, state) = self.progress.status.tasks.get_key_value(name)?;
        let lifecycle = self.spec.replace.tasks.get(name)?.lifecycle;
        Some(Member {
            name,
            hook: lifecycle.map(|lifecycle| lifecycle.hook),
            is_sidecar: lifecycle.is_some_and(|lifecycle| lifecycle.sidecar),
            is_proxy: self.spec.replace.tasks.get(name)?.driver.proxy().is_some(),
            is_leader: self.spec.in_place.get(name)?.leader,
            state,
            runs: self.progress.runs.get(name).copied().unwrap_or_default(),
        })
    }

    fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.progress.status.tasks.keys().filter_map(|name| self.member(name))
    }
}
