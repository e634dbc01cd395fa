//! Servers whose configurations disagree.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use crate::harness::cluster::{Machine, SERVER, client_of, ip_of, server_on, start_etcd};

#[test]
fn a_server_with_a_new_secret_follows_and_does_not_lead_until_all_have_it() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let [mut first, mut odd] = [1, 2].map(|it| Machine::start(host, it, &server_on(&etcd)));
        let newer = format!("cluster_secret = \"a newer one, or a slip\"\n{}", server_on(&etcd));
        odd.end(Signal::TERM);
        host.write("m2/extra.hcl", &newer);
        odd.start_again();
        odd.cli(&["kv", "put", "word", "passed-on"]).succeeds();
        first.process().wait_for_line("server m2 has another cluster_secret than this one");

        let mut last = Machine::start(host, 3, &server_on(&etcd));
        first.end(Signal::TERM);
        wait_until("the younger server to lead", || last.leads());
        Machine::start(host, 4, &client_of(&[3])).cli(&["kv", "get", "word"]).succeeds();

        last.end(Signal::TERM);
        wait_until("the new secret to take effect", || odd.leads());
    });
}

#[test]
fn a_missing_overlay_is_named_before_that_server_leads() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let overlay = "server { overlay { cidr = \"10.208.0.0/16\" } }";
        let mut leader = Machine::start(host, 1, &(server_on(&etcd) + overlay));
        let mut follower = Machine::start(host, 2, &server_on(&etcd));
        leader.process().wait_for_line("server m2 has another server.overlay");
        follower.process().wait_for_line("server m1 has another server.overlay");
    });
}

#[test]
fn access_control_that_is_turned_off_differs_from_none_that_is_named() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut silent = Machine::start(host, 1, &server_on(&etcd));
        let _off = Machine::start(host, 2, &(server_on(&etcd) + "acl { enabled = false }"));
        silent.process().wait_for_line("server m2 has another acl.enabled");
    });
}

#[test]
fn a_bootstrapped_cluster_opens_only_when_a_file_says_so() {
    isolated(|host| {
        let mut server = Machine::start(host, 1, &format!("{SERVER}acl {{ enabled = true }}"));
        server.cli(&["acl", "bootstrap"]).succeeds();
        server.end(Signal::TERM);
        host.write("m1/extra.hcl", SERVER);
        server.start_again();
        server.process().wait_for_line("access control stays on");
        server.cli(&["operator", "snapshot", "save", "taken"]).exits(1).complains("denied");

        server.end(Signal::TERM);
        host.write("m1/extra.hcl", format!("{SERVER}acl {{ enabled = false }}"));
        server.start_again();
        server.cli(&["job", "status"]).succeeds();
    });
}

#[test]
fn a_copy_of_a_server_does_not_depose_it() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let leader = Machine::start(host, 1, &server_on(&etcd));
        let mut copy = Machine::prepare(host, 2, &server_on(&etcd));
        host.sh("cp -a m1/data m2/data");
        copy.start_again();
        assert!(leader.leads() && !copy.leads());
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
