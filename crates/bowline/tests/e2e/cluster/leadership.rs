//! Servers on etcd.

use rustix::process::Signal;
use testkit::{Etcd, Host, isolated, wait_until};

use super::leader_of;
use crate::harness::cluster::{HUB, Machine, client_of, make_hub, server_on, start_etcd};
use crate::harness::shell_job;
use crate::harness::story::WAITS;

fn servers<'a, const N: usize>(host: &'a Host, etcd: &Etcd) -> [Machine<'a>; N] {
    let mut number = 0;
    std::array::from_fn(|_| {
        number += 1;
        Machine::start(host, number, &server_on(etcd))
    })
}

#[test]
fn a_follower_takes_over_from_a_killed_leader_and_a_client_finds_it() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut servers = servers::<3>(host, &etcd);
        let first = leader_of(&servers);
        // It is told of the others by the one that it knows.
        let client = Machine::start(host, 4, &client_of(&[u8::try_from(first).unwrap() + 1]));
        let follower = (first + 1) % 3;
        let web = servers[follower].run_until(&shell_job("web", "", WAITS), "running");
        client.cli(&["var", "put", "kept", "word=secret"]).succeeds();
        let members = client.nomad(&["server", "members"]).succeeds();
        let (name, ip) = (&servers[first].name, &servers[first].ip);
        let members = members.prints(&format!("{name}.global {ip} 4647 alive true"));
        assert_eq!(members.stdout.matches("alive").count(), 3);

        servers[first].end(Signal::KILL);
        wait_until("a new leader", || client.cli(&["var", "put", "new", "a=b"]).status.success());
        client.cli(&["var", "get", "kept"]).succeeds().prints("secret");
        client.run_until(&shell_job("next", "", WAITS), "running");
        servers[first].start_again();
        servers[first].cli(&["alloc", "exec", &web.id, "true"]).succeeds();
        assert!(!servers[first].leads());
        assert_eq!(client.allocs("web").len(), 1);
    });
}

#[test]
fn a_leader_that_was_paused_answers_nothing_from_its_old_state() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut servers = servers::<2>(host, &etcd);
        let old = leader_of(&servers);
        servers[old].cli(&["kv", "put", "word", "before"]).succeeds();
        servers[old].signal(Signal::STOP);
        wait_until("the other to lead", || servers[1 - old].leads());
        servers[1 - old].cli(&["kv", "put", "word", "after"]).succeeds();

        servers[old].signal(Signal::CONT);
        servers[old].cli(&["kv", "get", "word"]).succeeds().prints("after");
        servers[old].cli(&["kv", "put", "word", "last"]).succeeds();
        servers[1 - old].cli(&["kv", "get", "word"]).succeeds().prints("last");
    });
}

#[test]
fn a_leader_that_is_cut_off_from_etcd_gives_way_and_says_why() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let servers = servers::<2>(host, &etcd);
        let old = leader_of(&servers);
        servers[old].cut_off_from_etcd();
        servers[old].cli(&["kv", "put", "word", "lost"]).exits(1).complains("etcd is down");
        wait_until("the other to lead", || servers[1 - old].leads());
        assert!(!servers[old].leads());

        servers[old].reconnect();
        wait_until("it to follow", || servers[old].cli(&["job", "status"]).status.success());
    });
}

#[test]
fn a_leader_that_nobody_can_reach_gives_way_before_it_gives_up_a_node() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let mut servers = servers::<2>(host, &etcd);
        let mut client = Machine::start(host, 3, &client_of(&[1, 2]));
        let web = client.run_until(&shell_job("web", "", WAITS), "running");
        let old = leader_of(&servers);
        servers[old].cut_off();
        servers[old].process().wait_for_line("no other machine has reached the cluster port");
        client.process().wait_for_line(&format!("the leader at {}", servers[1 - old].ip));
        let [still] = client.wait_for("web", "running");
        assert_eq!((still.id.as_str(), still.modify_index), (web.id.as_str(), web.modify_index));
    });
}

