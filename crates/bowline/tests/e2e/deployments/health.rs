//! What counts as healthy.

use testkit::isolated;

use super::QUICK;
use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

fn task(name: &str, hook: &str, sidecar: bool, script: &str) -> String {
    format!(
        "task {name:?} {{\n driver = \"raw_exec\"
         lifecycle {{\n hook = {hook:?}\n sidecar = {sidecar}\n}}
         config {{\n command = \"/bin/sh\"\n args = [\"-c\", {script:?}]\n}}\n}}\n"
    )
}

/// A task that fails waits long for its restart.
fn web(group: &str, update: &str, script: &str) -> String {
    let policies =
        format!("restart {{ delay = \"10m\" }}\nupdate {{\nmax_parallel = 1\n{update}\n}}");
    shell_job("web", &format!("{group}\n{policies}"), script)
}

const STRICT: &str =
    "min_healthy_time = \"1s\"\nhealthy_deadline = \"2s\"\nprogress_deadline = \"0s\"";

#[test]
fn tasks_that_are_done_or_come_last_do_not_hold_health_back() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tasks = [
            task("before", "prestart", false, "true"),
            task("beside", "prestart", true, WAITS),
            task("after", "poststart", false, "true"),
            task("last", "poststop", false, "true"),
        ];
        agent.run(&web(&tasks.concat(), QUICK, WAITS)).succeeds().prints("is healthy");
    });
}

#[test]
fn a_sidecar_that_is_down_or_a_prestart_task_that_never_ends_is_unhealthy() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (aide, down) in [
            (task("aide", "poststart", true, "true"), "aide"),
            (task("wait", "prestart", false, WAITS), "t"),
        ] {
            agent.submit(&web(&aide, STRICT, WAITS));
            agent.deployment("Failed due to unhealthy allocations");
            let cause = agent.wanted()[0].deployment_status.clone().unwrap().cause;
            assert!(cause.ends_with(&format!("task {down:?} is not running")), "{cause}");
        }
    });
}

#[test]
fn job_restart_spares_the_rest_when_a_batch_does_not_get_well() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let broken = host.dir().join("broken");
        let script = format!("test -e {} && exit 1; {WAITS}", broken.display());
        agent.submit(&web("count = 2", STRICT, &script));
        let [_, spared] = agent.wait_for("web", "running");
        agent.pid(&spared);
        host.write("broken", "");
        let restart = agent.cli(&["job", "restart", "-on-error=fail", "web"]);
        restart.exits(1).complains("not healthy by the healthy_deadline of 2s");
        assert_eq!(agent.allocs("web")[1].task_states["t"].restarts, 0);

        host.sh("rm broken");
        agent.run(&web("count = 2", QUICK, WAITS)).succeeds();
        agent.cli(&["job", "restart", "web"]).succeeds();
        assert!(agent.wanted().iter().all(|it| it.task_states["t"].restarts == 1));
    });
}
