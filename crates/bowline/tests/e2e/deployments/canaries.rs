//! Canaries run beside the old version, which is not touched until they are promoted.

use rustix::process::{Pid, Signal, kill_process};
use testkit::{isolated, wait_until};

use super::{MANUAL, QUICK, says, web};
use crate::harness::story::is_alive;
use crate::harness::{Agent, NO_RETRY};

#[test]
fn only_healthy_canaries_can_be_promoted_and_they_then_keep_running() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(3, &[QUICK, "canary = 1"], &says("one"))).succeeds();
        host.write("next.hcl", web(3, &[MANUAL, "canary = 1"], &says("two")));
        agent.cli(&["plan", "next.hcl"]).exits(1).prints("(1 canary, 3 ignore)");
        agent.cli(&["run", "-detach", "next.hcl"]).succeeds();
        let [_, _, _, canary] = agent.wait_for("web", "running");
        let deployment = agent.deployment("Deployment is running but requires manual promotion");
        assert_eq!(deployment["TaskGroups"]["g"]["PlacedCanaries"][0], canary.id);

        agent.cli(&["job", "promote", "web"]).exits(1).complains("has 0/1 healthy allocations");
        agent.call_healthy();
        assert_eq!(agent.versions(), [0, 0, 0, 1]);
        agent.cli(&["job", "promote", "-group", "h", "web"]).exits(1).complains("no canaries");
        agent.cli(&["job", "promote", "-detach", "web"]).succeeds();
        assert_eq!(agent.versions(), [0, 1, 1]);
        agent.call_healthy();
        agent.call_healthy();
        agent.deployment("Deployment completed");
        assert!(is_alive(agent.pid(&canary)));
    });
}

#[test]
fn a_promotion_tells_only_what_comes_of_it() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(2, &[QUICK], &says("one"))).succeeds();
        agent.submit(&web(2, &[QUICK, "canary = 1"], &says("two")));
        wait_until("a healthy canary", || {
            agent.deployment("")["TaskGroups"]["g"]["HealthyAllocs"] == 1
        });
        let promoted = agent.cli(&["job", "promote", "web"]).succeeds();
        let told = promoted.never_says("manual promotion").stdout;
        for news in ["-> \"running\"", "is healthy"] {
            assert_eq!(told.matches(news).count(), 1, "{told}");
        }
    });
}

#[test]
fn auto_promote_swaps_a_whole_set_without_anyone_asking() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let update = [QUICK, "canary = 2", "auto_promote = true"];
        agent.run(&web(2, &update, &says("blue"))).succeeds();
        agent.run(&web(2, &update, &says("green"))).succeeds().prints("g true 2 2 2 2 0");
        assert_eq!((agent.versions(), agent.allocs("web").len()), (vec![1, 1], 4));
    });
}

#[test]
fn failing_a_deployment_removes_its_canaries_and_nothing_else() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(1, &[QUICK], &says("one"))).succeeds();
        let [old] = agent.wait_for("web", "running");
        agent.submit(&web(1, &[QUICK, "canary = 1"], &says("two")));
        assert_eq!(agent.versions(), [0, 1]);
        agent.cli(&["deployment", "fail", &agent.deployment_id()]).succeeds();
        assert_eq!(agent.versions(), [0]);

        agent.submit(&web(1, &[QUICK, "canary = 1", "auto_revert = true"], &says("three")));
        agent
            .cli(&["deployment", "fail", &agent.deployment_id()])
            .succeeds()
            .prints("Auto-reverted to job version 0");
        assert_eq!(agent.versions(), [3]);
        assert!(is_alive(agent.pid(&old)));
    });
}

#[test]
fn an_old_allocation_that_fails_meanwhile_obeys_its_own_version() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let retries = "restart { attempts = 0 }\nreschedule { delay = \"5s\" }";
        agent.run(&web(1, &[QUICK], &says("one")).replace(NO_RETRY, retries)).succeeds();
        let [old] = agent.wait_for("web", "running");
        agent.submit(&web(1, &[QUICK, "canary = 1"], &says("two")));
        let [_, _] = agent.wait_for("web", "running");
        let pid = Pid::from_raw(agent.pid(&old).cast_signed()).unwrap();
        kill_process(pid, Signal::KILL).unwrap();
        wait_until("its replacement", || agent.allocs("web").len() == 3);
        assert_eq!(agent.versions(), [0, 1]);
    });
}
