//! State that earlier releases stored. `scripts/record-state.sh` makes a fixture.

use testkit::{HOST_IP, endpoint, eventually, isolated, require};

use super::machine::leaseholders;
use crate::harness::Agent;
use crate::harness::story::peer_asks;

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/recovery/fixtures/v1");

/// The records are of another boot, so this is also a reboot across an upgrade.
#[test]
fn an_agent_carries_on_from_both_databases_of_version_one() {
    isolated(|host| {
        require("sqlite3", "sqlite3");
        for part in ["server", "client"] {
            host.sh(&format!(
                "mkdir -p data/{part}; sqlite3 data/{part}/bowline.db < {V1}/{part}.sql"
            ));
        }
        let recorded = host.sh("sqlite3 data/server/bowline.db 'SELECT key FROM records'");
        let agent = Agent::start(host, "");

        let web = eventually("the service to start again", || {
            let [web] = agent.wait_for("web", "running");
            web.event_types("server").ends_with(&["Restarting", "Started"]).then_some(web)
        });
        assert_eq!(leaseholders(host), [web.id.as_str()]);
        agent.wait_for_log(&web, "server", "hello from node1");
        let _server = web.serve();
        assert_eq!(peer_asks(endpoint(HOST_IP, 8000)).label, web.id);

        let [done] = agent.wait_for("done", "complete");
        assert_eq!(done.event_types("work"), ["Received", "Task Setup", "Started", "Terminated"]);
        agent.cli(&["job", "status", "blocked"]).prints("meta.absent");
        // A field that was misread would make the same file a new version.
        for job in ["web", "blocked"] {
            agent.cli(&["job", "run", "-detach", &format!("{V1}/{job}.nomad.hcl")]).succeeds();
            agent.settle(job);
            assert_eq!(agent.get(&format!("/v1/job/{job}"))["Version"], 0);
        }
        for alloc in agent.get("/v1/allocations").as_array().unwrap() {
            assert!(recorded.contains(alloc["ID"].as_str().unwrap()), "{alloc} is new");
        }
    });
}