#[test]
fn without_a_quorum_writes_fail_with_the_cause_and_tasks_run_on() {
    isolated(|host| {
        let mut etcd = start_etcd(host, 3);
        let [server] = servers(host, &etcd);
        let client = Machine::start(host, 2, &client_of(&[1]));
        let web = server.run_until(&shell_job("web", "", WAITS), "running");
        let pid = server.pid(&web);
        etcd.kill(0);
        wait_until("a write", || server.cli(&["kv", "put", "a", "1"]).status.success());

        etcd.kill(1);
        wait_until("the cause, on the client", || {
            let refusal = client.cli(&["kv", "put", "a", "2"]).exits(1);
            refusal.stderr.contains("No cluster leader")
                && refusal.stderr.contains("lost its quorum")
        });
        server
            .cli(&["job", "stop", "web"])
            .exits(1)
            .complains("etcd is down, or has lost its quorum");
        client.sh(&format!("kill -0 {pid}"));

        etcd.start_member(0);
        wait_until("a write", || client.cli(&["kv", "put", "a", "3"]).status.success());
        server.cli(&["alloc", "exec", &web.id, "kill", "-0", &pid.to_string()]).succeeds();
        assert_eq!(server.allocs("web").len(), 1);
    });
}

#[test]
fn etcd_is_reached_with_tls_a_certificate_and_a_password_below_a_prefix() {
    isolated(|host| {
        make_hub(host);
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        host.sh(&format!(
            "openssl req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem
             openssl req -x509 {key} -subj /CN=root -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
                 -addext subjectAltName=IP:{HUB} -addext basicConstraints=CA:false"
        ));
        let file = |name| host.dir().join(name).display().to_string();
        let (ca, leaf, key) = (file("ca.pem"), file("leaf.pem"), file("leaf.key"));
        let flags = [
            "--trusted-ca-file",
            &ca,
            "--cert-file",
            &leaf,
            "--key-file",
            &key,
            "--client-cert-auth",
        ];
        let etcd = Etcd::start(host, &format!("https://{HUB}"), 1, &flags);
        let ctl = |line: &str| {
            let tls = ["--cacert", &ca, "--cert", &leaf, "--key", &key];
            let output = etcd.ctl(&Vec::from_iter(tls.into_iter().chain(line.split(' '))));
            assert!(output.status.success(), "{line}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let set_up = "user add root:r,role add root,user grant-role root root,user add bowline:hush-hush,role add ours,\
                      role grant-permission ours --prefix readwrite /ours/,user grant-role bowline ours,auth enable";
        set_up.split(',').for_each(|line| drop(ctl(line)));
        let config = |password: &str| {
            let etcd = format!(
                "endpoints = {:?}\nprefix = \"/ours\"\nca_file = {ca:?}\ncert_file = {leaf:?}\n\
                 key_file = {key:?}\nusername = \"bowline\"\npassword = {password:?}",
                etcd.endpoints()
            );
            format!("server {{\nenabled = true\netcd {{\n{etcd}\n}}\n}}")
        };

        let mut server = Machine::prepare(host, 1, &config("not-the-password"));
        server.launch();
        server.process().wait_for_line("check username and password in server.etcd");
        server.end(Signal::TERM).never_says("not-the-password");
        host.write("m1/extra.hcl", config("hush-hush"));
        server.start_again();
        server.cli(&["var", "put", "db", "word=tell-nobody"]).succeeds();
        let stored = ctl("get --from-key /");
        assert!(stored.contains("/ours/records/0/variable/default/db"), "{stored}");
        assert!(!stored.contains("tell-nobody") && !stored.contains("/bowline/"), "{stored}");
    });
}

#[test]
fn the_secret_can_be_changed_by_a_server_that_had_the_old_one_and_by_no_other() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let [mut first] = servers(host, &etcd);
        first.cli(&["var", "put", "kept", "word=secret"]).succeeds();
        first.end(Signal::TERM);
        let newer =
            format!("cluster_secret = \"a newer secret than the first\"\n{}", server_on(&etcd));
        let mut second = Machine::prepare(host, 2, &newer);
        second.launch();
        second.process().wait().exits(1).complains("cluster_secret does not open the key");

        host.write("m1/extra.hcl", &newer);
        first.start_again();
        first.end(Signal::TERM);
        second.start_again();
        second.cli(&["var", "get", "kept"]).succeeds().prints("secret");
    });
}
