//! Collecting what is over.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::story::{WAITS, client, is_alive};
use crate::harness::{Agent, Alloc, NO_RETRY, batch_job, shell_job};

fn has_files(agent: &Agent, alloc: &Alloc) -> bool {
    agent.host.dir().join("data/alloc").join(&alloc.id).exists()
}

fn count(agent: &Agent, list: &str) -> usize {
    agent.get(list).as_array().expect("a list").len()
}

#[test]
fn system_gc_removes_what_is_over_and_nothing_else() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let done = agent.run_until(&batch_job("done", "", "true"), "complete");
        let failed = agent.run_until(&shell_job("failed", NO_RETRY, "exit 1"), "failed");
        agent.run_until(&shell_job("web", "", "exec sleep 601"), "running");
        agent.submit(&shell_job("web", "", WAITS));
        let [old] = agent.wait_for("web", "complete");
        let [web] = agent.wait_for("web", "running");
        let pid = agent.pid(&web);

        agent.cli(&["system", "gc"]).succeeds();
        wait_until("the files to go", || !has_files(&agent, &done) && !has_files(&agent, &old));
        agent.end(Signal::KILL);
        agent.start_again();
        agent.cli(&["status"]).prints("failed").prints("web").never_says("done");
        assert_eq!((count(&agent, "/v1/allocations"), count(&agent, "/v1/evaluations")), (2, 2));
        assert!(is_alive(pid) && has_files(&agent, &failed));
    });
}

#[test]
fn finished_work_of_a_job_that_still_runs_is_kept_and_not_done_again() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = batch_job("half", "count = 2", "[ $NOMAD_ALLOC_INDEX = 0 ] || exec sleep 600");
        agent.run_until(&job, "complete");
        agent.cli(&["system", "gc"]).succeeds();
        agent.run(&job).succeeds().prints("nothing new to run");
        assert_eq!(agent.allocs("half").len(), 2);
    });
}

#[test]
fn each_threshold_applies_to_its_own_kind() {
    isolated(|host| {
        let server =
            |keys| format!("server {{\n job_gc_interval = \"100ms\"\n {keys} = \"1ms\"\n}}");
        let mut agent = Agent::start(host, &server("eval_gc_threshold"));
        let done = agent.run_until(&batch_job("done", "", "true"), "complete");
        agent.run_until(&shell_job("web", "", WAITS), "running");
        agent.request("DELETE", "/v1/job/web", &[], "").json();
        wait_until("the service's records to go", || count(&agent, "/v1/job/web/evaluations") == 0);
        assert_eq!((count(&agent, "/v1/jobs"), count(&agent, "/v1/allocations")), (2, 1));

        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", server("job_gc_threshold"));
        agent.start_again();
        wait_until("both jobs to go", || count(&agent, "/v1/jobs") == 0);
        wait_until("the files to go", || !has_files(&agent, &done));
    });
}

#[test]
fn a_node_keeps_the_files_of_only_its_newest_finished_allocations() {
    isolated(|host| {
        let keys = |limit| {
            client(&format!(
                "gc_interval = \"100ms\"\n gc_max_allocs = 1\n gc_inode_usage_threshold = 100\n gc_disk_usage_threshold = {limit}"
            ))
        };
        let mut agent = Agent::start(host, &keys(100));
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        let [old, new] =
            ["old", "new"].map(|id| agent.run_until(&batch_job(id, "", "true"), "complete"));
        wait_until("the older one's files to go", || !has_files(&agent, &old));
        assert!(has_files(&agent, &new));

        agent.end(Signal::KILL);
        host.write("agent/extra.hcl", keys(0));
        agent.start_again();
        wait_until("the short disk to cost the newer one's", || !has_files(&agent, &new));
        assert!(has_files(&agent, &web) && !has_files(&agent, &old));
        agent.wait_for::<1>("old", "complete");
    });
}
