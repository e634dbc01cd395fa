//! A task keeps its own `hosts` and `resolv.conf`, whatever the host does to its own.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, shell_job};

#[test]
fn the_host_replaces_and_removes_its_files_while_no_agent_runs() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let group = network("bridge", "dns { servers = [\"198.51.100.20\"] }");
        let job = |id| shell_job(id, &group, "echo ready; exec sleep 600");
        let pids = [job("raw"), under_exec(&job("boxed"))].map(|job| {
            let alloc = agent.run_until(&job, "running");
            agent.wait_for_log(&alloc, "t", "ready");
            host.sh(&format!("ip netns pids {}", alloc.id)).trim().to_owned()
        });
        let seen_by = |pid: &String| {
            host.sh(&format!("cd /proc/{pid}/root; cat etc/hosts etc/resolv.conf || true"))
        };
        let before = pids.each_ref().map(seen_by);
        assert!(before.iter().all(|files| files.contains("nameserver 198.51.100.20")));
        agent.end(Signal::KILL);

        let replace =
            "for name in hosts resolv.conf; do echo new > /etc/x; mv /etc/x /etc/$name; done";
        let link = "ln -sf /run/elsewhere /etc/resolv.conf";
        let remove_first = &format!("rm /etc/hosts /etc/resolv.conf; {replace}");
        for change in [replace, link, replace, remove_first] {
            host.sh(change);
            wait_until("the tasks' own files", || pids.each_ref().map(seen_by) == before);
        }
        assert_eq!(host.sh("cat /etc/hosts /etc/resolv.conf"), "new\nnew\n");
    });
}
