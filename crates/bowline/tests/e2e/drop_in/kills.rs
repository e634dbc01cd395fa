//! A plugin is killed at each step of its first ADD on a machine.

use serde_json::Value;
use testkit::{Host, isolated};

use super::chain::{Chain, Container, published, traces};
use crate::harness::story::peer_asks;

/// The calls that change something, or come next after one that does. `strace` counts each
/// thread's apart, so the work inside the namespace is cut off at its start and at its end.
const STEPS: [&str; 8] =
    ["sendto", "write", "/^mkdir", "/^rename", "ftruncate", "setns", "exit", "exit_group"];

const FORGET_ALL: &str = "ip link del br0 2> /dev/null || true
    nft flush ruleset
    rm -rf /run/bowline-cni-net /var/lib/cni
    echo 0 > /proc/sys/net/ipv4/ip_forward";

const OTHER_TRACES: &str = "ip -n victim -brief link | sed '/^lo /d; s/^/victim has /'
    ls -A /run/cni/tuning 2> /dev/null || true";

fn survives_every_kill(host: &Host, chain: &Chain, kind: &str) {
    let mut victim = Container::new(host, "victim", &[8080]);
    let mut kills = 0;
    for step in STEPS {
        for nth in 1.. {
            host.sh(FORGET_ALL);
            chain.add(&mut victim, chain.position(kind));
            let fault = format!("inject={step}:signal=KILL:when={nth}");
            let outcome = chain.traced(&["-e", &fault], "ADD", kind, &victim);
            victim.result = Value::Null;
            chain.del(&victim);
            let left = traces(host) + &host.sh(OTHER_TRACES);
            for trace in ["victim", "veth", "bwp", "10.88.0.2", "192.0.2.100", "8080"] {
                assert!(!left.contains(trace), "{trace} is left after {fault}:\n{left}");
            }
            if outcome.status.success() {
                break;
            }
            assert_eq!(outcome.status.code(), None, "{outcome:?}");
            kills += 1;

            // Nor may what is shared be left half made.
            chain.add(&mut victim, chain.plugins.len());
            let label = match kind {
                "macvlan" => peer_asks(victim.endpoint()).label,
                _ => published(8080),
            };
            assert_eq!(label, "victim", "after {fault}");
            victim.result = Value::Null;
            chain.del(&victim);
        }
    }
    assert!(kills > 2, "{kills} kills");
}

#[test]
fn loopback() {
    isolated(|host| survives_every_kill(host, &Chain::new(host), "loopback"));
}

/// Its address manager runs in the same process.
#[test]
fn bridge_and_host_local() {
    isolated(|host| survives_every_kill(host, &Chain::new(host), "bridge"));
}

#[test]
fn firewall() {
    isolated(|host| survives_every_kill(host, &Chain::new(host), "firewall"));
}

#[test]
fn portmap() {
    isolated(|host| survives_every_kill(host, &Chain::new(host), "portmap"));
}

#[test]
fn ptp() {
    isolated(|host| survives_every_kill(host, &Chain::ptp(host), "ptp"));
}

#[test]
fn macvlan() {
    isolated(|host| survives_every_kill(host, &Chain::macvlan(host), "macvlan"));
}

#[test]
fn tuning() {
    isolated(|host| survives_every_kill(host, &Chain::ptp(host), "tuning"));
}

#[test]
fn bandwidth() {
    isolated(|host| survives_every_kill(host, &Chain::ptp(host), "bandwidth"));
}
