//! An edit goes out a few allocations at a time, and no further than they are healthy.

use rustix::process::Signal;
use testkit::isolated;

use super::{MANUAL, QUICK, says, web};
use crate::harness::Agent;
use crate::harness::story::is_alive;

const CRASHES: &str = "echo no database >&2; exit 3";

#[test]
fn job_run_follows_an_edit_until_every_allocation_is_healthy() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(2, &[QUICK], &says("one"))).succeeds().prints("is healthy");
        agent.run(&web(2, &[QUICK], &says("two"))).succeeds().prints("completed successfully");
        assert_eq!(agent.versions(), [1, 1]);
        let [first, second] = agent.wait_for("web", "running");
        let healthy_at = first.deployment_status.as_ref().and_then(|status| status.timestamp);
        assert!(api::view::unix_nanos(healthy_at.unwrap()) < second.create_time);
        assert_eq!(agent.get("/v1/job/web")["Stable"], true);
        agent.cli(&["job", "status", "web"]).prints("Latest Deployment").prints("g 2 2 2 0");
        agent.cli(&["alloc", "status", &first.id]).prints("Deployment Health = healthy");
        agent.run(&web(2, &[QUICK], &says("two"))).succeeds().never_says("Monitoring deployment");
    });
}

#[test]
fn a_service_that_says_nothing_rolls_one_at_a_time_as_its_plan_says() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let submit = |word, verb: &[&str]| {
            host.write("web.hcl", web(3, &[], &says(word)).replace("update {\n\n}", ""));
            agent.cli(&[verb, &["web.hcl"]].concat())
        };
        submit("one", &["run", "-detach"]).succeeds();
        let [_, _, _] = agent.wait_for("web", "running");
        submit("two", &["plan"]).exits(1).prints("1 create/destroy update").prints("2 ignore");
        submit("two", &["run", "-detach"]).succeeds();
        assert_eq!(agent.versions(), [0, 0, 1]);
        agent.cli(&["deployment", "list"]).prints("web 0 cancelled Cancelled due to newer version");
    });
}

#[test]
fn a_deployment_keeps_its_pace_through_a_pause_and_a_killed_agent() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.run(&web(5, &[QUICK], &says("one"))).succeeds();
        agent.submit(&web(5, &[MANUAL, "max_parallel = 2"], &says("two")));
        assert_eq!(agent.versions(), [0, 0, 0, 1, 1]);
        agent.end(Signal::KILL);
        agent.start_again();
        assert_eq!(agent.versions(), [0, 0, 0, 1, 1]);

        let id = agent.deployment_id();
        agent.cli(&["deployment", "pause", &id[..8]]).succeeds();
        agent.call_healthy();
        assert_eq!(agent.versions(), [0, 0, 0, 1, 1]);
        agent.cli(&["deployment", "resume", "-detach", &id]).succeeds();
        assert_eq!(agent.versions(), [0, 1, 1, 1, 1]);
        agent.call_healthy();
        agent.call_healthy();
        agent.cli(&["deployment", "status", "-monitor", &id]).succeeds().prints("g 5 5 5 0");
        agent.cli(&["deployment", "pause", &id]).exits(1).complains("the deployment is over");
    });
}

#[test]
fn a_node_goes_on_judging_health_after_the_agent_is_killed() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.run(&web(2, &[QUICK], &says("one"))).succeeds();
        agent.submit(&web(2, &["min_healthy_time = \"700ms\""], &says("two")));
        agent.settle("web");
        agent.end(Signal::KILL);
        agent.start_again();
        assert_eq!(agent.deployment("Deployment completed")["JobVersion"], 1);
        assert_eq!((agent.versions(), agent.allocs("web").len()), (vec![1, 1], 4));
    });
}

#[test]
fn a_bad_edit_stops_at_its_first_allocation_and_job_run_gives_the_cause() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(3, &[QUICK], &says("one"))).succeeds();
        agent
            .run(&web(3, &["progress_deadline = \"0s\""], CRASHES))
            .exits(1)
            .complains("Exit Code: 3")
            .complains("| no database")
            .complains("Failed due to unhealthy allocations");
        assert_eq!(agent.versions(), [0, 0]);
    });
}

#[test]
fn job_run_does_not_sit_out_a_distant_deadline_for_an_allocation_that_has_failed() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(1, &[], CRASHES)).exits(1).complains("| no database");
        assert_eq!(agent.deployment("")["Status"], "running");
    });
}

#[test]
fn missed_deadlines_roll_the_job_back_and_spare_what_was_not_reached() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(2, &[QUICK], &says("one"))).succeeds();
        let [_, spared] = agent.wait_for("web", "running");
        let update = [
            "min_healthy_time = \"1500ms\"",
            "healthy_deadline = \"1600ms\"",
            "progress_deadline = \"3s\"",
            "auto_revert = true",
        ];
        let restarts = "restart { delay = \"1m\" }";
        agent
            .run(&web(2, &update, CRASHES).replace("restart { attempts = 0 }", restarts))
            .exits(1)
            .complains("at the healthy_deadline of 1.6s, task \"t\" is not running")
            .complains("| no database")
            .complains("Failed due to progress deadline - rolling back to job version 0")
            .prints("completed successfully");
        assert_eq!(agent.versions(), [2, 2]);
        assert!(is_alive(agent.pid(&spared)));
    });
}

#[test]
fn a_policy_that_cannot_work_is_refused_and_the_running_version_stays() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&web(1, &[QUICK], &says("one"))).succeeds();
        for (update, cause) in [
            ("min_healthy_time = \"6m\"", "(6m0s) must be less than `healthy_deadline` (5m0s)"),
            ("progress_deadline = \"5m\"", "(5m0s) must be less than `progress_deadline` (5m0s)"),
            ("auto_promote = true", "needs a `canary`"),
            ("canary = 1\nmax_parallel = 0", "cannot work with `max_parallel = 0`"),
            ("max_parallel = -1", "`max_parallel` is -1"),
            ("health_check = \"manuel\"", "manual"),
        ] {
            agent.run(&web(1, &[update], "")).exits(1).complains(cause).complains("job.nomad.hcl:");
        }
        let batch = web(1, &[QUICK], "").replacen('{', "{\ntype = \"batch\"", 1);
        agent.run(&batch).exits(1).complains("a batch job cannot have an `update` block");
        assert_eq!(agent.versions(), [0]);
    });
}
