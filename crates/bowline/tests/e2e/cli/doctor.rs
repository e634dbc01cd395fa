//! `bowline doctor`.

use std::process::Command;

use testkit::{Host, isolated, require};

use crate::harness::story::{WAITS, client};
use crate::harness::{Agent, BRIDGE, Outcome, Snapshot, bowline, shell_job};

fn doctor(host: &Host, settings: &str) -> Outcome {
    host.write("doctor.hcl", client(settings));
    bowline(host, &["doctor", "-config", "doctor.hcl"])
}

/// Does what the line that has `text` says to.
fn take_the_cure(host: &Host, outcome: &Outcome, text: &str) {
    let line = outcome.stdout.lines().find(|line| line.contains(text)).expect("such a line");
    host.sh(line.rsplit_once("run: ").expect("a command").1);
}

#[test]
fn a_fresh_host_passes_and_is_left_as_it_was() {
    isolated(|host| {
        let before = Snapshot::take(host);
        (bowline(host, &["doctor"]).succeeds())
            .prints("ok kernel has veth, bridge, nftables with NAT, macvlan, traffic shaping")
            .prints("ok cgroups")
            .prints("ok subnet 172.26.64.0/20")
            .prints("ok forwarding ipv4")
            .prints("ok firewall")
            .prints("neighbours ipv4 has")
            .prints("Failures: 0.");
        doctor(host, r#"bridge_network_subnet_ipv6 = "fd00:a::/64""#)
            .succeeds()
            .prints("ok forwarding ipv6")
            .prints("neighbours ipv6 has");
        before.assert_restored(host);
    });
}

#[test]
fn a_host_that_runs_jobs_passes() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        bowline(host, &["doctor"]).succeeds().prints("ok subnet");
    });
}

#[test]
fn a_subnet_that_overlaps_an_address_or_a_route_is_named() {
    isolated(|host| {
        (doctor(host, r#"bridge_network_subnet = "198.51.0.0/16""#).exits(1))
            .prints("overlaps 198.51.100.0/24 on eth1; set bridge_network_subnet");

        host.sh("ip route add 172.16.0.0/12 via 192.0.2.20; ip route add 128.0.0.0/1 dev eth1");
        (doctor(host, "").succeeds())
            .prints("warn subnet 172.26.64.0/20 hides part of the route to 172.16.0.0/12 on eth0")
            .never_says("128.0.0.0/1");

        host.sh("ip route add 172.26.65.0/24 dev eth1");
        doctor(host, "").exits(1).prints("172.26.65.0/24 on eth1; set bridge_network_subnet");
    });
}

#[test]
fn a_firewall_that_would_block_the_bridge_is_named_with_a_cure_that_works() {
    isolated(|host| {
        // Bowline gets past iptables by itself.
        require("iptables", "iptables");
        host.sh("iptables-nft -P FORWARD DROP; iptables-legacy -P FORWARD DROP");
        doctor(host, "").succeeds();

        host.sh("nft 'add table inet mine
            add chain inet mine gate { type filter hook forward priority 0; policy drop; }'");
        let outcome = doctor(host, "").exits(1).prints("FAIL firewall chain gate of");
        take_the_cure(host, &outcome, "chain gate");
        doctor(host, "").succeeds();
    });
}

#[test]
fn settings_that_cannot_be_written_are_a_failure() {
    isolated(|host| {
        host.sh("mount --bind -o ro /proc/sys/net /proc/sys/net");
        doctor(host, "").exits(1).prints("FAIL forwarding").prints("remount,rw");
    });
}

#[test]
fn missing_cgroups_are_a_failure() {
    isolated(|host| {
        host.sh("mount -t tmpfs tmpfs /sys/fs/cgroup");
        doctor(host, "").exits(1).prints("FAIL cgroups").prints("mount -t cgroup2");
    });
}

#[test]
fn without_privilege_it_asks_for_sudo() {
    isolated(|host| {
        let mut command = Command::new(require("setpriv", "util-linux"));
        command.args(["--bounding-set=-all", env!("CARGO_BIN_EXE_bowline"), "doctor"]);
        Outcome::of(host, &mut command, "").exits(1).prints("FAIL root").prints("sudo");
    });
}

#[test]
fn each_cni_network_is_listed_with_its_plugins_or_with_what_it_lacks() {
    isolated(|host| {
        let list = |name: &str, kind: &str| {
            let plugins = format!(r#"[{{"type": "bridge"}}, {{"type": "{kind}"}}]"#);
            let text =
                format!(r#"{{"cniVersion": "1.0.0", "name": "{name}", "plugins": {plugins}}}"#);
            host.write(&format!("cni/{name}.conflist"), text);
        };
        let script = r#"#!/bin/sh
            if [ -z "$CNI_COMMAND" ]; then echo "CNI mine plugin v2.3.4" >&2; exit; fi
            echo '{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}'"#;
        host.write("bin/mine", script);
        host.sh("chmod +x bin/mine");
        let work = host.dir().display();
        let settings = format!("cni_config_dir = \"{work}/cni\"\ncni_path = \"{work}/bin\"");

        list("good", "mine");
        (doctor(host, &settings).succeeds())
            .prints("ok cni good (")
            .prints("CNI 1.0.0, built-in bridge v1.")
            .prints("bin/mine v2.3.4");

        list("lacking", "absent");
        host.write("cni/torn.conflist", "{");
        (doctor(host, &settings).exits(1))
            .prints("FAIL cni lacking (")
            .prints("absent")
            .prints("cni_path")
            .prints(&format!("FAIL cni {work}/cni/torn.conflist"))
            .prints("Failures: 2.");
    });
}

#[test]
fn a_host_volume_that_is_not_there_is_warned_of() {
    isolated(|host| {
        let volume = r#"host_volume "data" { path = "/var/lib/data" }"#;
        doctor(host, volume).succeeds().prints("warn volume data cannot be mounted: /var/lib/data");
        host.sh("mkdir /var/lib/data");
        doctor(host, volume).succeeds().prints("ok volume data is /var/lib/data");
    });
}
