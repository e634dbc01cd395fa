//! A restart of the agent changes nothing, then or later.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use super::machine::counted;
use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, Background, command, shell_job};

const AT_ONCE: &str = "restart {\n attempts = 1\n delay = \"0s\"\n}";

#[test]
fn a_task_that_restarts_later_has_the_environment_that_it_had() {
    isolated(|host| {
        let mut agent = Agent::start(host, &client("meta { rack = \"r1\" }"));
        let job = shell_job("web", AT_ONCE, &counted(host, "exec sleep 600"));
        let env = "env {\n RACK = \"${meta.rack}\"\n ROW = \"${meta.row}\"\n}";
        agent.run_until(&with_task(&job, env), "running");
        let environment = |pid| {
            let name = || fs::read_to_string(format!("/proc/{pid}/comm")).unwrap();
            wait_until("the script to reach sleep", || name() == "sleep\n");
            host.sh(&format!("tr '\\0' '\\n' < /proc/{pid}/environ | sort"))
        };
        let [first] = agent.runs("web");
        let before = environment(first);
        assert!(before.contains("RACK=r1"), "{before}");

        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", client("meta { row = \"7\" }") + "datacenter = \"moved\"");
        agent.start_again();
        host.sh(&format!("kill {first}"));
        let [_, second] = agent.runs("web");
        assert_eq!(environment(second), before);
    });
}

#[test]
fn a_stop_under_way_is_finished_with_one_signal() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        host.sh("mkfifo go");
        let go = host.dir().join("go");
        let script = format!(
            "trap 'echo asked' TERM; echo ready; cat {} & until wait $!; do :; done; echo done",
            go.display()
        );
        let job = with_task(&shell_job("web", BRIDGE, &script), "kill_timeout = \"30s\"");
        let web = agent.run_until(&job, "running");
        agent.wait_for_log(&web, "t", "ready");
        agent.cli(&["job", "stop", "-detach", "web"]).succeeds();
        agent.wait_for_log(&web, "t", "asked");
        for signal in [Signal::KILL, Signal::TERM] {
            agent.end(signal);
            agent.start_again();
        }
        agent.run_until(&shell_job("later", "", WAITS), "running");

        host.sh(": > go");
        let [web] = agent.wait_for("web", "complete");
        assert_eq!(agent.logs(&web, "t", "stdout"), "ready\nasked\ndone\n");
        let events = ["Received", "Task Setup", "Started", "Killing", "Terminated", "Killed"];
        assert_eq!(web.event_types("t"), events);
    });
}

#[test]
fn an_agent_whose_binary_was_replaced_starts_tasks_and_so_does_the_next() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM);
        fs::copy(env!("CARGO_BIN_EXE_bowline"), host.dir().join("bowline")).unwrap();
        let mut command = Command::new("./bowline");
        command.args(["agent", "-config", "agent"]).current_dir(host.dir());
        let mut old = Background::start(host, &mut command);
        old.wait_for_line("is ready at");

        host.sh("echo half a download > new; mv new bowline");
        let pid = agent.pid(&agent.run_until(&shell_job("web", BRIDGE, WAITS), "running"));
        drop(old);
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn an_agent_in_another_mount_namespace_adopts_a_task_and_can_restart_it() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM);
        let mut command = Command::new("unshare");
        command.args(["--mount", env!("CARGO_BIN_EXE_bowline"), "agent", "-config", "agent"]);
        let mut apart = Background::start(host, command.current_dir(host.dir()));
        apart.wait_for_line("is ready at");
        let job =
            shell_job("web", &format!("{BRIDGE}\n{AT_ONCE}"), &counted(host, "exec sleep 600"));
        let web = agent.run_until(&job, "running");
        let [first] = agent.runs("web");
        let namespace = |pid| fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
        let before = namespace(first);
        drop(apart);

        agent.start_again();
        wait_until("the mount", || host.sh("cat /proc/self/mountinfo").contains(&web.id));
        host.sh(&format!("kill {first}"));
        let [_, second] = agent.runs("web");
        assert_eq!(namespace(second), before);
        let _server = web.serve();
        assert_eq!(peer_asks(web.port("http")).label, web.id);
    });
}

#[test]
fn a_restart_while_an_address_is_being_renewed_stops_nothing() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let pid = agent.pid(&agent.run_until(&shell_job("web", BRIDGE, WAITS), "running"));
        agent.end(Signal::TERM);
        host.sh("ip address delete 192.0.2.10/24 dev eth0");
        agent.start_again();
        host.sh("ip address add 192.0.2.10/24 dev eth0");
        agent.settle("web");
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn systemd_is_told_once_the_api_answers() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM);
        let systemd = UnixDatagram::bind(host.dir().join("notify")).unwrap();
        systemd.set_nonblocking(true).unwrap();
        let mut command = command(host, &["agent", "-config", "agent"]);
        let _unit =
            Background::start(host, command.env("NOTIFY_SOCKET", host.dir().join("notify")));
        let mut notice = [0; 64];
        let length = eventually("the notice", || systemd.recv(&mut notice).ok());
        assert_eq!(&notice[..length], b"READY=1");
        assert_eq!(agent.get("/v1/nodes")[0]["Status"], "ready");
    });
}
