//! The agent dies while it starts a container, and while it stops one.

use failpoint::Step;
use testkit::{isolated, wait_until};

use super::{Dockerd, SERVES, job, task, wait_for_page};
use crate::harness::{Agent, BRIDGE, FAILPOINT_FILE, NO_RETRY};

fn crash_at(agent: &mut Agent, step: Step, args: &[&str]) {
    agent.host.write(FAILPOINT_FILE, format!("{step:?}"));
    agent.cli(args);
    wait_until(&format!("the agent to reach {step:?}"), || agent.process().has_ended());
    agent.start_again();
}

#[test]
fn a_container_starts_once_and_leaves_nothing_though_the_agent_dies() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let mut agent = Agent::start(host, "");
        let serves = task("t", "", &format!("echo ran >> /alloc/runs; {SERVES}"));
        let serves = serves.replace("config {", "kill_signal = \"SIGKILL\"\nconfig {");
        host.write("web.hcl", job("web", &format!("{BRIDGE}\n{NO_RETRY}\n{serves}")));
        for (start, stop) in
            [(Step::ShimSpawned, Step::TaskEnded), (Step::TaskStarted, Step::NetworkCondemned)]
        {
            crash_at(&mut agent, start, &["job", "run", "-detach", "web.hcl"]);
            let [alloc] = agent.wait_for("web", "running");
            wait_for_page(host, alloc.port("http"));
            assert_eq!(host.sh(&format!("cat data/alloc/{}/alloc/runs", alloc.id)), "ran\n");
            assert_eq!(docker.containers().len(), 2);
            crash_at(&mut agent, stop, &["job", "stop", "-purge", "-detach", "web"]);
            docker.wait_until_empty();
            wait_until("the files to go", || host.sh("ls data/alloc").is_empty());
        }
    });
}
