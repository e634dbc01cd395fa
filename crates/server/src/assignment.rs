//! What one node is told to have.

use std::collections::{BTreeMap, BTreeSet};

use model::protocol::{AssignedAlloc, AssignedGroup, Assignment, Generation};
use model::{
    Allocation, Desired, HealthCheck, HealthTest, Index, MigrateCheck, MigratePolicy, NodeId,
    UpdatePolicy,
};

use crate::state::State;

/// Only what has changed after the commit `since`, if one is given.
pub(crate) fn assignment(state: &State, node: NodeId, since: Option<Index>) -> Option<Assignment> {
    let cluster = state.cluster?;
    let mut groups = BTreeMap::new();
    let mut finished = BTreeSet::new();
    let all = state.on_node.get(&node).into_iter().flat_map(|work| &work.allocations);
    let changed = all.filter(|(_, changed)| Some(**changed) > since);
    for allocation in changed.filter_map(|(id, _)| state.allocation(*id)) {
        if !allocation.is_assigned() {
            finished.insert(allocation.id);
            continue;
        }
        // Leaving an allocation out would stop it, so a damaged store gives no assignment at all.
        let job = &state.version_of(allocation)?.job;
        let group = job.group(&allocation.group)?;
        let assigned = groups.entry((allocation.job_index, &group.name)).or_insert_with(|| {
            AssignedGroup { spec: model::classify(job, group).0, allocations: Vec::new() }
        });
        assigned.allocations.push(AssignedAlloc {
            id: allocation.id,
            ordinal: allocation.ordinal,
            grant: allocation.grant.clone(),
            stop: allocation.desired != Desired::Run,
            no_shutdown_delay: allocation.no_shutdown_delay,
            previous: allocation.previous,
            health_test: deployment_test(allocation, &group.update)
                .or_else(|| migration_test(allocation, &group.migrate)),
        });
    }
    let generation = Generation { cluster: cluster.id, epoch: cluster.epoch, index: state.index };
    Some(Assignment { generation, groups: groups.into_values().collect(), finished })
}

fn migration_test(allocation: &Allocation, policy: &MigratePolicy) -> Option<HealthTest> {
    allocation.is_migrant.then_some(HealthTest {
        deployment: None,
        with_checks: policy.health_check == MigrateCheck::Checks,
        min_healthy_time: policy.min_healthy_time,
        deadline: policy.healthy_deadline,
    })
}

fn deployment_test(allocation: &Allocation, policy: &UpdatePolicy) -> Option<HealthTest> {
    (policy.health_check != HealthCheck::Manual).then_some(HealthTest {
        deployment: Some(allocation.trial.as_ref()?.deployment),
        with_checks: policy.health_check == HealthCheck::Checks,
        min_healthy_time: policy.min_healthy_time,
        deadline: policy.healthy_deadline,
    })
}
