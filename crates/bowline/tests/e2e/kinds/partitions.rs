//! Namespaces and node pools.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::with;
use crate::harness::story::{WAITS, client};
use crate::harness::{Agent, batch_job, bowline, shell_job};

#[test]
fn two_namespaces_each_have_their_own_job_of_one_name() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let job = shell_job("web", "", "echo in $NOMAD_NAMESPACE; exec sleep 600");
        let blue = with(&job, "namespace = \"blue\"");
        agent.run(&blue).exits(1).complains("`bowline namespace apply blue`");
        agent.cli(&["namespace", "apply", "-description", "Team Blue", "blue"]).succeeds();
        agent.run(&blue).succeeds();
        agent.run(&job).succeeds();
        agent.end(Signal::KILL);
        agent.start_again();

        agent.cli(&["namespace", "list"]).prints("blue Team Blue").prints("default");
        let logs = || agent.cli(&["logs", "-namespace=blue", "-job", "web"]).stdout;
        wait_until("the task to name its namespace", || logs() == "in blue\n");
        agent.cli(&["status"]).succeeds().never_says("blue");
        agent.cli(&["status", "-namespace=*"]).prints("web blue").prints("web default");
        agent.cli(&["stop", "-namespace=*", "web"]).exits(1).complains("multiple jobs");
        agent.cli(&["namespace", "delete", "blue"]).exits(1).complains("has the job \"web\"");

        agent.cli(&["stop", "-namespace=blue", "web"]).succeeds();
        agent.cli(&["namespace", "delete", "blue"]).succeeds();
        agent.cli(&["namespace", "delete", "default"]).exits(1).complains("built in");
        agent.wait_for::<1>("web", "running");
    });
}

#[test]
fn a_specification_is_applied_or_refused_by_name() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("good.hcl", "name = \"qa\"\nmeta {\n owner = \"ann\"\n}\n");
        agent.cli(&["namespace", "apply", "good.hcl"]).succeeds();
        agent.cli(&["namespace", "status", "q"]).prints("owner = ann");
        host.write("bad.hcl", "name = \"qa\"\nquota = \"small\"\n");
        agent.cli(&["namespace", "apply", "bad.hcl"]).exits(1).complains("`quota` is not");
        agent.cli(&["namespace", "apply", "a b"]).exits(1).complains("letters, digits");
    });
}

#[test]
fn a_pool_exists_once_it_is_applied_or_a_node_is_in_it() {
    isolated(|host| {
        let agent = Agent::start(host, &client("node_pool = \"edge\""));
        let job = |pool: &str| with(&shell_job(pool, "", WAITS), &format!("node_pool = {pool:?}"));
        agent.run(&job("edge")).succeeds();
        agent.run(&job("gpu")).exits(1).complains("node pool \"gpu\" not found");
        host.write("pool.hcl", "node_pool \"gpu\" {\n description = \"Cards\"\n}\n");
        agent.cli(&["node", "pool", "apply", "pool.hcl"]).succeeds();
        agent.nomad(&["node", "pool", "apply", "pool.hcl"]).succeeds();
        agent.run(&job("gpu")).exits(2);

        agent.cli(&["node", "pool", "list"]).prints("gpu Cards").prints("edge");
        agent.cli(&["node", "pool", "nodes", "edge"]).prints("ready");
        agent.cli(&["node", "pool", "jobs", "gpu"]).prints("gpu service").never_says("edge");
        agent.cli(&["node", "pool", "delete", "gpu"]).exits(1).complains("job \"gpu\"");
        agent.cli(&["stop", "gpu"]).succeeds();
        agent.cli(&["node", "pool", "delete", "gpu"]).succeeds();
    });
}

#[test]
fn up_makes_the_namespace_that_a_job_names() {
    isolated(|host| {
        let job = batch_job("once", "", "echo in $NOMAD_NAMESPACE");
        host.write("once.hcl", with(&job, "namespace = \"blue\""));
        bowline(host, &["up", "once.hcl"]).succeeds().prints("in blue");
    });
}
