//! Running, examining and stopping jobs.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::{
    Agent, Alloc, BRIDGE, NO_RETRY, Outcome, Snapshot, batch_job, command, shell_job,
};

const IDLE: &str = "exec sleep 600";
const PORT_80: &str = "network {\n port \"www\" { static = 80 }\n}";

#[test]
fn run_returns_when_the_service_runs_and_says_where() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let run = agent.run(&shell_job("web", BRIDGE, IDLE)).succeeds();
        let [alloc]: [Alloc; 1] = agent.allocs("web").try_into().unwrap();
        assert_eq!(alloc.client_status, "running");
        run.prints(&format!("Allocation \"{}\" created", &alloc.id[..8]))
            .prints("finished with status \"complete\"")
            .prints(&format!("port \"http\": {} -> 8080", alloc.port("http")));
        agent.cli(&["job", "status"]).succeeds().prints("\nweb service 50 running 20");
        agent.cli(&["status", "we"]).prints("\ng 0 0 1 0 0 0 0\n").prints(&alloc.id[..8]);
        agent.cli(&["job", "status", "-verbose", "web"]).prints(&alloc.id).prints("job-register");
        agent.cli(&["job", "status", "-short", "web"]).succeeds().never_says("Allocations");
        let json = agent.cli(&["job", "status", "-json", "web"]).json();
        assert_eq!(json[0]["Allocations"][0]["ID"], alloc.id);
    });
}

#[test]
fn what_cannot_be_placed_says_why_until_it_is_placed() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&shell_job("first", PORT_80, IDLE));
        let reason = "reserved port collision www=80 (held by job first)\" exhausted on 1 nodes";
        agent.run(&shell_job("second", PORT_80, IDLE)).exits(2).prints(reason);
        agent.cli(&["job", "status", "second"]).prints("Placement Failure").prints(reason);
        let blocked = agent.cli(&["eval", "list", "-status", "blocked", "-json"]).json();
        agent.cli(&["eval", "status", &blocked[0]["ID"].as_str().unwrap()[..7]]).prints(reason);

        agent.cli(&["stop", "first"]).succeeds();
        let [_] = agent.wait_for("second", "running");
        agent.cli(&["job", "status", "second"]).succeeds().never_says("Placement Failure");
    });
}

#[test]
fn a_constraint_or_datacenter_that_fits_no_node_is_named() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let rack = "constraint {\n attribute = \"${meta.rack}\"\n value = \"r9\"\n}";
        let racked = agent.run(&shell_job("racked", rack, IDLE)).exits(2);
        racked.prints("* Constraint \"${meta.rack} = r9\": 1 nodes excluded by filter");
        let far = shell_job("far", "", IDLE).replacen('{', "{\n datacenters = [\"moon\"]", 1);
        agent.run(&far).exits(2).prints("* No nodes are available in datacenter \"moon\"");
    });
}

#[test]
fn a_task_that_cannot_start_fails_the_run_with_its_cause() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for job in [shell_job("web", "", ""), batch_job("work", "", "")] {
            agent.run(&job.replace("/bin/sh", "/bin/absent")).exits(1).complains("/bin/absent");
        }
    });
}

#[test]
fn running_a_service_that_keeps_dying_fails_with_its_last_words_and_warns_once() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let group = "network { mbits = 10 }\n restart { delay = \"5m\" }";
        let job = shell_job("web", group, "echo no such setting >&2; exit 3");
        agent.submit(&job);
        wait_until("the task to wait for its restart", || {
            let states = &agent.get("/v1/job/web/allocations")[0]["TaskStates"];
            states.to_string().contains("Restarting")
        });
        let run = agent.run(&job).exits(1).complains("Exit Code: 3").complains("| no such setting");
        assert_eq!(run.stderr.matches("Warning").count(), 1, "{run:?}");
    });
}

#[test]
fn running_a_failed_service_again_fails_until_it_is_no_longer_asked_for() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = shell_job("web", NO_RETRY, "exit 3");
        agent.submit(&job);
        let [_] = agent.wait_for("web", "failed");
        agent.run(&job).exits(1).complains("Exit Code: 3").complains("has not changed");
        agent.run(&shell_job("web", "count = 0", "exit 3")).succeeds();
    });
}

#[test]
fn a_job_that_is_placed_in_part_is_not_said_to_have_started() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let run = agent.run(&shell_job("web", &format!("count = 3\n{PORT_80}"), IDLE)).exits(2);
        run.prints("is incomplete: 1 started, 2 not placed").never_says("has started");
    });
}

