//! What is left of allocations whose records were lost.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use testkit::isolated;

use super::*;
use crate::harness::{Background, command};

/// Every link, namespace, lease and rule, with its owner's id.
fn traces(host: &Host) -> String {
    host.sh("ip link; ls /run/netns; cat /run/cni/nomad/172.* || true; nft list ruleset")
}

#[test]
fn an_agents_own_orphan_is_collected_and_another_agents_allocation_is_not() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let lost = agent.run_until(&shell_job("lost", BRIDGE, WAITS), "running");
        let pid = agent.pid(&lost);
        agent.end(Signal::KILL);
        host.sh(&format!("kill {pid}"));
        wait_until("the task to end", || !is_alive(pid));
        // A stranger's sandbox on the same bridge, with no process inside either.
        host.sh("mv data first");
        agent.start_again();
        let theirs = agent.run_until(&shell_job("theirs", BRIDGE, WAITS), "running");
        let pid = agent.pid(&theirs);
        agent.end(Signal::KILL);
        host.sh(&format!(
            "kill {pid}; mv data second; mv first data; find data -name '*.db*' -delete"
        ));
        assert!(traces(host).contains(&lost.id));

        agent.start_again();
        agent.process().wait_for_line(&format!("removed the network of {}", lost.id));
        let left = traces(host);
        assert!(!left.contains(&lost.id), "{left}");
        let _server = theirs.serve();
        assert_eq!(peer_asks(theirs.port("http")).label, theirs.id);
        assert!(host.sh("cat /run/cni/nomad/172.*").contains(&theirs.id));
    });
}

#[test]
fn two_agents_that_share_the_table_each_restore_their_own_ports() {
    isolated(|host| {
        let scene = Scene::new(host);
        let group = network("bridge", &http_port(80, "default"));
        host.write("other.nomad.hcl", shell_job("other", &group, WAITS));
        let _other = Background::start(host, &mut command(host, &["up", "other.nomad.hcl"]));
        let names =
            || host.sh(&format!("ls /run/netns | grep -v -e peer -e {} || true", scene.web.id));
        wait_until("the other's port", || host.sh("nft list ruleset").contains("tcp . 80 "));
        let _server = in_namespace(names().trim(), || Echo::start("other", 8080));

        host.sh("nft flush ruleset");
        scene.wait_until_connected();
        assert_eq!(once_it_answers("peer", endpoint(HOST_IP, 80)), "other");
    });
}

#[test]
fn a_plugin_that_supports_gc_is_told_at_a_restart_which_attachments_are_valid() {
    isolated(|host| {
        let script = r#"#!/bin/sh
            echo "$CNI_COMMAND $(cat)" >> "$0.calls"
            case $CNI_COMMAND in
            VERSION) echo '{"cniVersion": "1.1.0", "supportedVersions": ["1.1.0"]}' ;;
            ADD) echo '{"cniVersion": "1.1.0", "ips": [{"address": "10.5.0.7/24"}]}' ;;
            esac"#;
        let plugin = host.write("bin/custom", script);
        std::fs::set_permissions(&plugin, PermissionsExt::from_mode(0o755)).unwrap();
        let list = r#"{"cniVersion": "1.1.0", "name": "x", "plugins": [{"type": "custom"}]}"#;
        host.write("cni/x.conflist", list);
        let (config, bin) = (host.dir().join("cni"), host.dir().join("bin"));
        let settings = format!("cni_config_dir = {config:?}\ncni_path = {bin:?}");
        let mut agent = Agent::start(host, &client(&settings));
        let web = agent.run_until(&shell_job("web", &network("cni/x", ""), WAITS), "running");

        host.sh("nft flush ruleset; : > bin/custom.calls");
        agent.restart_with(&settings);
        let calls = |command| host.sh(&format!("grep ^{command} bin/custom.calls || true"));
        wait_until("GC", || calls("GC").contains(&web.id));
        assert_eq!(calls("ADD") + &calls("DEL"), "");
    });
}
