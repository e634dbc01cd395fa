//! One machine, whose node and server lose each other.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::{system_job, with_disconnect};
use crate::harness::story::{WAITS, is_alive};
use crate::harness::{Agent, BRIDGE, batch_job, shell_job};
use crate::recovery::machine::{counted, cut_power};

#[test]
fn a_node_that_was_given_up_adopts_all_that_was_not_replaced() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let jobs = [
            shell_job("web", "service { name = \"web\" }", WAITS),
            batch_job("work", "", WAITS),
            system_job("everywhere", WAITS),
        ];
        let kept = jobs.map(|job| agent.run_until(&job, "running"));
        let pids = kept.each_ref().map(|alloc| agent.pid(alloc));
        let stopped = agent.run_until(&shell_job("stopped", "", WAITS), "running");
        let stopped_pid = agent.pid(&stopped);
        let is_listed = |agent: &Agent| agent.get("/v1/service/web").get(0).is_some();
        wait_until("the service", || is_listed(&agent));

        agent.end(Signal::KILL);
        let impatient =
            "server {\n heartbeat_grace = \"0s\"\n failover_heartbeat_ttl = \"0s\"\n}\n";
        host.write("agent/extra.hcl", impatient);
        host.sh("cp agent/base.hcl whole; sed -i '/^client {/,/^}/d' agent/base.hcl");
        agent.launch();
        wait_until("the server", || agent.cli(&["node", "status"]).stdout.contains("down"));
        kept.iter().for_each(|alloc| drop(agent.wait_for::<1>(&alloc.job_id, "lost")));
        assert!(!is_listed(&agent));
        agent.cli(&["job", "stop", "stopped"]).succeeds();

        agent.end(Signal::TERM);
        host.sh("mv whole agent/base.hcl");
        agent.start_again();
        for (old, pid) in kept.iter().zip(pids) {
            let [now] = agent.wait_for(&old.job_id, "running");
            agent.settle(&old.job_id);
            assert_eq!(
                (&now.id, agent.allocs(&old.job_id).len(), is_alive(pid)),
                (&old.id, 1, true)
            );
        }
        wait_until("the service to be back", || is_listed(&agent));
        agent.wait_for::<1>("stopped", "complete");
        assert!(!is_alive(stopped_pid));
        let status = agent.cli(&["node", "status", "-self"]).succeeds();
        status.prints("Node heartbeat missed").prints("Node reregistered by heartbeat");
    });
}

#[test]
fn a_node_with_no_server_stops_what_asks_for_that() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let bystander = agent.run_until(&shell_job("bystander", "", WAITS), "running");
        let batch = |job: String| job.replacen('{', "{\n  type = \"batch\"", 1);
        let edited = batch(with_disconnect("work", &["stop_on_client_after = \"1s\""]));
        let old = agent.edit_in_place(&batch_job("work", "", WAITS), &edited);
        let pids = [&bystander, &old].map(|alloc| agent.pid(alloc));
        wait_until("the node to have saved the edit", || {
            host.sh("grep -rls 'stop_on_client_after\":{' data/client || true")
                .contains("bowline.db")
        });

        // A server with an empty store is none of the node's.
        agent.end(Signal::TERM);
        host.sh("mv data/server away");
        agent.launch();
        wait_until("the task to be stopped", || !is_alive(pids[1]));
        agent.end(Signal::TERM);
        host.sh("rm -r data/server; mv away data/server");
        agent.start_again();

        let [lost] = agent.wait_for("work", "lost");
        lost.assert_event("t", "no server for the stop_on_client_after of 1s");
        let [again] = agent.wait_for("work", "running");
        assert_eq!((&again.previous_allocation, is_alive(pids[0])), (&old.id, true));
    });
}

#[test]
fn after_a_reboot_what_may_have_been_replaced_waits_for_a_server() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script = counted(host, WAITS);
        let fenced = shell_job("fenced", "disconnect { stop_on_client_after = \"1h\" }", &script);
        let old = agent.run_until(&fenced, "running");
        agent.run_until(&shell_job("plain", BRIDGE, &script), "running");
        agent.runs::<1>("fenced");
        agent.runs::<1>("plain");

        agent.end(Signal::KILL);
        cut_power(host);
        host.sh("mv data/server away");
        agent.launch();
        agent.runs::<2>("plain");
        agent.end(Signal::TERM);
        agent.runs::<1>("fenced");

        host.sh("rm -r data/server; mv away data/server");
        agent.start_again();
        agent.runs::<2>("fenced");
        assert_eq!(agent.wait_for::<1>("fenced", "running")[0].id, old.id);
    });
}
