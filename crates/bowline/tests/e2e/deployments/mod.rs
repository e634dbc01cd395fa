//! Deployments, and a job's versions.

mod canaries;
mod health;
mod nomad_cli;
mod rolling;
mod versions;

use serde_json::Value;
use testkit::eventually;

use crate::harness::story::WAITS;
use crate::harness::{Agent, Alloc, NO_RETRY, shell_job};

/// For an `update` block: an allocation is healthy soon after it starts.
const QUICK: &str = "min_healthy_time = \"100ms\"";
/// For an `update` block: nothing is healthy until [`Agent::call_healthy`].
const MANUAL: &str = "health_check = \"manual\"";

/// The job `web`, which rolls one at a time unless `update` says otherwise.
fn web(count: u32, update: &[&str], script: &str) -> String {
    let group = format!("count = {count}\n{NO_RETRY}\nupdate {{\n{}\n}}", update.join("\n"));
    shell_job("web", &group, script).replace(crate::harness::AT_ONCE, "")
}

/// A script that differs for each `word`, and waits.
fn says(word: &str) -> String {
    format!(": {word}; {WAITS}")
}

impl Agent<'_> {
    /// Waits for `web`'s newest deployment to have a description that starts so.
    #[track_caller]
    fn deployment(&self, description: &str) -> Value {
        eventually(description, || {
            let latest = self.get("/v1/job/web/deployment");
            latest["StatusDescription"].as_str()?.starts_with(description).then_some(latest)
        })
    }

    #[track_caller]
    fn deployment_id(&self) -> String {
        self.deployment("")["ID"].as_str().expect("an id").to_owned()
    }

    /// Of the allocations that should run, sorted, once the server has done what it can.
    #[track_caller]
    fn versions(&self) -> Vec<u64> {
        self.settle("web");
        let mut versions: Vec<_> = self.wanted().iter().map(|it| it.job_version).collect();
        versions.sort_unstable();
        versions
    }

    fn wanted(&self) -> Vec<Alloc> {
        let allocs = self.allocs("web").into_iter();
        allocs.filter(|it| it.desired_status == "run" && !it.is_over()).collect()
    }

    /// Says so of all that is in the newest deployment.
    #[track_caller]
    fn call_healthy(&self) {
        self.settle("web");
        let id = self.deployment_id();
        let members = self.wanted().into_iter().filter(|it| it.deployment_id == id);
        let ids: Vec<_> = members.map(|it| it.id.clone()).collect();
        let body = serde_json::json!({"DeploymentID": id, "HealthyAllocationIDs": ids});
        let route = format!("/v1/deployment/allocation-health/{id}");
        self.request("PUT", &route, &[], &body.to_string()).json();
    }
}
