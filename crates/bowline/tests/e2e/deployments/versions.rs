//! A job's history, and going back in it.

use testkit::isolated;

use super::{MANUAL, QUICK, says, web};
use crate::harness::Agent;
use crate::harness::story::is_alive;

#[test]
fn revert_runs_an_earlier_version_again_with_its_text() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for word in ["one", "two"] {
            agent.run(&web(1, &[QUICK], &says(word))).succeeds();
        }
        agent
            .cli(&["job", "history", "-p", "web"])
            .prints("Version = 1\nStable = true")
            .prints("=> \": two;");
        agent.cli(&["job", "revert", "web", "7"]).exits(1).complains("no version 7; it has 1, 0");
        agent.cli(&["job", "revert", "web", "1"]).exits(1).complains("current version");
        agent.cli(&["job", "history", "-version", "7", "web"]).exits(1).complains("no version 7");
        assert_eq!(agent.versions(), [1]);

        agent.cli(&["job", "revert", "web", "0"]).succeeds().prints("completed successfully");
        agent.cli(&["job", "inspect", "-hcl", "web"]).prints(": one;");
        agent.cli(&["job", "allocs", "web"]).prints("g 2 run running");
        agent.cli(&["job", "deployments", "web"]).prints("web 2 successful");
    });
}

#[test]
fn scale_changes_the_count_and_disturbs_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(1, &[QUICK, "canary = 1"], &says("one"))).succeeds();
        let [first] = agent.wait_for("web", "running");
        let scale = |words: &[&str]| agent.cli(&[&["job", "scale", "web"], words].concat());
        scale(&["3"]).succeeds();
        scale(&["h", "1"]).exits(1).complains("group \"h\" not found");
        scale(&["g", "50001"]).exits(1).complains("from 0 to 50000");
        scale(&["-check-index", "1", "2"]).exits(1).complains("conflicting job modify index");
        assert_eq!(agent.versions(), [1, 1, 1]);
        assert!(is_alive(agent.pid(&first)));

        agent.submit(&web(1, &[MANUAL], &says("one")));
        scale(&["2"]).exits(1).complains("blocked due to active deployment");
    });
}

#[test]
fn deployments_go_with_their_versions_but_the_last_stable_one_stays() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(1, &[QUICK], &says("one"))).succeeds();
        for seconds in 1..=8 {
            let time = format!("min_healthy_time = \"{seconds}s\"");
            agent.submit(&web(1, &[MANUAL, &time], &says("one")));
            agent.settle("web");
        }
        let kept = || -> Vec<_> {
            let all = agent.get("/v1/deployments");
            all.as_array().unwrap().iter().map(|it| it["JobVersion"].as_u64().unwrap()).collect()
        };
        testkit::wait_until("old versions to go", || kept() == [0, 3, 4, 5, 6, 7, 8]);
        let id = agent.deployment_id();
        agent.cli(&["job", "stop", "-purge", "web"]).succeeds();
        let status = || agent.request("GET", &format!("/v1/deployment/{id}"), &[], "").status;
        testkit::wait_until("the rest to go", || status() == 404);
    });
}