#[test]
fn a_batch_run_succeeds_once_its_task_has_started() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run(&batch_job("long", "", IDLE)).succeeds();
        agent.run(&batch_job("bad", NO_RETRY, "exit 3")).succeeds();
        let [_] = agent.wait_for("bad", "failed");
        agent.run(&batch_job("bad", NO_RETRY, "exit 3")).succeeds().prints("nothing new to run");
        agent.cli(&["status"]).prints("\nbad batch 50 dead ").prints("\nlong batch 50 running ");
    });
}

#[test]
fn stop_returns_when_nothing_is_left() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let slow = "trap 'sleep 0.5; touch $NOMAD_META_done; exit' TERM; echo up; sleep 600 & wait";
        let done = host.dir().join("done");
        let job = shell_job("web", &format!("{BRIDGE}\n meta {{ done = {done:?} }}"), slow);
        let run_and_stop = |flag| {
            agent.submit(&job);
            let [alloc] = agent.wait_for("web", "running");
            agent.wait_for_log(&alloc, "t", "up");
            agent.cli(&["job", "stop", flag, "web"]).succeeds().prints("has stopped");
            host.sh("rm done; ! ip -oneline link show master nomad | grep .");
        };
        run_and_stop("-purge=false");
        agent.cli(&["status"]).prints("dead (stopped)");
        let before = Snapshot::take(host);
        run_and_stop("-purge");
        before.assert_restored(host);
        agent.cli(&["status"]).prints("No running jobs");
    });
}

#[test]
fn a_prefix_must_be_unique_and_stops_a_job_only_when_confirmed() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for id in ["web", "web-2", "team/db"] {
            agent.submit(&shell_job(id, "count = 0", IDLE));
        }
        agent.cli(&["job", "status", "w"]).exits(1).complains("multiple jobs").complains("web-2");
        agent.cli(&["job", "status", "web"]).succeeds().prints("ID = web\n");
        agent.cli(&["job", "status", "x"]).exits(1).complains("No job(s) with prefix or ID \"x\"");

        let is_stopped = || agent.get("/v1/job/team%2Fdb")["Stop"] == true;
        let answer = |text| Outcome::of(host, &mut command(host, &["stop", "team"]), text);
        answer("n\n").succeeds().prints("stop job \"team/db\"?");
        answer("").exits(1).complains("-yes");
        assert!(!is_stopped());
        answer("y\n").succeeds();
        assert!(is_stopped());
        agent.cli(&["stop", "-yes", "-detach", "web-"]).succeeds().never_says("?");
    });
}

#[test]
fn inspect_gives_each_version_and_its_source_even_after_a_restart() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let versions = ["one", "two"].map(|script| shell_job("web", "count = 0", script));
        versions.iter().for_each(|job| agent.submit(job));
        agent.end(Signal::TERM).succeeds();
        agent.start_again();

        assert_eq!(agent.cli(&["inspect", "web"]).json()["Job"]["Version"], 1);
        assert_eq!(agent.cli(&["inspect", "-json", "-version=0", "web"]).json()["Version"], 0);
        assert_eq!(agent.cli(&["inspect", "-hcl", "-version=0", "web"]).stdout, versions[0]);
        agent.cli(&["inspect", "-version=7", "web"]).exits(1).complains("no version 7");
    });
}

#[test]
fn check_index_refuses_a_job_that_changed_meanwhile() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("web.hcl", shell_job("web", "count = 0", IDLE));
        let run = |index: &str| agent.cli(&["run", "-check-index", index, "web.hcl"]);
        run("0").succeeds();
        run("0").exits(1).complains("conflicting job modify index");
        let job = agent.request("GET", "/v1/job/web", &[], "");
        assert!(job.headers.contains_key("X-Nomad-Index"));
        run(&job.json()["JobModifyIndex"].to_string()).succeeds();
    });
}

#[test]
fn namespace_and_region_reach_the_agent_and_a_proxy_is_passed_by() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["status", "-region", "mars"]).exits(1).complains("region \"mars\"");
        let with = |key, value| Outcome::of(host, command(host, &["status"]).env(key, value), "");
        with("NOMAD_NAMESPACE", "blue").exits(1).complains("namespace \"blue\"");
        with("http_proxy", "http://127.0.0.1:1").succeeds();
    });
}
