//! Access control through agents that do not lead.

use rustix::process::Signal;
use testkit::isolated;

use super::{WRONG, secret_of};
use crate::harness::cluster::{Machine, SERVER, client_of};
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
        testkit::wait_until("the log", || {
            client.request("GET", &logs, &[], "").body.contains("pid")
        });
        let root = server.token.clone();
        for machine in [&mut client, &mut server] {
            machine.end(Signal::TERM).never_says(&root);
        }
    });
}
