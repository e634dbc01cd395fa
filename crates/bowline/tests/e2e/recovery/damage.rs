//! Full disks, and state that is damaged, lost or from the future.

use std::fs;

use rustix::process::Signal;
use testkit::{Host, isolated, require, wait_until};

use super::machine::{counted, cut_power, refusal};
use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, Background, batch_job, command, shell_job};

const DATABASES: [&str; 2] = ["data/server/bowline.db", "data/client/bowline.db"];

/// Runs `web`, kills the agent, and gives the task's pid.
fn abandoned(host: &Host) -> (Agent<'_>, u32) {
    let mut agent = Agent::start(host, "");
    let pid = agent.pid(&agent.run_until(&shell_job("web", BRIDGE, WAITS), "running"));
    agent.end(Signal::KILL);
    (agent, pid)
}

/// SQLite's `-shm` is only a cache, and an empty `-wal` says nothing.
fn checksums(host: &Host) -> String {
    host.sh("find data -type f -size +0 ! -name '*-shm' ! -name '*.lock' | sort | xargs md5sum")
}

#[test]
fn when_any_state_is_newer_all_of_it_is_left_untouched() {
    isolated(|host| {
        require("sqlite3", "sqlite3");
        let (mut agent, pid) = abandoned(host);
        let in_database = |file| format!("sqlite3 {file} 'PRAGMA user_version = NUMBER'");
        let in_file = |file| format!("sed -i 's/\"version\":[0-9]*/\"version\":NUMBER/' {file}");
        let files = ["allocations/*/*/started", "networks/gateways", "networks/*.json"];
        let files = files.map(|file| in_file(format!("data/client/{file}")));
        for set_version in DATABASES.map(in_database).into_iter().chain(files) {
            host.sh(&set_version.replace("NUMBER", "999"));
            let before = checksums(host);
            refusal(host).complains("999").complains("the newer Bowline that wrote it");
            assert_eq!(checksums(host), before);
            host.sh(&set_version.replace("NUMBER", "1"));
        }
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn a_damaged_database_is_named_and_left_and_tasks_run_on() {
    isolated(|host| {
        require("sqlite3", "sqlite3");
        let (mut agent, pid) = abandoned(host);
        for file in DATABASES {
            host.sh(&format!("sqlite3 {file} 'PRAGMA wal_checkpoint(TRUNCATE)'; cp {file} good"));
            for harm in [
                format!("truncate -s 5000 {file}"),
                format!("yes | head -c 100 | dd of={file} conv=notrunc"),
                format!("yes | head -c 8192 | dd of={file} conv=notrunc bs=4096 seek=1"),
                format!("sqlite3 {file} \"UPDATE records SET value = '{{'\""),
            ] {
                host.sh(&harm);
                let before = checksums(host);
                refusal(host).complains(file).complains("left untouched").complains("backup");
                assert_eq!(checksums(host), before, "{harm}");
                host.sh(&format!("cp good {file}"));
            }
        }
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn without_the_servers_database_the_node_keeps_its_tasks() {
    isolated(|host| {
        let (mut agent, pid) = abandoned(host);
        host.sh("mv data/server away");
        let mut lost = Background::start(host, &mut command(host, &["agent", "-config", "agent"]));
        lost.wait_for_line("They are left running");
        drop(lost);
        host.sh("rm -r data/server; mv away data/server");
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn without_the_nodes_database_the_agent_waits_until_it_is_back() {
    isolated(|host| {
        let (mut agent, pid) = abandoned(host);
        host.sh("mkdir away; mv data/client/bowline.db* away");
        refusal(host).complains(&format!("no record of some running tasks (pid {pid})"));
        host.sh("mv -n away/* data/client; rmdir away");
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn with_its_database_and_its_tasks_gone_a_node_starts_them_afresh() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script = counted(host, "exec sleep 600");
        let before = agent.run_until(&shell_job("web", "", &script), "running");
        let [_] = agent.runs("web");
        agent.end(Signal::KILL);
        cut_power(host);
        host.sh("rm data/client/bowline.db*");
        agent.start_again();
        let [_, pid] = agent.runs("web");
        assert_eq!(agent.allocs("web")[0].id, before.id);
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn a_copy_of_the_data_dir_does_not_take_the_originals_tasks_for_dead() {
    isolated(|host| {
        let (mut agent, pid) = abandoned(host);
        host.sh("mv data original; cp -a original data");
        refusal(host).complains(&format!("is a copy: its task (pid {pid})"));
        host.sh("rm -r data; mv original data");
        agent.start_again();
        agent.assert_in_charge_of("web", pid);
    });
}

#[test]
fn a_full_disk_stops_no_task_and_is_got_over_when_space_returns() {
    isolated(|host| {
        host.sh("mkdir data; mount -t tmpfs -o size=8m,mode=755 tmpfs data; mkfifo go");
        let mut agent = Agent::start(host, &client("disk_total_mb = 10000"));
        let pid = agent.pid(&agent.run_until(&shell_job("web", BRIDGE, WAITS), "running"));
        let script = counted(host, &format!("cat {}/go", host.dir().display()));
        agent.run_until(&batch_job("work", BRIDGE, &script), "running");
        let [worker] = agent.runs("work");
        let fill = || host.sh("cat /dev/zero >> data/filler || true");
        fill();

        host.write("late.hcl", shell_job("late", "", WAITS));
        let late = ["job", "run", "-detach", "late.hcl"];
        agent.cli(&late).exits(1).complains("disk is full; free some space");
        host.sh(": > go");
        wait_until("the batch task to end", || !is_alive(worker));
        agent.process().wait_for_line("client/bowline.db: database or disk is full");

        agent.end(Signal::KILL);
        fill();
        agent.launch();
        agent.process().wait_for_line("is ready at");
        assert_eq!(agent.get("/v1/job/web")["ID"], "web");

        fs::remove_file(host.dir().join("data/filler")).unwrap();
        let ([_], [_]) = (agent.wait_for("work", "complete"), agent.runs("work"));
        agent.cli(&late).succeeds();
        let [_] = agent.wait_for("late", "running");
        agent.assert_in_charge_of("web", pid);
    });
}
