//! Faults of one machine or its store, which must cost no task.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::cluster::{Machine, SERVER, client_of, on_machine, server_on, start_etcd};
use crate::harness::shell_job;
use crate::harness::story::WAITS;

#[test]
fn a_server_that_loses_only_etcd_keeps_its_node() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut both = Machine::start(host, 2, &(server_on(&etcd) + &client_of(&[])));
        let other = Machine::start(host, 1, &server_on(&etcd));
        let web = both.run_until(&shell_job("web", "", WAITS), "running");
        wait_until("it to hear of the other", || {
            both.cli(&["server", "members"]).stdout.contains("m1.global")
        });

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
        server.process().wait_for_line("refuses this store, and is given nothing");

        server.cli(&["operator", "snapshot", "save", "as-it-is"]).succeeds();
        server.cli(&["operator", "snapshot", "restore", "as-it-is"]).succeeds();
        server.run_until(&shell_job("next", "", WAITS), "running");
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
fn a_client_that_reaches_only_a_follower_is_passed_on_to_the_leader() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let [leader, _follower] = [1, 2].map(|it| Machine::start(host, it, &server_on(&etcd)));
        let mut client = Machine::prepare(host, 3, &client_of(&[1, 2]));
        client.cut_off_from(&leader);
        client.start_again();

        let web = client.run_until(&shell_job("web", "", WAITS), "running");
        leader.cli(&["alloc", "exec", &web.id, "hostname"]).succeeds().prints("m3");
        client.process().wait_for_line("open every server's cluster port to this machine");
    });
}

#[test]
fn a_copy_of_a_client_does_not_take_its_place() {
    isolated(|host| {
        let mut server = Machine::start(host, 1, SERVER);
        let mut client = Machine::start(host, 2, &client_of(&[1]));
        let mut copy = Machine::prepare(host, 3, &client_of(&[1]));
        client.end(Signal::TERM);
        host.sh("cp -a m2/data m3/data");
        client.start_again();
        copy.launch();

        copy.process().wait_for_line("One machine is a copy of the other");
        server.process().wait_for_line("a node was turned away");
        let web = server.run_until(&shell_job("web", "", WAITS), "running");
        server.cli(&["alloc", "exec", &web.id, "hostname"]).succeeds().prints("m2");
    });
}

#[test]
fn the_log_names_a_node_that_is_down_and_a_command_purges_it() {
    isolated(|host| {
        let hasty = format!("{SERVER}server {{ heartbeat_grace = \"1s\" }}");
        let mut server = Machine::start(host, 1, &hasty);
        let mut client = Machine::start(host, 2, &client_of(&[1]));
        let id = client.node_id();
        client.end(Signal::KILL);

        server.process().wait_for_line(&format!("node m2 ({id}) is down"));
        server.cli(&["node", "purge", &id[..8]]).succeeds();
        assert_eq!(server.get("/v1/nodes"), serde_json::json!([]));
    });
}

#[test]
fn a_node_whose_description_cannot_be_stored_is_turned_away() {
    isolated(|host| {
        let server = Machine::start(host, 1, &(SERVER.to_owned() + &client_of(&[])));
        // JSON doubles each of these.
        let meta = format!("client {{ meta {{ a = <<END\n{}END\n}} }}", "\n".repeat(600_000));
        let mut wordy = Machine::prepare(host, 2, &(client_of(&[1]) + &meta));
        wordy.launch();
        wordy.process().wait_for_line("shorten its `meta`");
        server.run_until(&shell_job("web", "", WAITS), "running");
    });
}
