//! Access control through agents that do not lead.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::{WRONG, secret_of};
use crate::harness::cluster::{Machine, SERVER, client_of, server_on, start_etcd};
use crate::harness::shell_job;
use crate::harness::story::WAITS;

const ON: &str = "acl { enabled = true }\n";

#[test]
fn a_client_asks_the_leader_and_stays_closed_while_the_leader_is_open() {
    isolated(|host| {
        let mut server = Machine::start(host, 1, SERVER);
        let mut client = Machine::start(host, 2, &(client_of(&[1]) + ON));
        let web = server.run_until(&shell_job("web", "", WAITS), "running");
        client.cli(&["job", "status"]).exits(1).complains("the server that leads has not");

        server.end(Signal::TERM);
        host.write("m1/extra.hcl", format!("{SERVER}{ON}"));
        server.start_again();
        client.wait_until_ready();
        server.token = secret_of(&client.cli(&["acl", "bootstrap", "-json"]).json());
        let rules = r#"namespace "default" { policy = "read" }
            operator { policy = "write" }"#;
        let reader = server.grant("reader", rules);
        let logs = format!("/v1/client/fs/logs/{}?task=t&type=stdout&plain=true", web.id);
        let saver = server.grant("saver", r#"operator { capabilities = ["snapshot-save"] }"#);
        for token in ["", WRONG, &reader] {
            client.token = token.to_owned();
            for path in [&logs, "/v1/agent/self", "/v1/operator/snapshot"] {
                assert_eq!(client.request("GET", path, &[], "").status, 403, "{path}");
            }
        }
        client.cli(&["job", "status", "web"]).succeeds();
        assert!(client.sh("curl -s 127.0.0.1:8500/v1/agent/self").contains("Permission denied"));

        client.token = saver;
        client.cli(&["operator", "snapshot", "save", "saved"]).succeeds();
        client.cli(&["operator", "snapshot", "restore", "saved"]).exits(1).complains("management");
        client.token = server.token.clone();
        assert_eq!(client.get("/v1/agent/self")["config"]["NodeName"], "m2");
        wait_until("the log", || client.request("GET", &logs, &[], "").body.contains("pid"));
        let root = server.token.clone();
        for machine in [&mut client, &mut server] {
            machine.end(Signal::TERM).never_says(&root);
        }
    });
}

#[test]
fn agents_with_no_acl_block_guard_their_own_routes_as_the_leader_does() {
    isolated(|host| {
        let status = |machine: &Machine, path| machine.request("GET", path, &[], "").status;
        let mut server = Machine::start(host, 1, SERVER);
        let mut client = Machine::start(host, 2, &client_of(&[1]));
        assert_eq!(status(&client, "/v1/metrics"), 200);

        server.end(Signal::TERM);
        host.write("m1/extra.hcl", format!("{SERVER}{ON}"));
        server.start_again();
        let root = secret_of(&server.cli(&["acl", "bootstrap", "-json"]).json());
        wait_until("the client to close", || status(&client, "/v1/metrics") == 403);

        server.end(Signal::TERM);
        assert_eq!(status(&client, "/v1/metrics"), 500, "with no leader to judge");
        host.write("m1/extra.hcl", SERVER);
        server.start_again();
        for machine in [&mut server, &mut client] {
            for (token, expected) in [("", 403), (&root, 200)] {
                machine.token = token.to_owned();
                for path in ["/v1/metrics", "/v1/agent/self"] {
                    assert_eq!(status(machine, path), expected, "{path} of {}", machine.name);
                }
            }
            assert!(machine.sh("curl -s 127.0.0.1:8500/v1/agent/self").contains("denied"));
        }
    });
}

#[test]
fn an_event_stream_says_why_it_ends_when_the_leader_loses_its_store() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        let leader = Machine::start(host, 1, &(server_on(&etcd) + ON));
        let client = Machine::start(host, 2, &(client_of(&[1]) + ON));
        let root = secret_of(&leader.cli(&["acl", "bootstrap", "-json"]).json());
        let streams = [&leader, &client].map(|machine| machine.events("topic=Job", &root));
        leader.cut_off_from_etcd();
        for stream in streams {
            stream.ends_with("leader");
        }
    });
}
