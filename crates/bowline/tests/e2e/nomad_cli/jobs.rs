//! A job's life.

use serde_json::json;
use testkit::{isolated, wait_until};

use super::web;
use crate::harness::story::WAITS;
use crate::harness::{Agent, NO_RETRY, shell_job};

#[test]
fn nomad_checks_plans_runs_shows_and_stops_a_job() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("web.hcl", web());
        host.write("bad.hcl", web().replace("port     = \"http\"", "port = \"htp\""));
        agent.nomad_prints("job validate web.hcl", &["Job validation successful"]);
        agent.nomad_line("job validate bad.hcl").exits(1).complains("htp");
        let plan = agent.nomad_line("job plan web.hcl").exits(1);
        plan.prints("+ Task Group: \"g\" (1 create)").prints("All tasks successfully allocated");
        agent.nomad_prints("job status", &["No running jobs"]);
        agent.nomad_prints(
            "job run -check-index 0 web.hcl",
            &["Evaluation triggered by job \"web\"", "created: node", "Status = successful"],
        );
        let stale = agent.nomad_line("job run -check-index 1 web.hcl").exits(1);
        stale.complains("conflicting job modify index").complains("Job not updated");
        agent.nomad_prints("job plan web.hcl", &["All tasks successfully allocated"]);

        let [alloc] = agent.wait_for("web", "running");
        let row = format!("{} {} g 0 run running", &alloc.id[..8], &alloc.node_id[..8]);
        agent.nomad_prints("job status", &["web service 50 running"]);
        agent.nomad_prints(
            "job status -evals we",
            &["Status = running", "g 0 0 1 0 0 0 0", "50 job-register complete false", &row],
        );
        agent.nomad_prints("job allocs web", &[&row]);
        agent.nomad_prints("job history web", &["Version = 0\nStable = true"]);
        let job = agent.nomad_line("job inspect web").succeeds().json();
        assert_eq!(job["Job"]["TaskGroups"][0]["Networks"][0]["DynamicPorts"][0]["To"], 8080);
        agent.nomad_prints("job inspect -hcl web", &[web().trim_end()]);

        agent.nomad_prints("job restart -yes web", &["Job restarted successfully"]);
        wait_until("the restart", || agent.allocs("web")[0].task_states["t"].restarts == 1);
        agent.nomad_prints("job restart -yes -reschedule web", &["Job restarted successfully"]);
        assert_ne!(agent.wait_for::<1>("web", "running")[0].id, alloc.id);

        agent.nomad_prints("job stop web", &["finished with status \"complete\""]);
        let [_, _] = agent.wait_for("web", "complete");
        agent.nomad_prints("job status", &["web service 50 dead (stopped)"]);
        agent.nomad_prints("job start -detach web", &["Evaluation ID"]);
        let [_] = agent.wait_for("web", "running");
        agent.nomad_prints("job stop -purge web", &["finished with status \"complete\""]);
        agent.nomad_line("job status web").exits(1).complains("No job(s) with prefix or ID");
        wait_until("garbage to be collected", || {
            agent.nomad_prints("system gc", &[]);
            agent.get("/v1/evaluations") == json!([])
        });
    });
}

#[test]
fn job_eval_replaces_what_failed_for_good_only_when_it_is_forced() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = format!("test -e {}/mended && {{ {WAITS}; }}", host.dir().display());
        let first = agent.run_until(&shell_job("web", NO_RETRY, &script), "failed");
        agent.nomad_prints("job eval web", &["finished with status \"complete\""]);
        assert_eq!(agent.allocs("web").len(), 1);

        agent.nomad_prints("job eval -force-reschedule -detach web", &["Created eval ID"]);
        let [_, second] = agent.wait_for("web", "failed");
        assert_eq!(second.previous_allocation, first.id);
        agent.settle("web");
        assert_eq!(agent.allocs("web").len(), 2, "one order is good for one try");

        host.write("mended", "");
        agent.cli(&["job", "eval", "-force-reschedule", "web"]).succeeds();
        let [third] = agent.wait_for("web", "running");
        assert_eq!(third.reschedule_tracker.as_ref().unwrap().events.len(), 2);

        agent.submit(&shell_job("huge", "", WAITS).replace("= 64", "= 999999"));
        agent.settle("huge");
        let evaluations = agent.get("/v1/job/huge/evaluations");
        let id = |at: usize| &evaluations[at]["ID"].as_str().unwrap()[..8];
        agent.nomad_prints(
            &format!("eval status {}", id(1)),
            &["Dimension \"memory\" exhausted on 1 nodes", "Related Evaluations", id(0)],
        );
    });
}
