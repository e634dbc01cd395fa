//! The table for each kind of list.

use api::view::{AllocationStub, Evaluation, JobStub, NodeStub};

use super::{Style, row, section, table, units};

pub(crate) trait Listed: Sized {
    fn header(style: Style) -> Vec<&'static str>;

    fn row(&self, style: Style) -> Vec<String>;

    fn table(all: &[Self], style: Style) -> String {
        table(&Self::header(style), all.iter().map(|each| each.row(style)))
    }
}

impl Listed for JobStub {
    fn header(_: Style) -> Vec<&'static str> {
        vec!["ID", "Type", "Priority", "Status", "Submit Date"]
    }

    fn row(&self, _: Style) -> Vec<String> {
        let marks = [(self.periodic, "/periodic"), (self.parameterized_job, "/parameterized")];
        let marks: String = marks.iter().filter(|(is, _)| *is).map(|(_, mark)| *mark).collect();
        let kind = format!("{}{marks}", self.r#type);
        row![self.id, kind, self.priority, job_status(self), units::date(self.submit_time)]
    }

    fn table(all: &[Self], style: Style) -> String {
        let is_mixed = all.iter().any(|job| job.namespace != all[0].namespace);
        let mut header = Self::header(style);
        header.splice(1..1, is_mixed.then_some("Namespace"));
        let rows = all.iter().map(|job| {
            let mut row = job.row(style);
            row.splice(1..1, is_mixed.then(|| job.namespace.clone()));
            row
        });
        table(&header, rows)
    }
}

impl Listed for AllocationStub {
    fn header(style: Style) -> Vec<&'static str> {
        let ids: &[_] = if style.verbose {
            &["ID", "Eval ID", "Node ID", "Node Name"]
        } else {
            &["ID", "Node ID"]
        };
        [ids, &["Task Group", "Version", "Desired", "Status", "Created", "Modified"]].concat()
    }

    fn row(&self, style: Style) -> Vec<String> {
        let ids = if style.verbose {
            row![self.id, self.eval_id, self.node_id, self.node_name]
        } else {
            row![style.id(&self.id), style.id(&self.node_id)]
        };
        let state =
            row![self.task_group, self.job_version, self.desired_status, self.client_status];
        [ids, state, row![style.moment(self.create_time), style.moment(self.modify_time)]].concat()
    }
}

impl Listed for NodeStub {
    fn header(style: Style) -> Vec<&'static str> {
        let more: &[_] = if style.verbose { &["Address", "Version"] } else { &[] };
        [&["ID", "Node Pool", "DC", "Name", "Class"], more, &["Drain", "Eligibility", "Status"]]
            .concat()
    }

    fn row(&self, style: Style) -> Vec<String> {
        [
            row![style.id(&self.id), self.node_pool, self.datacenter, self.name, self.node_class],
            if style.verbose { row![self.address, self.version] } else { Vec::new() },
            row![self.drain, self.scheduling_eligibility, self.status],
        ]
        .concat()
    }
}

impl Listed for Evaluation {
    fn header(_: Style) -> Vec<&'static str> {
        let about = ["ID", "Priority", "Triggered By", "Job ID", "Namespace", "Node ID"];
        [&about[..], &["Status", "Placement Failures"]].concat()
    }

    fn row(&self, style: Style) -> Vec<String> {
        let (id, node) = (style.id(&self.id), style.id(&self.node_id));
        let about = row![id, self.priority, self.triggered_by, self.job_id, self.namespace, node];
        [about, row![self.status, !self.failed_groups.is_empty()]].concat()
    }
}

pub(crate) fn job_status(job: &JobStub) -> String {
    format!("{}{}", job.status, if job.stop { " (stopped)" } else { "" })
}

/// The last section of a job's or a node's status.
pub(crate) fn allocations(allocs: &[AllocationStub], style: Style) -> String {
    if allocs.is_empty() {
        return section("Allocations", "No allocations placed");
    }
    section("Allocations", &AllocationStub::table(allocs, style))
}
