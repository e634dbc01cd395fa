//! What a cluster of an earlier release stored. `scripts/record-cluster.sh` makes a fixture.

use testkit::isolated;

use crate::harness::Agent;
use crate::harness::cluster::{Machine, client_of, server_on, start_etcd};
use crate::recovery::formats::V1;

#[track_caller]
fn assert_knows_what_was_recorded(agent: &Agent) {
    agent.cli(&["var", "get", "db"]).succeeds().prints("sealed-word");
    agent.cli(&["kv", "get", "colour"]).succeeds().prints("green");
    agent.cli(&["job", "status", "blocked"]).succeeds().prints("meta.absent");
}

#[test]
fn a_server_and_a_client_carry_on_from_the_keys_and_files_of_version_one() {
    isolated(|host| {
        let etcd = start_etcd(host, 1);
        for line in host.sh(&format!("cat {V1}/cluster/etcd.txt")).lines() {
            let (key, value) = line.split_once(' ').unwrap();
            assert!(etcd.ctl(&["put", key, value]).status.success());
        }
        host.sh(&format!(
            "mkdir -p m1/data m2/data
             cp -r {V1}/cluster/server/* m1/data; cp -r {V1}/cluster/client/* m2/data"
        ));
        let newer = "cluster_secret = \"only etcd.key can open the store now\"\n";
        let _server = Machine::start(host, 1, &(newer.to_owned() + &server_on(&etcd)));
        // Only its address book names the server.
        let client = Machine::start(host, 2, &(newer.to_owned() + &client_of(&[2])));

        assert_knows_what_was_recorded(&client);
        let nodes = client.get("/v1/nodes");
        assert_eq!(nodes.as_array().unwrap().len(), 1);
        assert_eq!(nodes[0]["ID"], client.node_id());
    });
}

#[test]
fn a_snapshot_of_version_one_is_restored() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let snapshot = format!("{V1}/cluster/backup.snap");
        agent.cli(&["operator", "snapshot", "restore", &snapshot]).succeeds();
        assert_knows_what_was_recorded(&agent);
    });
}
