//! Nomad's own command line steers Bowline's deployments.

use testkit::isolated;

use super::{QUICK, says, web};
use crate::harness::Agent;

#[test]
fn the_real_nomad_command_deploys_promotes_reverts_and_scales() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let cli = |args: &[&str], input: &str| agent.nomad_with(args, input).succeeds();
        cli(&["job", "run", "-"], &web(1, &[QUICK], &says("one"))).prints("Status = successful");
        cli(&["job", "run", "-detach", "-"], &web(1, &[QUICK, "canary = 1"], &says("two")));
        let id = agent.deployment_id();
        testkit::wait_until("a healthy canary", || {
            agent.deployment("")["TaskGroups"]["g"]["HealthyAllocs"] == 1
        });
        cli(&["deployment", "list"], "").prints("web 1 running");
        cli(&["deployment", "pause", &id[..8]], "");
        cli(&["deployment", "status", &id[..8]], "").prints("paused").prints("g false 1 1 1 1 0");
        cli(&["deployment", "resume", "-detach", &id], "");
        cli(&["job", "promote", "web"], "").prints("Status = successful");
        cli(&["job", "history", "-p", "web"], "").prints("Canary: \"0\" => \"1\"");
        cli(&["job", "revert", "web", "0"], "").prints("Job Version = 2");
        cli(&["job", "scale", "web", "2"], "").prints("g 2 2 2 0");
        cli(&["job", "scaling-events", "-verbose", "web"], "").prints("g 2 1 false");
        cli(&["job", "deployments", "web"], "").prints("web 3 successful");
        cli(&["job", "allocs", "web"], "").prints("g 3 run running");
        cli(&["job", "status", "web"], "").prints("Latest Deployment");

        let update = [QUICK, "canary = 1", "auto_revert = true"];
        cli(&["job", "run", "-detach", "-"], &web(2, &update, &says("three")));
        cli(&["deployment", "fail", "-detach", &agent.deployment_id()], "")
            .prints("Auto-reverted to job version 3");
    });
}
