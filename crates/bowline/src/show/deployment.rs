//! A deployment, in a list and in full.

use api::view::{AllocationStub, Deployment};

use super::{Listed, Style, pairs, row, section, table, units};

impl Listed for Deployment {
    fn header(_: Style) -> Vec<&'static str> {
        vec!["ID", "Job ID", "Job Version", "Status", "Description"]
    }

    fn row(&self, style: Style) -> Vec<String> {
        row![
            style.id(&self.id),
            self.job_id,
            self.job_version,
            self.status,
            self.status_description
        ]
    }
}

pub(crate) fn describe(deployment: &Deployment, style: Style) -> String {
    let overview = Deployment::header(style).into_iter().zip(deployment.row(style));
    pairs(overview.map(|(name, value)| row![name, value]))
        + &section("Deployed", &groups(deployment))
}

/// As in Nomad, a column that no group uses is left out.
fn groups(deployment: &Deployment) -> String {
    let states = || deployment.task_groups.values();
    let reverts = states().any(|group| group.auto_revert);
    let canaries = states().any(|group| group.desired_canaries > 0);
    let columns = [
        ("Task Group", true),
        ("Auto Revert", reverts),
        ("Promoted", canaries),
        ("Desired", true),
        ("Canaries", canaries),
        ("Placed", true),
        ("Healthy", true),
        ("Unhealthy", true),
        ("Progress Deadline", states().any(|group| group.progress_deadline > 0)),
    ];
    let rows = deployment.task_groups.iter().map(|(name, it)| {
        let promoted = if it.desired_canaries > 0 { it.promoted.to_string() } else { "N/A".into() };
        let cells = row![
            name,
            it.auto_revert,
            promoted,
            it.desired_total,
            it.desired_canaries,
            it.placed_allocs,
            it.healthy_allocs,
            it.unhealthy_allocs,
            units::optional_date(it.require_progress_by),
        ];
        cells.into_iter().zip(columns).filter(|(_, (_, used))| *used).map(|(it, _)| it).collect()
    });
    let header: Vec<_> = columns.iter().filter(|(_, used)| *used).map(|(name, _)| *name).collect();
    table(&header, rows)
}

pub(crate) fn health(alloc: &AllocationStub) -> &'static str {
    match alloc.deployment_status.as_ref().and_then(|status| status.healthy) {
        Some(true) => "healthy",
        Some(false) => "unhealthy",
        None => "unset",
    }
}

/// For an allocation's overview.
pub(crate) fn membership(alloc: &AllocationStub, style: Style) -> Vec<Vec<String>> {
    if alloc.deployment_id.is_empty() {
        return Vec::new();
    }
    let mut rows = vec![
        row!["Deployment ID", style.id(&alloc.deployment_id)],
        row!["Deployment Health", health(alloc)],
    ];
    if let Some(status) = &alloc.deployment_status {
        rows.extend((!status.cause.is_empty()).then(|| row!["Unhealthy Because", status.cause]));
        rows.extend(status.canary.then(|| row!["Canary", true]));
    }
    rows
}
