//! What `exec` keeps from a task.

use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, NO_RETRY, batch_job};

#[track_caller]
fn output(agent: &Agent, job: &str) -> String {
    agent.logs(&agent.run_until(job, "complete"), "t", "stdout")
}

#[test]
fn a_task_is_nobody_alone_in_its_namespaces_with_a_read_only_view() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = format!(
            "echo $$ $(id -un) $(grep CapEff /proc/self/status)
             touch /etc/new 2>&1 | grep -o Read-only
             test -e {}/agent || echo hidden
             touch /local/a /alloc/data/a /secrets/a /tmp/a && echo writable
             readlink /proc/self/ns/mnt /proc/self/ns/pid /proc/self/ns/ipc",
            host.dir().display()
        );
        let log = output(&agent, &under_exec(&batch_job("work", "", &script)));
        let expected = "1 nobody CapEff: 00000000a80405fb\nRead-only\nhidden\nwritable\n";
        let own = log.strip_prefix(expected).unwrap_or_else(|| panic!("{log}"));
        let hosts = host.sh("readlink /proc/self/ns/*");
        assert_eq!(own.lines().filter(|namespace| !hosts.contains(namespace)).count(), 3, "{log}");
        // The one in `secrets` went with the allocation's end.
        assert_eq!(host.sh("find data/alloc -name a | wc -l; ls data/alloc/*/t/usr"), "3\n");
    });
}

#[test]
fn chroot_env_chooses_the_view() {
    isolated(|host| {
        host.write("assets/motd", "ahoy\n");
        let same = ["/bin", "/lib", "/lib64", "/usr"].map(|dir| format!("{dir:?} = {dir:?}\n"));
        let view = format!(
            "chroot_env {{\n{}{:?} = \"/srv\"\n}}",
            same.concat(),
            host.dir().join("assets")
        );
        let agent = Agent::start(host, &client(&view));
        let job = batch_job("work", "", "cat /srv/motd; test -e /etc/shadow || echo hidden");
        assert_eq!(output(&agent, &under_exec(&job)), "ahoy\nhidden\n");
    });
}

#[test]
fn user_is_obeyed_by_both_drivers_but_exec_refuses_root() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |id, user| {
            let job = batch_job(id, NO_RETRY, "touch $NOMAD_SECRETS_DIR/key && id -un");
            with_task(&job, &format!("user = \"{user}\""))
        };
        assert_eq!(output(&agent, &job("raw", "daemon")), "daemon\n");
        assert_eq!(output(&agent, &under_exec(&job("boxed", "daemon"))), "daemon\n");
        agent.run(&under_exec(&job("mighty", "root"))).exits(1).complains("user.denylist");
        agent.run(&job("stranger", "no-such-user")).exits(1).complains("no-such-user");
    });
}

#[test]
fn running_out_of_memory_is_reported_as_that() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job =
            batch_job("greedy", NO_RETRY, "exec dd if=/dev/zero of=/dev/null bs=200M count=1");
        let greedy = agent.run_until(&under_exec(&job), "failed");
        agent.cli(&["alloc", "status", &greedy.id]).prints("Exit Code: 137").prints("OOM Killed");
    });
}
