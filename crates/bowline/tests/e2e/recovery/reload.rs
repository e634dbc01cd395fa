//! SIGHUP.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, batch_job, shell_job};

impl Agent<'_> {
    /// Waits for the log to say `outcome` once more.
    pub(super) fn reload(&mut self, config: &str, outcome: &str) {
        self.host.write("agent/extra.hcl", config);
        let process = self.process();
        let before = process.stderr().matches(outcome).count();
        process.signal(Signal::HUP);
        wait_until(outcome, || process.stderr().matches(outcome).count() > before);
    }
}

#[test]
fn the_log_level_changes_and_a_key_that_cannot_is_named() {
    isolated(|host| {
        let mut agent = Agent::start(host, "log_level = \"error\"");
        agent.run_until(&batch_job("quiet", "", "true"), "complete");
        assert_eq!(agent.process().stderr(), "");

        let config = "log_level = \"info\"\n".to_owned() + &client("node_class = \"big\"");
        agent.reload(&config, "reloaded the configuration");
        agent.process().wait_for_line("client.node_class has changed, and cannot be reloaded");
        agent.run_until(&batch_job("loud", "", "true"), "complete");
        agent.process().wait_for_line("Task started by client");
        agent.end(Signal::TERM).never_says("log_level has changed");
    });
}

#[test]
fn a_bad_file_leaves_the_old_settings_running() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let pid = agent.pid(&agent.run_until(&shell_job("web", "", WAITS), "running"));
        agent.reload("log_level = \"off\"\nclient { node_clas = 1", "the old settings stay");
        agent.process().wait_for_line("extra.hcl:2");
        agent.assert_in_charge_of("web", pid);
        agent.process().wait_for_line("Task successfully killed");
    });
}

#[test]
fn a_host_network_comes_and_goes_and_its_allocation_stays() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let job = shell_job("web", &network("bridge", &http_port(80, "back")), WAITS);
        agent.assert_blocked(&job, "missing host network \"back\"");
        let back = client("host_network \"back\" { interface = \"eth1\" }");
        agent.reload(&back, "reloaded the configuration");
        let [web] = agent.wait_for("web", "running");
        assert_eq!(web.port("http"), testkit::endpoint(testkit::HOST_IP2, 80));

        agent.reload("", "reloaded the configuration");
        let node = format!("/v1/node/{}", web.node_id);
        wait_until("the network to go", || !agent.get(&node).to_string().contains("\"back\""));
        agent.assert_in_charge_of("web", agent.pid(&web));
        agent.end(Signal::TERM).never_says("cannot be reloaded");
    });
}
