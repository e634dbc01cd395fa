//! Commands, signals and usage in a container.

use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use super::{Dockerd, job, task};
use crate::harness::story::with_task;
use crate::harness::{Agent, BRIDGE, Background, Outcome, command, nomad_command};
use crate::tasks::visits::assert_terminal_works;

#[test]
fn a_container_takes_commands_and_signals_and_shows_its_usage() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let mut agent = Agent::start(host, "");
        let script = "trap 'echo heard' HUP; echo ready; while true; do sleep 0.05; done";
        let web = job("web", &with_task(&task("t", "", script), "user = \"nobody\""));
        let web = agent.run_until(&web, "running");
        agent.wait_for_log(&web, "t", "ready");
        agent.end(Signal::KILL);
        agent.start_again();

        let input = "0123456789".repeat(100_000);
        for cli in [command, nomad_command] {
            let script = "cat; echo $(id -un) $NOMAD_TASK_NAME >&2; exit 3";
            let mut exec = cli(host, &["alloc", "exec", &web.id, "sh", "-c", script]);
            let outcome = Outcome::of(host, &mut exec, &input).exits(3);
            assert!(
                outcome.stdout == input && outcome.stderr == "nobody t\n",
                "{}",
                outcome.stderr
            );
        }
        assert_terminal_works(host, &web.id);

        let mut exec = command(host, &["alloc", "exec", &web.id, "sh", "-c", "echo in; sleep 555"]);
        let mut caller = Background::start(host, &mut exec);
        caller.wait_for_line("in");
        let is_there = || docker.cli(&["top", &format!("t-{}", web.id)]).contains("sleep 555");
        assert!(is_there());
        caller.signal(Signal::KILL);
        wait_until("the command to end with its caller", || !is_there());

        agent.cli(&["alloc", "signal", "-s", "SIGHUP", &web.id]).succeeds();
        agent.wait_for_log(&web, "t", "heard");
        let shared = job("shared", &format!("{BRIDGE}\n{}", task("t", "", script)));
        for alloc in [web, agent.run_until(&shared, "running")] {
            eventually("some memory and some CPU", || {
                let stats = agent.get(&format!("/v1/client/allocation/{}/stats", alloc.id));
                let used = &stats["Tasks"]["t"]["ResourceUsage"];
                let is_busy = used["CpuStats"]["Percent"].as_f64()? > 0.0;
                (is_busy && used["MemoryStats"]["RSS"].as_u64()? > 0).then_some(())
            });
        }
    });
}
