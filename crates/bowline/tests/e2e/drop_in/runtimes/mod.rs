//! The installed plugins under real runtimes.

mod containerd;
mod nomad;

use std::path::PathBuf;

use testkit::{Host, cnitool, endpoint, in_namespace, isolated, require, wait_until};

use crate::harness::story::peer_asks;
use crate::harness::{Outcome, bowline, peer};

const NETWORK: &str = r#"{"cniVersion": "1.0.0", "name": "test", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "ipMasq": true,
   "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "firewall"},
  {"type": "portmap", "capabilities": {"portMappings": true}},
  {"type": "bandwidth", "capabilities": {"bandwidth": true}}]}"#;

/// Puts Bowline's plugins in a folder, over whatever is there.
fn install(host: &Host, folder: &str) -> PathBuf {
    bowline(host, &["cni", "install", "--force", folder]).succeeds();
    host.dir().join(folder)
}

/// Leaves busybox and a page for its web server in `rootfs`, and hides what daemons write to.
fn prepare(host: &Host) {
    let busybox = require("busybox", "busybox-static");
    host.write("rootfs/www/index.html", "hello");
    host.sh(&format!(
        "mkdir rootfs/bin; cp {} rootfs/bin/busybox
        mount -t tmpfs tmpfs /var/log; mount -t tmpfs tmpfs /var/tmp",
        busybox.display()
    ));
}

/// Whether that page comes from `server`, asked from the host or, with a prefix, from elsewhere.
fn serves(host: &Host, prefix: &str, server: &str) -> bool {
    require("curl", "curl");
    host.sh(&format!("{prefix} curl -s --noproxy '*' -m 2 http://{server}/ || true")) == "hello"
}

#[track_caller]
fn wait_for_port(host: &Host, port: u16) {
    let server = endpoint(testkit::HOST_IP, port).to_string();
    wait_until("the published port to answer", || serves(host, "ip netns exec peer", &server));
}

/// Waits until nothing is left that names a container of the subnet that begins with `prefix`.
#[track_caller]
fn wait_for_teardown(host: &Host, prefix: &str) {
    let script = format!(
        "{{ find /run/cni /var/lib/cni/networks; nft list ruleset; ip -brief link; }} 2> /dev/null |
        grep -E '{prefix}[.][2-9]|^veth|^bwp' || true"
    );
    wait_until("leases, rules and links to go", || host.sh(&script).is_empty());
}

#[test]
fn cnitool_adds_checks_and_deletes() {
    isolated(|host| {
        let plugins = install(host, "plugins");
        host.write("cni/test.conflist", NETWORK);
        host.sh("ip netns add web");
        let run = |verb| {
            let mut command = peer(host, &cnitool(), [verb, "test", "/run/netns/web"]);
            command.env("CNI_PATH", &plugins).env("NETCONFPATH", "cni").env(
                "CAP_ARGS",
                r#"{"portMappings": [{"hostPort": 8001, "containerPort": 80, "protocol": "tcp"},
                    {"hostPort": 8001, "containerPort": 80, "protocol": "udp"}]}"#,
            );
            Outcome::of(host, &mut command, "")
        };
        assert_eq!(run("add").succeeds().json()["ips"][0]["address"], "10.88.0.2/24");
        let _server = in_namespace("web", || testkit::Echo::start("web", 80));
        assert_eq!(peer_asks(endpoint(testkit::HOST_IP, 8001)).label, "web");
        run("check").succeeds();

        host.sh("ip -n web address flush dev eth0");
        run("check").exits(1).complains("10.88.0.2");
        run("del").succeeds();
        wait_for_teardown(host, "10.88.0");
    });
}
