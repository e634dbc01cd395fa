//! `operator snapshot`.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::cluster::{Machine, SERVER, client_of, on_machine, server_on, start_etcd};
use crate::harness::story::{WAITS, is_alive};
use crate::harness::{Agent, shell_job};

#[test]
fn a_restore_brings_back_what_was_saved_and_stops_only_what_was_not() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let kept = agent.pid(&agent.run_until(&shell_job("kept", "", WAITS), "running"));
        agent.cli(&["var", "put", "db", "word=before"]).succeeds();
        agent.nomad(&["operator", "snapshot", "save", "backup.snap"]).succeeds();
        agent.cli(&["var", "put", "-force", "db", "word=after"]).succeeds();
        let later = agent.pid(&agent.run_until(&shell_job("later", "", WAITS), "running"));

        agent.nomad(&["operator", "snapshot", "restore", "backup.snap"]).succeeds();
        agent.cli(&["var", "get", "db"]).succeeds().prints("before");
        wait_until("the later job to stop", || !is_alive(later));
        agent.run_until(&shell_job("next", "", WAITS), "running");
        assert!(is_alive(kept));
    });
}

#[test]
fn a_file_that_is_no_whole_snapshot_changes_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["operator", "snapshot", "save", "good"]).succeeds();
        assert_eq!(host.sh("stat -c %a good"), "600\n");
        agent.cli(&["kv", "put", "word", "kept"]).succeeds();
        host.sh("head -c 400 good > short; echo text > text; : > empty
             pack() { tar czf $1 meta.json state.bin SHA256SUMS; tar xzf good; }
             sum() { sha256sum meta.json state.bin > SHA256SUMS; }
             tar xzf good; echo >> state.bin; pack damaged
             sed -i '1s/\"format\":1/\"format\":99/' state.bin; sum; pack newer
             sed -i '2s/.*/[\"key\",\"{}\"]/' state.bin; sum; pack unreadable
             echo other > state.bin; sum; pack foreign");
        for (file, why) in [
            ("short", "is cut short"),
            ("text", "it is no snapshot"),
            ("empty", "it is no snapshot"),
            ("damaged", "checksums do not match"),
            ("newer", "from a newer Bowline"),
            ("unreadable", "line 2 of its state.bin"),
            ("foreign", "it is not Bowline's"),
        ] {
            let refusal = agent.cli(&["operator", "snapshot", "restore", file]).exits(1);
            refusal.complains(&format!("cannot restore {file}")).complains(why);
        }
        agent.cli(&["kv", "get", "word"]).succeeds().prints("kept");
    });
}

#[test]
fn a_snapshot_moves_a_cluster_to_etcd_with_its_jobs_running() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut first = Machine::start(host, 1, &format!("{SERVER}{}", client_of(&[])));
        let mut client = Machine::start(host, 2, &client_of(&[1]));
        let allocs = [1, 2].map(|number| {
            let job = shell_job(&format!("on{number}"), &on_machine(number), WAITS);
            let alloc = first.run_until(&job, "running");
            (first.pid(&alloc), alloc)
        });
        first.cli(&["var", "put", "db", "word=secret"]).succeeds();
        first.cli(&["operator", "snapshot", "save", "backup.snap"]).succeeds();

        first.end(Signal::TERM);
        host.write("m1/extra.hcl", server_on(&etcd) + &client_of(&[]));
        first.launch();
        first.process().wait_for_line("this server now leads");
        let second = Machine::start(host, 3, &server_on(&etcd));
        second.cli(&["operator", "snapshot", "restore", "backup.snap"]).succeeds();
        first.wait_until_ready();
        client.wait_until_ready();

        second.cli(&["var", "get", "db"]).succeeds().prints("secret");
        for (pid, alloc) in allocs {
            second.cli(&["alloc", "exec", &alloc.id, "kill", "-0", &pid.to_string()]).succeeds();
            assert_eq!(second.allocs(&alloc.job_id).len(), 1);
        }
        client.run_until(&shell_job("next", "", WAITS), "running");
    });
}
