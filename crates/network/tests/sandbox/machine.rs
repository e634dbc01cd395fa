//! Reading the machine's own network.

use network::files::{Dns, HostFiles};
use network::host::{Scope, Watcher, snapshot};
use network::{Settings, Unavailable};
use testkit::{HOST_IP, PEER_IP, ask, endpoint, isolated, require, wait_until};

use crate::harness::*;

#[test]
fn a_snapshot_has_usable_addresses_and_the_preferred_uplink() {
    isolated(|host| {
        let _web = Workload::start(&node(), "web", &[]);
        host.sh("ip route add default via 198.51.100.20 metric 50
             ip link add idle up type veth; ip address add 2001:db8:1::1/64 dev idle");
        let found = snapshot().unwrap();
        let named = |name: &str| found.interfaces.iter().find(|it| it.name == name).unwrap();
        assert_eq!(
            (found.default_ipv4.as_deref(), found.default_ipv6.as_deref()),
            (Some("eth0"), Some("eth0"))
        );
        let first = named("eth0").addresses[0];
        assert_eq!((first.net.to_string(), first.scope), (format!("{HOST_IP}/24"), Scope::Global));
        assert_eq!(
            named("eth0").mac.as_deref(),
            Some(host.sh("cat /sys/class/net/eth0/address").trim())
        );
        assert!(named("lo").loopback && named("nomad").bridge);
        assert!(named("idle").up && !named("idle").running && named("idle").addresses.is_empty());
        assert!(found.interfaces.iter().all(|it| !plugins::is_host_veth(&it.name)));

        host.sh("ip route flush exact 0.0.0.0/0");
        assert_eq!(snapshot().unwrap().default_ipv4, None);
    });
}

#[test]
fn the_watcher_hears_of_the_machines_changes_and_not_of_allocations() {
    isolated(|host| {
        let network = node();
        // With IPv6 off, no link-local address settles in the background.
        host.sh("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6");
        let _first = Workload::start(&network, "first", &[everywhere(8000)]);
        wait_until("the bridge's carrier", || host.sh("ip link show nomad").contains("state UP"));
        let mut watcher = Watcher::new().unwrap();

        Workload::start(&network, "second", &[everywhere(8080)]).stop(&network);
        host.sh("ip route add 10.5.0.0/16 dev eth1");
        assert!(!watcher.drain().unwrap());

        for change in [
            "ip address add 10.9.9.1/32 dev eth1",
            "ip route replace default via 198.51.100.20",
            "ip link set eth1 mtu 1400",
            "ip link set eth0 down",
        ] {
            host.sh(change);
            assert!(watcher.drain().unwrap(), "{change}");
        }
    });
}

#[test]
fn what_keeps_bridge_mode_from_working_is_named_and_checking_changes_nothing() {
    isolated(|host| {
        let before = everything(host);
        let check = |settings| node_with(settings).availability();
        let named = |name: &str| Settings { bridge_name: name.into(), ..Settings::default() };
        assert_eq!(check(dual_stack()), Ok(()));
        assert_eq!(check(named("eth1")), Err(Unavailable::NameTaken("eth1".into())));
        assert_eq!(check(named("a/b")), Err(Unavailable::BadName("a/b".into())));
        let overlapping = Settings { subnet: "198.51.0.0/16".parse().unwrap(), ..dual_stack() };
        let message = check(overlapping).unwrap_err().to_string();
        assert!(message.contains("overlaps 198.51.100.0/24 on eth1; set bridge_network_subnet "));
        assert_eq!(everything(host), before);

        let _web = Workload::start(&node(), "web", &[]);
        assert_eq!(check(Settings::default()), Ok(()));
    });
}

#[test]
fn without_privilege_the_machine_can_be_read_and_bridge_mode_asks_for_root() {
    const NAME: &str = "without_privilege_the_machine_can_be_read";
    isolated(|host| {
        if std::env::var_os("UNPRIVILEGED").is_none() {
            let (setpriv, tests) =
                (require("setpriv", "util-linux"), std::env::current_exe().unwrap());
            let (setpriv, tests) = (setpriv.display(), tests.display());
            let report =
                host.sh(&format!("UNPRIVILEGED=1 {setpriv} --bounding-set -all '{tests}' {NAME}"));
            return assert!(report.contains(" 1 passed"), "{report}");
        }
        assert_eq!(snapshot().unwrap().default_ipv4.unwrap(), "eth0");
        Watcher::new().unwrap().drain().unwrap();
        assert_eq!(node().availability(), Err(Unavailable::NotRoot));
        node().remove_shared().unwrap();
    });
}

#[test]
fn a_machine_with_only_loopback_publishes_on_the_gateway() {
    isolated(|host| {
        host.sh("ip link delete eth0; ip link delete eth1");
        let network = node();
        network.ensure_bridge().unwrap();
        assert!(host.sh("ip address show nomad").contains(GATEWAY));

        let web = Workload::start(&network, "web", &[on(GATEWAY, 8080)]);
        for filtering in [0, 1] {
            set_bridge_filtering(host, filtering);
            assert_eq!(ask(endpoint(GATEWAY, 8080)).label, "web");
            assert_eq!(web.asks(endpoint(GATEWAY, 8080)).label, "web");
        }
    });
}

#[test]
fn a_sandboxs_files_come_from_the_hosts() {
    isolated(|host| {
        let web = Workload::start(&node(), "web", &[]);
        host.sh("mkdir -p /run/systemd/resolve; mv /etc/resolv.conf /run/systemd/resolve
             echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let files = HostFiles::read().unwrap();
        let resolver = files.resolv_conf(&Dns::default(), Some(&web.attachment));
        assert_eq!(resolver.text, format!("nameserver {PEER_IP}\n"));
        assert!(
            files.hosts("web", &web.attachment).ends_with("172.26.64.2\tweb\n192.0.2.10\tnode1\n")
        );
    });
}
