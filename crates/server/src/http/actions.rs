//! Lists a job's actions. Nodes run them.

use api::view::JobAction;
use axum::response::Response;

use super::query::{JobPath, Query};
use super::{Failure, jobs};
use crate::state::State;

pub(super) async fn list(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        let job = state.visible_job(&id).ok_or_else(|| Failure::not_found("job not found"))?;
        let mut all = Vec::new();
        for group in &job.current.job.groups {
            for task in &group.tasks {
                all.extend(task.actions.iter().cloned().map(|action| JobAction {
                    name: action.name,
                    command: action.command,
                    args: action.args,
                    task_name: task.name.to_string(),
                    task_group_name: group.name.to_string(),
                }));
            }
        }
        Ok(all)
    };
    query.block(|state| jobs::changed(state, &id), view).await
}
