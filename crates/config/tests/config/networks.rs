use config::Interface;

use crate::harness::*;

/// The network's addresses, or its problem.
#[track_caller]
fn network(settings: &str, name: &str, host: &[Interface]) -> String {
    let network = &client(&format!("client {{ {settings} }}")).networks(host)[name];
    assert_eq!(network.addresses.is_empty(), network.problem.is_some());
    let addresses: Vec<_> = network.addresses.iter().map(ToString::to_string).collect();
    network.problem.clone().unwrap_or(addresses.join(" "))
}

#[test]
fn the_default_network_follows_the_default_route_without_link_local_addresses() {
    let mut host = host();
    host.reverse();
    assert_eq!(network("", "default", &host), "192.0.2.10 2001:db8::10");
    let ipv6 = "preferred_address_family = \"ipv6\"";
    assert_eq!(network(ipv6, "default", &host), "2001:db8::10 192.0.2.10");
}

#[test]
fn with_no_default_route_the_first_real_interface_serves() {
    let host = [
        interface("lo", "127.0.0.1/8"),
        interface("nomad", "172.26.64.1/20"),
        interface("veth1", "fe80::2/64"),
        interface("eth3", "10.0.0.3/24"),
    ];
    assert_eq!(network("", "default", &host), "10.0.0.3");
    assert!(network("", "default", &host[..3]).contains("set network_interface"));
}

#[test]
fn network_interface_is_followed_or_says_why_not() {
    let on = |name| network(&format!("network_interface = \"{name}\""), "default", &host());
    assert_eq!(on("lo"), "127.0.0.1 ::1");
    assert!(on("{{ GetPrivateInterfaces | attr `name` }}").starts_with("198.51.100.10 "));
    assert_eq!(on("dn0"), "interface \"dn0\" is down");
    assert_eq!(on("eth9"), "there is no interface \"eth9\" (with an address: lo, eth0, eth1)");
    assert!(on("{{ . | include `name` `wg` | attr `name` }}").contains("agent.hcl:1"));
}

#[test]
fn a_host_network_needs_both_its_interface_and_its_cidr_to_match() {
    let lan = |body| network(&format!("host_network \"lan\" {{ {body} }}"), "lan", &host());
    assert_eq!(lan("cidr = \"10.1.2.0/24\""), "10.1.2.3");
    assert_eq!(lan("interface = \"eth0\""), "192.0.2.10 2001:db8::10");
    assert_eq!(lan("interface = \"eth1\", cidr = \"fd00::/8\""), "fd00::5");
    assert_eq!(lan("cidr = \"{{ GetPublicIP }}/32\""), "93.184.216.5");
    assert_eq!(
        lan("interface = \"eth0\", cidr = \"10.0.0.0/8\""),
        "interface \"eth0\" has no address in 10.0.0.0/8"
    );
    assert!(lan("cidr = \"192.168.0.0/16\"").starts_with("no interface that is up"));
}

#[test]
fn a_wide_cidr_does_not_take_in_the_bridge() {
    let host = [interface("nomad", "172.26.64.1/20"), interface("eth0", "172.17.0.2/24")];
    assert_eq!(
        network("host_network \"a\" { cidr = \"172.16.0.0/12\" }", "a", &host),
        "172.17.0.2"
    );
}

#[test]
fn blocks_of_one_name_add_up_even_for_the_default() {
    let settings = r#"host_network "default" { cidr = "10.0.0.0/8" }
        host_network "default" { interface = "missing" }
        host_network "default" { cidr = "192.0.2.0/24" }"#;
    assert_eq!(network(settings, "default", &host()), "192.0.2.10 10.1.2.3 2001:db8::10");
}

#[test]
fn a_network_reserves_its_own_ports_and_the_nodes() {
    let client = client(
        r#"client {
          reserved { reserved_ports = "22" }
          host_network "lan" { interface = "eth1", reserved_ports = "80,8500-8600" }
        }"#,
    );
    let networks = client.networks(&host());
    assert_eq!(networks["default"].reserved_ports.to_string(), "22");
    assert_eq!(networks["lan"].reserved_ports.to_string(), "22,80,8500-8600");
    assert!(!client.bind_wildcard);
}
