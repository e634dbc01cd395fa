//! The same networks under the reference plugins and under Bowline's, run by `cnitool`.

mod observation;

use std::path::Path;
use std::process::Command;

use observation::observe;
use serde_json::{Value, json};
use testkit::{Host, cnitool, isolated, reference_plugins};

use crate::harness::{Outcome, bowline};

const WITH_CHECK: [&str; 2] = ["0.4.0", "1.0.0"];

/// Removes what outlasts an attachment, so that each ADD meets the same host.
const RESET: &str = "ip link delete cni0 2> /dev/null || true; rm -rf /var/lib/cni
    ip netns delete web; ip netns add web";

struct Trial<'a> {
    host: &'a Host,
    args: &'a str,
    capabilities: Value,
}

impl<'a> Trial<'a> {
    fn new(host: &'a Host) -> Self {
        bowline(host, &["cni", "install", "plugins"]).succeeds();
        host.sh("ip netns add web");
        Self { host, args: "", capabilities: json!({}) }
    }

    fn run(&self, plugins: &Path, verb: &str) -> Outcome {
        let mut command = Command::new(cnitool());
        command.args([verb, "test", "/run/netns/web"]).env("CNI_PATH", plugins);
        command.env("NETCONFPATH", self.host.dir()).env("CNI_ARGS", self.args);
        Outcome::of(self.host, command.env("CAP_ARGS", self.capabilities.to_string()), "")
    }

    fn write(&self, version: &str, plugins: &Value) -> String {
        let list = json!({"cniVersion": version, "name": "test", "plugins": plugins});
        self.host.write("test.conflist", list.to_string());
        format!("{list} {} {}", self.args, self.capabilities)
    }

    /// Bowline's plugins check and delete both attachments, as they would after a swap.
    #[track_caller]
    fn agree(&self, version: &str, plugins: &Value) {
        let input = self.write(version, plugins);
        let own = self.host.dir().join("plugins");
        let [expected, found] = [&reference_plugins(), &own].map(|adder| {
            let result = self.run(adder, "add").succeeds().json();
            let facts = observe(self.host, &result, &input);
            if WITH_CHECK.contains(&version) {
                self.run(&own, "check").succeeds();
            }
            self.run(&own, "del").succeeds();
            let left = self.host.sh(LEFT);
            assert!(left.is_empty(), "of {}, DEL left:\n{left}{input}", adder.display());
            self.host.sh(RESET);
            facts
        });
        let only = |these: &[String], those: &[String]| {
            Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned()).join("\n")
        };
        let (missing, extra) = (only(&expected, &found), only(&found, &expected));
        assert!(expected == found, "{input}\n-- reference\n{missing}\n-- Bowline\n{extra}");
    }

    #[track_caller]
    fn both_refuse(&self, plugins: &Value, naming: &str) {
        self.write("1.0.0", plugins);
        let own = self.host.dir().join("plugins");
        for (adder, complaint) in [(&reference_plugins(), ""), (&own, naming)] {
            self.run(adder, "add").exits(1).complains(complaint);
            self.run(&own, "del").succeeds();
            self.host.sh(RESET);
        }
    }
}

/// Links, leases, saved settings and rules that belong to an attachment.
const LEFT: &str = "{ ip -brief link; ip -n web -brief link | sed 's/^/in /'
    find /var/lib/cni/networks /run/cni/tuning -type f; nft list ruleset; } 2> /dev/null |
    grep -E '^bwp|veth|^in [^l]|10[.]1[.]0[.][2-9]|fd00:1::[2-9]|eth0.json' || true";

