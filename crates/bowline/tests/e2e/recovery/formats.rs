//! State that earlier releases stored. `scripts/record-state.sh` makes a fixture.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;
use testkit::{HOST_IP, endpoint, eventually, isolated, require, wait_until};

use super::machine::leaseholders;
use crate::harness::story::peer_asks;
use crate::harness::{Agent, Background, command};

pub(crate) const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/recovery/fixtures/v1");

/// A process that an earlier release started reads what this one writes, so fields are only added.
#[track_caller]
pub(crate) fn assert_holds_all_of(recorded: &Value, written: &Value) {
    match (recorded, written) {
        (Value::Object(fields), _) => {
            assert!(written.is_object(), "{written} is no object");
            fields.iter().for_each(|(name, field)| assert_holds_all_of(field, &written[name]));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_holds_all_of(old, new));
        }
        _ => assert_eq!(recorded, written),
    }
}

pub(crate) fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).expect("read the file")).expect("JSON")
}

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

/// The host as an agent left it that had the subnets 10.9.0.0/24 and fd00:9::/64, and one allocation.
fn network_of_version_one(alloc: &str) -> String {
    format!(
        "mkdir -p data/client /run/bowline-net /run/cni/nomad
         cp -r {V1}/networks {V1}/bowline.id data/client; cp {V1}/changes.json /run/bowline-net
         for lease in 10.9.0.2 fd00:9::2; do printf '{alloc}\\r\\neth0' > /run/cni/nomad/$lease; done
         ip link add nomad up type bridge
         ip address add 10.9.0.1/24 dev nomad; ip address add fd00:9::1/64 dev nomad
         nft -f {V1}/table.nft
         cd /proc/sys/net; echo 2 > ipv6/conf/eth0/accept_ra; echo 1 > ipv6/conf/all/forwarding
         echo 0 > ipv6/conf/default/forwarding; echo 1 > ipv4/conf/eth0/forwarding"
    )
}

#[test]
fn an_agent_undoes_what_the_network_files_of_version_one_record() {
    isolated(|host| {
        require("nft", "nftables");
        let note = host.sh(&format!("basename {V1}/networks/*.json .json"));
        let orphan = note.trim();
        host.sh(&network_of_version_one(orphan));

        let mut agent = Agent::start(host, "");
        assert_eq!(agent.get("/v1/nodes")[0]["ID"], host.sh("cat data/client/bowline.id").trim());
        assert_eq!(host.sh(&format!("cat {V1}/bowline.id")), host.sh("cat data/client/bowline.id"));
        agent.process().wait_for_line(&format!("removed the network of {orphan}"));
        wait_until("the old gateways to go", || {
            host.sh("ip -o address show dev nomad scope global").is_empty()
        });
        assert!(!host.sh("nft list ruleset; cat /run/cni/nomad/*").contains(orphan));
        agent.end(Signal::TERM);

        let mut temporary = Background::start(host, &mut command(host, &["agent", "-dev"]));
        temporary.wait_for_line("is ready at");
        temporary.signal(Signal::TERM);
        temporary.wait().succeeds();
        let settings =
            "ipv6/conf/eth0/accept_ra ipv6/conf/all/forwarding ipv4/conf/eth0/forwarding";
        assert_eq!(host.sh(&format!("cd /proc/sys/net; cat {settings}")), "1\n0\n0\n");
        let folders = "find /run -name bowline-net -o -name cni";
        assert_eq!(host.sh(&format!("nft list ruleset; ip link show type bridge; {folders}")), "");
    });
}
