//! Templates, and the variables that they read.

mod beside_nomad;
mod changes;
mod confinement;
mod files;
mod variables;

use std::path::PathBuf;

use testkit::{Host, eventually, wait_until};

use crate::harness::story::with_task;
use crate::harness::{Agent, Alloc, NO_RETRY, shell_job};

/// Of the variable that [`Agent::set`] writes.
const ITEM: &str = r#"{{ with nomadVar "nomad/jobs/web" }}{{ .v }}{{ end }}"#;

/// A `template` block with no splay. `more` is more text for it.
fn template(destination: &str, data: &str, more: &str) -> String {
    format!(
        "template {{\n destination = {destination:?}\n data = {data:?}\n splay = \"0s\"\n {more}\n}}\n"
    )
}

/// The job `web`, whose first failure is final.
fn web(templates: &str, script: &str) -> String {
    with_task(&shell_job("web", NO_RETRY, script), templates)
}

fn task_dir(host: &Host, alloc: &Alloc) -> PathBuf {
    host.dir().join(format!("data/alloc/{}/t", alloc.id))
}

impl Agent<'_> {
    #[track_caller]
    fn set(&self, value: &str) {
        self.cli(&["var", "put", "-force", "nomad/jobs/web", &format!("v={value}")]).succeeds();
    }

    #[track_caller]
    fn wait_until_told(&self, job: &str, text: &str) -> Alloc {
        eventually(&format!("an event with {text:?}"), || {
            self.allocs(job).into_iter().find(|alloc| {
                let mut events = alloc.task_states.values().flat_map(|task| &task.events);
                events.any(|event| event.display_message.contains(text))
            })
        })
    }

    #[track_caller]
    fn wait_for_file(&self, alloc: &Alloc, path: &str, text: &str) {
        let file = task_dir(self.host, alloc).join(path);
        wait_until(&format!("{path} to hold {text:?}"), || {
            std::fs::read_to_string(&file).is_ok_and(|found| found == text)
        });
    }
}
