//! A job's history, and going back in it.

use serde_json::json;
use testkit::isolated;

use super::{MANUAL, QUICK, says, web};
use crate::harness::story::is_alive;
use crate::harness::{Agent, call};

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

#[test]
fn a_version_that_is_marked_stable_is_the_one_to_roll_back_to() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let mark = |version: u64, stable: bool| {
            let body = json!({"JobID": "web", "JobVersion": version, "Stable": stable});
            call("PUT", "/v1/job/web/stable", &body)
        };
        agent.run(&web(1, &["max_parallel = 0"], &says("marked"))).succeeds();
        agent.run(&web(1, &[QUICK], &says("deployed"))).succeeds();
        mark(0, true).json();
        mark(1, false).json();
        assert_eq!(mark(7, true).status, 404);
        let shown = agent.cli(&["job", "history", "-full", "-version=0", "web"]).json();
        assert_eq!(shown["Stable"], true);

        agent.submit(&web(1, &[super::MANUAL, "auto_revert = true"], &says("bad")));
        agent.cli(&["deployment", "fail", "-detach", &agent.deployment_id()]).succeeds();
        let job = agent.get("/v1/job/web");
        assert!(job["Version"] == 3 && job.to_string().contains(": marked;"), "{job}");
    });
}

#[test]
fn the_latest_scalings_are_kept_with_their_remarks() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.run(&web(1, &["max_parallel = 0"], &says("one"))).succeeds();
        let scale = |mut body: serde_json::Value| {
            body["Target"] = json!({"Group": "g"});
            call("PUT", "/v1/job/web/scale", &body)
        };
        (0..25).for_each(|n| _ = scale(json!({"Message": n.to_string()})).json());
        let scaled = scale(json!({"Count": 2, "Message": "busy", "Meta": {"load": 9}})).json();
        scale(json!({"Error": true, "Message": "no metrics"})).json();
        assert_eq!(scale(json!({"Error": true, "Count": 3})).status, 400);
        assert_eq!(scale(json!({"Count": 3, "Message": "x".repeat(2000)})).status, 400);

        agent.end(rustix::process::Signal::KILL);
        agent.start_again();
        let group = &agent.get("/v1/job/web/scale")["TaskGroups"]["g"];
        let events = group["Events"].as_array().unwrap();
        let [failure, change, ..] = &events[..] else { panic!("{group}") };
        assert_eq!((&group["Desired"], events.len()), (&json!(2), 20));
        assert!(failure["Error"] == true && failure["Count"].is_null(), "{failure}");
        assert!(change["Count"] == 2 && change["PreviousCount"] == 1, "{change}");
        assert!(change["Meta"]["load"] == 9 && change["EvalID"] == scaled["EvalID"], "{change}");
    });
}
