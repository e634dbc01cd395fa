//! How far a deployment lets the scheduler go.

use std::collections::BTreeMap;

use model::{Allocation, Deployment, DeploymentStatus, GroupName, Index, Job};

use crate::Input;

/// Where one group stands in the newest version's deployment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Nothing limits it: there is no deployment, or that succeeded.
    Free,
    Rolling,
    /// So many canaries run, and nothing else changes version.
    Canaries(u32),
    /// The canaries that there are stay, and nothing new starts.
    Paused(u32),
    Failed,
}

impl Stage {
    pub(crate) fn of(deployment: Option<&Deployment>, group: &GroupName) -> Self {
        let found = deployment.and_then(|it| Some((it.status, it.groups.get(group)?)));
        let Some((status, rollout)) = found else { return Self::Free };
        let canaries = if rollout.promoted { 0 } else { rollout.canaries };
        match status {
            DeploymentStatus::Successful => Self::Free,
            DeploymentStatus::Running if canaries == 0 => Self::Rolling,
            DeploymentStatus::Running => Self::Canaries(canaries),
            DeploymentStatus::Paused => Self::Paused(canaries),
            DeploymentStatus::Failed | DeploymentStatus::Cancelled => Self::Failed,
        }
    }

    /// Whether what runs an older version stays on it, even when it has to be replaced.
    pub(crate) fn holds_back(self) -> bool {
        !matches!(self, Self::Free | Self::Rolling)
    }

    pub(crate) fn canaries(self) -> u32 {
        match self {
            Self::Canaries(canaries) | Self::Paused(canaries) => canaries,
            Self::Free | Self::Rolling | Self::Failed => 0,
        }
    }
}

/// How many more of each group's allocations may be replaced, by the group's position.
#[derive(Clone, Default)]
pub(crate) struct Allowance(BTreeMap<usize, u32>);

impl Allowance {
    /// `holders` are the allocations that have the group's ordinals, live or not.
    pub(crate) fn set<'a>(
        &mut self,
        position: usize,
        stage: Stage,
        input: &Input,
        holders: impl Iterator<Item = &'a Allocation>,
    ) {
        let take = |left: u32, holder: &Allocation| match holder.is_healthy() {
            _ if holder.job_index != input.job.index => {
                left.saturating_sub((!holder.is_live()).into())
            }
            Some(false) => 0,
            Some(true) if holder.is_live() => left,
            _ => left.saturating_sub(1),
        };
        let most = input.job.job.groups[position].update.max_parallel;
        match stage {
            Stage::Free => {}
            Stage::Rolling => _ = self.0.insert(position, holders.fold(most, take)),
            _ => _ = self.0.insert(position, 0),
        }
    }

    pub(crate) fn limits(&self, position: usize) -> bool {
        self.0.contains_key(&position)
    }

    /// Notes one more allocation of unknown health. False if there was no room for it.
    pub(crate) fn take(&mut self, position: usize) -> bool {
        let Some(left) = self.0.get_mut(&position) else { return true };
        let had_room = *left > 0;
        *left = left.saturating_sub(1);
        had_room
    }

    pub(crate) fn is_spent(&self, position: usize) -> bool {
        self.0.get(&position) == Some(&0)
    }
}

/// The older versions on which a deployment holds allocations that have ended. Each has the newest one's groups in
/// the same positions, so that they are counted together.
pub(crate) fn held_versions(input: &Input) -> BTreeMap<Index, Job> {
    let mut jobs = BTreeMap::new();
    let is_held = |it: &&&Allocation| {
        it.job_index != input.job.index
            && !it.is_live()
            && it.next.is_none()
            && Stage::of(input.deployment, &it.group).holds_back()
    };
    for allocation in input.allocations.iter().filter(is_held) {
        let Some(old) = input.versions.get(&allocation.job_index) else { continue };
        jobs.entry(old.index).or_insert_with(|| {
            let groups = input.job.job.groups.iter();
            let groups = groups.map(|new| old.job.group(&new.name).unwrap_or(new).clone());
            Job { groups: groups.collect(), ..old.job.clone() }
        });
    }
    jobs
}
