//! Tells a running task that its files have changed.

use std::sync::Arc;
use std::time::Duration;

use model::{ChangeScript, EventKind, OnChange, Template, format_duration};

use super::site::Site;
use crate::allocation::event;
use crate::allocation::task::Task;

/// A random pause, so that a job's allocations do not all restart at once.
pub(super) fn splay<'a>(changed: impl Iterator<Item = &'a Arc<Template>>) -> Duration {
    let acting = changed.filter(|template| template.on_change != OnChange::Noop);
    let longest = acting.map(|template| template.splay).max().unwrap_or_default();
    longest * u32::try_from(model::random_seed() % 1000).unwrap_or(0) / 1000
}

/// A restart stands in for all the rest, and what several templates ask for is done once.
pub(super) async fn carry_out(task: &Task<'_>, site: &Site, changed: Vec<Arc<Template>>) {
    let mut actions: Vec<&OnChange> = Vec::new();
    for template in &changed {
        actions.extend(Some(&template.on_change).filter(|action| !actions.contains(action)));
    }
    if actions.contains(&&OnChange::Restart) {
        actions = vec![&OnChange::Restart];
    }
    let (allocation, name) = (task.allocation, task.name);
    for action in actions {
        let done = match action {
            OnChange::Noop => Ok(()),
            OnChange::Restart => {
                allocation.restart_task(name, "Template with change_mode restart re-rendered").await
            }
            OnChange::Signal(signal) => {
                let reason = format!("Template re-rendered. Sending {signal}");
                allocation.signal_task(name, *signal, &reason).await
            }
            OnChange::Script(script) => {
                run_script(task, site, script).await;
                Ok(())
            }
        };
        done.unwrap_or_else(|why| task.note(&format!("Template re-rendered, but {why}")));
    }
}

/// What it prints may be a secret, so it is not kept.
async fn run_script(task: &Task<'_>, site: &Site, script: &ChangeScript) {
    let run = async {
        let resolve = |text| site.scope.resolve_strictly(text);
        let args = script.args.iter().map(resolve).collect::<Result<_, _>>()?;
        let command = (resolve(&script.command)?, args);
        let session = task.allocation.exec_in(task.name, command, false).await;
        match session.map_err(|why| why.to_string())?.finish(0).await.code {
            Some(0) => Ok(()),
            Some(code) => Err(format!("exit code {code}")),
            None => Err("its exit code is unknown".to_owned()),
        }
    };
    let late = |_| Err(format!("it took longer than {}", format_duration(script.timeout)));
    let outcome = tokio::time::timeout(script.timeout, run).await.unwrap_or_else(late);
    let subject = format!("Template re-rendered. The script {:?}", script.command.raw());
    let message = match &outcome {
        Ok(()) => format!("{subject} succeeded"),
        Err(why) => format!("{subject} failed: {why}"),
    };
    task.update(|state, _| {
        state.record(event(EventKind::Template, &message));
        state.failed |= outcome.is_err() && script.fail_on_error;
    });
}
