//! Faults of one machine, and an operator's slips, that must cost no task.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::cluster::{
    Machine, SERVER, client_of, ip_of, on_machine, server_on, start_etcd,
};
use crate::harness::shell_job;
use crate::harness::story::WAITS;

#[test]
fn a_server_that_loses_only_etcd_keeps_its_node() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut both = Machine::start(host, 2, &(server_on(&etcd) + &client_of(&[])));
        let other = Machine::start(host, 1, &server_on(&etcd));
        let web = both.run_until(&shell_job("web", "", WAITS), "running");

        both.cut_off_from_etcd();
        both.process().wait_for_line(&format!("connected to the leader at {}", other.ip));
        other.run_until(&shell_job("next", "", WAITS), "running");
        other.cli(&["alloc", "exec", &web.id, "true"]).succeeds();

        both.end(Signal::KILL);
        both.launch();
        both.process().wait_for_line(&format!("connected to the leader at {}", other.ip));
        other.run_until(&shell_job("last", "", WAITS), "running");
        assert_eq!(other.allocs("web").len(), 1);
    });
}

#[test]
fn servers_work_together_while_only_one_has_the_new_secret() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let leader = Machine::start(host, 1, &server_on(&etcd));
        let mut follower = Machine::start(host, 2, &server_on(&etcd));
        follower.end(Signal::TERM);
        let newer = "cluster_secret = \"a newer secret than the first\"\n";
        host.write("m2/extra.hcl", newer.to_owned() + &server_on(&etcd));
        follower.start_again();

        follower.cli(&["kv", "put", "word", "passed-on"]).succeeds();
        leader.cli(&["kv", "get", "word"]).succeeds().prints("passed-on");
    });
}

#[test]
fn a_restarted_client_finds_a_server_that_its_configuration_does_not_name() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut named = Machine::start(host, 1, &server_on(&etcd));
        let other = Machine::start(host, 2, &server_on(&etcd));
        let mut client = Machine::start(host, 3, &client_of(&[1]));

        client.end(Signal::KILL);
        named.end(Signal::TERM);
        client.start_again();
        other.run_until(&shell_job("web", "", WAITS), "running");
    });
}

#[test]
fn an_older_copy_of_the_store_is_not_obeyed_once_its_index_has_caught_up() {
    isolated(|host| {
        let mut server = Machine::start(host, 1, SERVER);
        let mut client = Machine::start(host, 2, &client_of(&[1]));
        server.end(Signal::TERM);
        host.sh("cp -a m1/data/server older");
        server.start_again();
        let web = server.run_until(&shell_job("web", &on_machine(2), WAITS), "running");
        let pid = server.pid(&web);

        server.end(Signal::TERM);
        host.sh("rm -r m1/data/server; mv older m1/data/server");
        server.start_again();
        client.process().wait_for_line("They are left running");
        for number in 0..web.modify_index + 20 {
            server.cli(&["kv", "put", "word", &number.to_string()]).succeeds();
        }
        // It calls again only after it has turned the server away.
        let mut calls = || client.process().stderr().matches("connected to the leader").count();
        let before = calls();
        wait_until("two more calls", || calls() > before + 1);
        client.sh(&format!("kill -0 {pid}"));
    });
}

#[test]
fn a_server_does_not_start_afresh_where_its_etcd_is_left_out_or_emptied() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut server = Machine::start(host, 1, &server_on(&etcd));
        server.cli(&["kv", "put", "word", "kept"]).succeeds();
        server.cli(&["operator", "snapshot", "save", "backup.snap"]).succeeds();
        server.end(Signal::TERM);

        host.write("m1/extra.hcl", SERVER);
        server.launch();
        server.process().wait().exits(1).complains("now has no server.etcd block");

        host.write("m1/extra.hcl", server_on(&etcd));
        assert!(etcd.ctl(&["del", "--prefix", "/bowline/"]).status.success());
        server.launch();
        server.process().wait().exits(1).complains("etcd holds nothing of the cluster");

        host.sh("rm m1/data/server/etcd.key");
        server.start_again();
        server.cli(&["operator", "snapshot", "restore", "backup.snap"]).succeeds();
        server.cli(&["kv", "get", "word"]).succeeds().prints("kept");
    });
}

#[test]
fn a_server_that_advertises_the_leaders_address_is_told_so() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let leader = Machine::start(host, 1, &server_on(&etcd));
        let copied = format!("advertise {{ rpc = {:?} }}\n{}", ip_of(1), server_on(&etcd));
        let mut second = Machine::prepare(host, 2, &copied);
        second.launch();

        second.process().wait_for_line("give each server an advertise.rpc of its own");
        wait_until("the cause, from its API", || {
            second.cli(&["job", "status"]).stderr.contains("the leader, m1, advertises")
        });
        leader.cli(&["kv", "put", "word", "unharmed"]).succeeds();
    });
}