fn ipv4() -> Value {
    json!({"type": "host-local", "subnet": "10.1.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]})
}

fn dual_stack() -> Value {
    json!({
        "type": "host-local",
        "ranges": [[{"subnet": "10.1.0.0/24", "rangeStart": "10.1.0.5"}], [{"subnet": "fd00:1::/64"}]],
        "routes": [{"dst": "10.9.0.0/16", "gw": "10.1.0.1"}, {"dst": "::/0"}],
    })
}

#[test]
fn each_interface_plugin_agrees_in_each_version() {
    isolated(|host| {
        let trial = Trial::new(host);
        for version in ["0.1.0", "0.2.0", "0.3.1", "0.4.0", "1.0.0"] {
            for kind in ["bridge", "ptp", "macvlan"] {
                trial.agree(version, &json!([{"type": kind, "ipam": ipv4()}]));
            }
        }
        trial.agree("1.0.0", &json!([{"type": "loopback"}]));
    });
}

#[test]
fn a_bridge_with_firewall_and_ports_agrees() {
    isolated(|host| {
        let ports = json!([{"hostPort": 8001, "containerPort": 80, "protocol": "tcp"}]);
        let trial = Trial { capabilities: json!({"portMappings": ports}), ..Trial::new(host) };
        let list = |bridge| {
            let portmap = json!({"type": "portmap", "capabilities": {"portMappings": true}});
            json!([{"type": "loopback"}, bridge, {"type": "firewall"}, portmap])
        };
        let gateway = json!({"type": "bridge", "isGateway": true, "ipMasq": true,
            "hairpinMode": true, "mtu": 1400, "ipam": dual_stack()});
        trial.agree("0.4.0", &list(gateway));
        let shouted = json!({"type": "bridge", "ISDEFAULTGATEWAY": true, "promiscmode": true,
            "dns": {"Nameservers": ["10.1.0.1"]},
            "ipam": {"type": "host-local", "Subnet": "10.1.0.0/24"}});
        trial.agree("1.0.0", &list(shouted));
        trial.agree("1.0.0", &json!([{"type": "bridge"}]));
    });
}

#[test]
fn ptp_agrees() {
    isolated(|host| {
        let ports = json!([{"hostPort": 8001, "containerPort": 80, "protocol": "udp"}]);
        let trial = Trial { capabilities: json!({"portMappings": ports}), ..Trial::new(host) };
        let ptp = json!({"type": "ptp", "IPMASQ": true, "Mtu": 1400, "ipam": dual_stack(),
            "dns": {"search": ["example"]}});
        let portmap = json!({"type": "portmap", "capabilities": {"portMappings": true}});
        trial.agree("1.0.0", &json!([ptp, {"type": "firewall"}, portmap]));
        trial.both_refuse(&json!([{"type": "ptp"}]), "ipam");
    });
}

#[test]
fn macvlan_agrees() {
    isolated(|host| {
        let mut trial = Trial::new(host);
        for macvlan in [
            json!({"type": "macvlan", "ipam": {}}),
            json!({"type": "macvlan", "MASTER": "eth1", "Mode": "vepa", "mtu": 1400,
                "mac": "02:00:00:00:00:01", "ipam": dual_stack(), "dns": {"domain": "example"}}),
            json!({"type": "macvlan", "master": "eth1", "mode": "private", "ipam": ipv4()}),
        ] {
            trial.agree("1.0.0", &json!([macvlan]));
        }
        trial.both_refuse(&json!([{"type": "macvlan", "mtu": 9000}]), "mtu");
        trial.both_refuse(&json!([{"type": "macvlan", "mode": "source"}]), "source");
        trial.both_refuse(&json!([{"type": "macvlan", "master": "eth7"}]), "eth7");

        trial.args = "MAC=02:00:00:00:00:02";
        let list =
            json!([{"type": "macvlan", "mac": "02:00:00:00:00:01", "capabilities": {"mac": true}}]);
        trial.agree("1.0.0", &list);
        trial.capabilities = json!({"mac": "02:00:00:00:00:03"});
        trial.agree("1.0.0", &list);
    });
}

#[test]
fn static_addresses_agree() {
    isolated(|host| {
        let mut trial = Trial::new(host);
        let ipam = json!({"type": "static", "routes": [{"dst": "10.9.0.0/16"}],
            "addresses": [{"address": "10.1.0.7/24", "Gateway": "10.1.0.1"}, {"address": "fd00:1::7/64"}],
            "dns": {"nameservers": ["10.1.0.1"]}});
        let mut list = json!([{"type": "macvlan", "ipam": ipam, "capabilities": {"ips": true}}]);
        trial.agree("0.2.0", &list);
        trial.args = "IgnoreUnknown=1;IP=10.2.0.7/24,10.3.0.7/24;GATEWAY=10.3.0.1";
        trial.agree("1.0.0", &list);
        list[0]["args"] = json!({"cni": {"ips": ["10.4.0.7/24"]}});
        trial.agree("1.0.0", &list);
        trial.capabilities = json!({"ips": ["10.5.0.7/24"]});
        trial.agree("1.0.0", &list);
        trial.capabilities = json!({"ips": ["10.5.0.7"]});
        trial.both_refuse(&list, "10.5.0.7");
    });
}

#[test]
fn tuning_agrees() {
    isolated(|host| {
        let mut trial = Trial::new(host);
        let after_ptp = |tuning| json!([{"type": "ptp", "ipam": ipv4()}, tuning]);
        let mut tuning = json!({"type": "tuning", "MTU": 1300, "promisc": true, "allmulti": true,
            "mac": "02:00:00:00:00:01", "sysctl": {"net.ipv4.conf.IFNAME.arp_filter": "1"}});
        trial.agree("0.4.0", &after_ptp(tuning.clone()));
        trial.args = "IgnoreUnknown=1;MAC=02:00:00:00:00:02";
        tuning["args"] = json!({"cni": {"mtu": 1200, "promisc": false}});
        trial.agree("1.0.0", &after_ptp(tuning));
        let outside = json!({"type": "tuning", "sysctl": {"kernel.hostname": "other"}});
        trial.both_refuse(&after_ptp(outside), "kernel.hostname");
    });
}

#[test]
fn bandwidth_agrees() {
    isolated(|host| {
        let offered = json!({"bandwidth": {"EgressRate": 2_000_000, "EgressBurst": 400_000}});
        let trial = Trial { capabilities: offered, ..Trial::new(host) };
        let after =
            |kind, bandwidth| json!([{"type": kind, "ipam": ipv4(), "mtu": 1400}, bandwidth]);
        let mut bandwidth = json!({"type": "bandwidth", "capabilities": {"bandwidth": true}});
        trial.agree("0.3.1", &after("ptp", bandwidth.clone()));
        trial.agree("1.0.0", &after("bridge", bandwidth.clone()));
        bandwidth["ingressRate"] = json!(7_000_000);
        trial.both_refuse(&after("ptp", bandwidth.clone()), "ingressBurst");
        bandwidth["ingressBurst"] = json!(123_456);
        trial.agree("1.0.0", &after("ptp", bandwidth.clone()));
        trial.both_refuse(&after("macvlan", bandwidth), "veth");
    });
}
