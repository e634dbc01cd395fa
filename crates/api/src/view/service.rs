//! Services, and the results of their checks.

use model::{CheckState, CheckStatus, Index, Instance, OnUpdate, Registration};

use super::{text_or_empty, views};

views! {
    /// The services of one namespace.
    struct ServiceList {
        namespace: String,
        services: Vec<ServiceStub>,
    }

    struct ServiceStub {
        service_name: String,
        /// Of all its instances.
        tags: Vec<String>,
    }

    struct ServiceRegistration {
        id as "ID": String,
        service_name: String,
        namespace: String,
        node_id as "NodeID": String,
        datacenter: String,
        job_id as "JobID": String,
        alloc_id as "AllocID": String,
        tags: Vec<String>,
        address: String,
        port: u16,
        create_index: Index,
        modify_index: Index,
        /// Bowline's own: `passing`, `warning` or `critical`.
        health: String,
    }

    struct CheckResult {
        id as "ID": String,
        check: String,
        group: String,
        task: String,
        service: String,
        /// `healthiness`, or `readiness` for one that deployments ignore.
        mode: String,
        /// `pending`, `success`, `warning` or `failure`.
        status: String,
        status_code: u16,
        output: String,
        /// Seconds since 1970.
        timestamp: i64,
    }
}

impl From<&Instance> for ServiceRegistration {
    fn from(instance: &Instance) -> Self {
        let service = &instance.service;
        Self {
            id: service.id.clone(),
            service_name: service.name.clone(),
            namespace: instance.job.namespace.to_string(),
            node_id: instance.node.to_string(),
            datacenter: service.datacenter.clone(),
            job_id: instance.job.to_string(),
            alloc_id: instance.alloc.to_string(),
            tags: service.tags.clone(),
            address: service.address.clone(),
            port: service.port,
            create_index: instance.create_index,
            modify_index: instance.modify_index,
            health: service.health().to_string(),
        }
    }
}

impl CheckResult {
    /// `group` is the allocation's name.
    pub fn new(group: &str, service: &Registration, check: &CheckState) -> Self {
        let status = match check.status {
            CheckStatus::Pending => "pending",
            CheckStatus::Passing => "success",
            CheckStatus::Warning => "warning",
            CheckStatus::Critical => "failure",
        };
        let mode = if check.on_update == OnUpdate::Ignore { "readiness" } else { "healthiness" };
        Self {
            id: check.id.clone(),
            check: check.name.clone(),
            group: group.to_owned(),
            task: text_or_empty(service.task.as_ref()),
            service: service.name.clone(),
            mode: mode.to_owned(),
            status: status.to_owned(),
            status_code: check.http_status.unwrap_or(0),
            output: check.output.clone(),
            timestamp: check.checked.as_second(),
        }
    }
}
