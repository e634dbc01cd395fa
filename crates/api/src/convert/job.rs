//! The `job` block.

use std::collections::BTreeSet;

use model::{DEFAULT, JobId, JobKind, MigratePolicy, ReschedulePolicy, UpdatePolicy};

use super::field::{Field, given};
use super::{constraint, family, group, policy, preference};
use crate::job as wire;

const MAX_GROUPS: usize = 1000;

/// The most allocations that one job may ask for.
pub(super) const MAX_COUNT: u32 = 50_000;

pub(super) fn read(job: &wire::Job, at: &Field) -> Option<model::Job> {
    let wire::Job {
        region,
        namespace,
        id,
        name,
        r#type,
        priority,
        all_at_once,
        datacenters,
        node_pool,
        constraints,
        affinities,
        task_groups,
        update,
        multiregion,
        spreads,
        periodic,
        parameterized_job,
        reschedule,
        migrate,
        meta,
        ui,
        stop,
        parent_id,
        dispatched,
        dispatch_idempotency_token,
        payload,
        consul_namespace,
        vault_namespace,
        version_tag,
        // The server writes these; they come back when an inspected job is submitted again.
        nomad_token_id: _,
        status: _,
        status_description: _,
        stable: _,
        version: _,
        submit_time: _,
        create_index: _,
        modify_index: _,
        job_modify_index: _,
    } = job;

    at.refuse_used(&[
        (given(all_at_once).is_some(), "AllAtOnce", "all_at_once", "Remove it."),
        (multiregion.is_some(), "Multiregion", "multiregion", "Submit the job to each region."),
        (given(consul_namespace).is_some(), "ConsulNamespace", "ConsulNamespace", "Remove it."),
        (given(vault_namespace).is_some(), "VaultNamespace", "VaultNamespace", "Remove it."),
        (given(version_tag).is_some(), "VersionTag", "VersionTag", "Remove it."),
    ]);
    if given(ui).is_some() {
        at.key("UI").warn("`ui` has no effect, and is not kept: there is no web interface", None);
    }

    let id_text = given(id).or(given(name)).map_or("", String::as_str);
    let id = at.key("ID").name::<JobId>("job ID", id_text);
    let namespace = given(namespace).map_or(DEFAULT, String::as_str);
    let namespace = at.key("Namespace").name("namespace", namespace);
    let name = given(name).map_or(id_text, String::as_str);
    if name.contains(char::is_control) {
        at.key("Name").error(format!("the job name {name:?} holds a control character"), None);
    }
    let kind = given(r#type).map_or(JobKind::Service, |word| at.key("Type").word("job type", word));
    super::per_node::check(job, kind, at);
    let reschedule = policy::merge_reschedule(
        ReschedulePolicy::default_for(kind),
        reschedule.as_ref().filter(|_| !kind.is_per_node()),
        &at.key("Reschedule"),
    );
    let at_update = at.key("Update");
    let update = super::update::merge(UpdatePolicy::default(), update.as_ref(), kind, &at_update);
    let at_migrate = at.key("Migrate");
    let migrate =
        super::moving::merge_migrate(MigratePolicy::default(), migrate, kind, &at_migrate);
    let groups = read_groups(
        task_groups,
        kind,
        reschedule,
        (update, &at_update),
        (migrate, &at_migrate),
        at,
    );
    let priority =
        given(priority).map_or(50, |n| at.key("Priority").number("priority", *n, 1..=100));
    let datacenters = read_datacenters(datacenters, &at.key("Datacenters"));
    let constraints = constraint::read_all(constraints, at);
    let preferences = preference::read(affinities, spreads, at);
    let meta = at.key("Meta").variables(meta);
    let periodic = periodic.as_ref().map(|it| family::read_periodic(it, &at.key("Periodic")));
    let parameterized = (parameterized_job.as_ref())
        .map(|it| family::read_parameterized(it, &at.key("ParameterizedJob")));
    let token = given(dispatch_idempotency_token);
    let origin = family::read_origin(given(parent_id), *dispatched, token, given(payload), at);
    Some(model::Job {
        id: id?.within(namespace?),
        name: name.to_owned(),
        region: given(region).map_or("global", String::as_str).to_owned(),
        kind,
        stop: stop.unwrap_or(false),
        priority,
        datacenters,
        node_pool: given(node_pool).map_or(DEFAULT, String::as_str).to_owned(),
        constraints,
        preferences,
        meta,
        groups,
        periodic,
        parameterized,
        origin,
    })
}

fn read_datacenters(names: &[String], at: &Field) -> Vec<String> {
    if let Some(position) = names.iter().position(String::is_empty) {
        at.item(position).error("a datacenter's name is empty", None);
    }
    if names.is_empty() { vec!["*".to_owned()] } else { names.to_vec() }
}

fn read_groups(
    groups: &[wire::TaskGroup],
    kind: JobKind,
    reschedule: ReschedulePolicy,
    update: (UpdatePolicy, &Field),
    migrate: (MigratePolicy, &Field),
    job: &Field,
) -> Vec<model::Group> {
    if groups.is_empty() {
        job.error("the job has no `group`", None);
    }
    let mut names = BTreeSet::new();
    let mut total = 0;
    let mut read = Vec::new();
    for (group, at) in job.key("TaskGroups").items("groups", groups, MAX_GROUPS) {
        let Some(group) = group::read(group, kind, reschedule, update, migrate, &at) else {
            continue;
        };
        at.key("Name").unique("group name", group.name.as_str(), &mut names);
        if total <= MAX_COUNT && total + group.count > MAX_COUNT {
            let message = format!("the groups' `count` adds up to more than {MAX_COUNT}");
            at.key("Count").error(message, None);
        }
        total += group.count;
        read.push(group);
    }
    read
}
