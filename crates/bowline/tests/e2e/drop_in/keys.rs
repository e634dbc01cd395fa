//! The reference plugins' configuration keys.

use serde_json::{Value, json};
use testkit::{HOST_IP, PEER_IP, ask, endpoint, in_namespace, is_silent, isolated};

use super::chain::{Chain, Container, PORT, published, traces};

#[test]
fn addresses_macs_and_name_servers_can_be_asked_for() {
    isolated(|host| {
        let resolv = host.write("resolv.conf", "nameserver 10.0.0.53\nsearch a.example\n");
        let chain = Chain::new(host).dual_stack().with_ipam(json!({"RESOLVCONF": resolv}));
        let mut web = Container::new(host, "web", &[]);
        web.args = "IgnoreUnknown=1;K8S_POD_NAME=web;IP=10.88.0.77;MAC=02:00:00:00:00:01";
        web.runtime_config = json!({
            "IPs": ["fd00:88::77/64"],
            "Mac": "02:00:00:00:00:02",
            "ipRanges": [{"Subnet": "fd00:99::/64", "RangeStart": "fd00:99::9", "Gateway": ""}],
        });
        chain.add(&mut web, chain.plugins.len());
        assert_eq!(json!(web.addresses()), json!(["fd00:99::9", "10.88.0.77", "fd00:88::77"]));
        assert_eq!(
            web.result["dns"],
            json!({"nameservers": ["10.0.0.53"], "search": ["a.example"]})
        );
        assert!(host.sh("ip -n web link show eth0").contains("02:00:00:00:00:02"));

        let mut rival = Container::new(host, "rival", &[]);
        rival.args = "IP=10.88.0.77";
        chain.call("ADD", "bridge", &rival).exits(1).prints("leased to another container");
        rival.args = "IQ=10.88.0.78";
        chain.call("ADD", "bridge", &rival).exits(1).prints("IgnoreUnknown");
    });
}

#[test]
fn a_route_keeps_its_options() {
    isolated(|host| {
        let route =
            json!({"dst": "10.5.0.0/16", "mtu": 1300, "advmss": 1200, "priority": 7, "table": 300});
        let mut chain = Chain::new(host).with_ipam(json!({"routes": [route]}));
        chain.version = "1.1.0";
        chain.check(&chain.start("web", &[]));
        let expected = "10.5.0.0/16 via 10.88.0.1 dev eth0 metric 7 mtu 1300 advmss 1200";
        assert_eq!(host.sh("ip -n web route show table 300").trim(), expected);
    });
}

#[test]
fn force_address_replaces_another_gateway() {
    isolated(|host| {
        host.sh("ip link add br0 type bridge; ip address add 10.77.0.1/24 dev br0");
        let (chain, web) = (Chain::new(host), Container::new(host, "web", &[]));
        chain.call("ADD", "bridge", &web).exits(1).prints("10.77.0.1/24").prints("forceAddress");
        let keys = json!({"forceaddress": true, "hairpinMode": false, "PromiscMode": true});
        chain.with("bridge", keys).call("ADD", "bridge", &web).succeeds();
        let bridge = host.sh("ip address show br0");
        assert!(bridge.contains("PROMISC") && !bridge.contains("10.77"), "{bridge}");
    });
}

#[test]
fn turning_ip_masq_off_takes_effect_once_the_bridge_is_empty() {
    isolated(|host| {
        host.sh("ip -n peer route add 10.88.0.0/24 via 192.0.2.10");
        let _outside = in_namespace("peer", || testkit::Echo::start("outside", PORT));
        let on = Chain::new(host);
        let off = on.clone().with("bridge", json!({"ipMasq": false}));
        let (old, early) = (on.start("old", &[]), Container::new(host, "early", &[]));
        off.call("ADD", "bridge", &early).succeeds().complains("br0 stays masqueraded");
        assert_eq!(old.asks(endpoint(PEER_IP, PORT)).client.to_string(), HOST_IP);
        on.del(&old);
        off.del(&early);
        let new = off.start("new", &[]);
        assert_eq!(new.asks(endpoint(PEER_IP, PORT)).client, new.addresses()[0]);
    });
}

#[test]
fn macspoofchk_silences_a_container_that_changes_its_mac() {
    isolated(|host| {
        for (id, checked) in [("checked", true), ("free", false)] {
            let web =
                Chain::new(host).with("bridge", json!({"macspoofchk": checked})).start(id, &[]);
            assert_eq!(ask(web.endpoint()).label, id);
            host.sh(&format!(
                "ip -n {id} link set eth0 address 02:00:00:00:00:01; ip neigh flush all"
            ));
            assert_eq!(is_silent(web.endpoint()), checked);
        }
    });
}

#[test]
fn isolated_ports_reach_the_gateway_but_not_each_other() {
    isolated(|host| {
        let chain = Chain::new(host).with("bridge", json!({"portIsolation": true}));
        let (one, two) = (chain.start("one", &[]), chain.start("two", &[]));
        assert_eq!(ask(two.endpoint()).label, "two");
        assert!(one.cannot_reach(two.endpoint()));
    });
}

#[test]
fn a_layer_two_attachment_can_be_left_down() {
    isolated(|host| {
        let keys = json!({"ipam": {}, "disableContainerInterface": true});
        let chain = Chain::new(host).with("bridge", keys);
        chain.check(&chain.start("web", &[]));
        assert!(host.sh("ip -n web link show eth0").contains("<BROADCAST,MULTICAST>"));
    });
}

#[test]
fn enabledad_finds_a_duplicate_address() {
    isolated(|host| {
        let chain = Chain::new(host).dual_stack().with("bridge", json!({"enabledad": true}));
        let _first = chain.start("first", &[]);
        assert_eq!(host.sh("ip -n first address show eth0 tentative"), "");
        host.sh("ip -n first address add fd00:88::3/64 dev eth0 nodad");
        let second = Container::new(host, "second", &[]);
        chain.call("ADD", "bridge", &second).exits(1).prints("has address fd00:88::3");
    });
}

#[test]
fn vlans_keep_containers_apart_or_the_kernels_lack_is_named() {
    isolated(|host| {
        let keys = json!({"vlan": 7, "vlanTrunk": [{"id": 20}, {"minID": 30, "maxID": 31}]});
        let chain = Chain::new(host).with("bridge", keys);
        if !host.sh("ip link add probe type bridge vlan_filtering 1 2>&1 || true").is_empty() {
            let web = Container::new(host, "web", &[]);
            chain.call("ADD", "bridge", &web).exits(1).prints("VLAN filtering").prints("8021q");
            return;
        }
        let (web, friend) = (chain.start("web", &[8080]), chain.start("friend", &[]));
        chain.check(&web);
        assert_eq!(web.result["interfaces"][3]["name"], "br0.7");
        let vlans = host.sh(&format!("bridge vlan show dev {} | tail -n +2 | xargs", web.veth()));
        assert_eq!(vlans.trim(), format!("{} 7 PVID Egress Untagged 20 30 31", web.veth()));
        assert_eq!([published(8080), friend.asks(web.endpoint()).label], ["web", "web"]);
        let apart = chain.with("bridge", json!({"vlan": 8, "isDefaultGateway": false}));
        assert!(apart.start("stranger", &[]).cannot_reach(web.endpoint()));
    });
}

#[test]
fn same_bridge_closes_other_bridges_but_not_their_published_ports() {
    isolated(|host| {
        let chain = Chain::new(host).with("firewall", json!({"ingressPolicy": "same-bridge"}));
        let (client, friend) = (chain.start("client", &[]), chain.start("friend", &[]));
        let beyond = chain.sibling().start("beyond", &[8080]);
        assert_eq!(client.asks(friend.endpoint()).label, "friend");
        assert_eq!(client.asks(endpoint(HOST_IP, 8080)).label, "beyond");
        assert!(client.cannot_reach(beyond.endpoint()));
    });
}

#[test]
fn isolated_closes_the_same_bridge_too() {
    isolated(|host| {
        host.sh("echo 0 > /proc/sys/net/bridge/bridge-nf-call-iptables");
        let chain = Chain::new(host).with("firewall", json!({"ingressPolicy": "isolated"}));
        let (client, web) = (chain.start("client", &[]), chain.start("web", &[8080]));
        assert_eq!(published(8080), "web");
        assert!(client.cannot_reach(web.endpoint()));
    });
}

#[test]
fn firewalld_is_told_of_each_address() {
    isolated(|host| {
        host.write("bin/firewall-cmd", "#!/bin/sh\necho \"$@\" >> told\n");
        host.sh("chmod +x bin/firewall-cmd; nft add table inet firewalld
            nft add chain inet firewalld forward '{ type filter hook forward priority 10; }'");
        let chain = Chain::new(host).with("firewall", json!({"backend": "", "firewalldZone": "z"}));
        let web = chain.start("web", &[]);
        chain.check(&web);
        chain.del(&web);
        let told =
            ["add", "query", "remove"].map(|it| format!("--zone=z --{it}-source=10.88.0.2/32\n"));
        assert_eq!(host.sh("cat told"), told.concat());
    });
}

#[test]
fn masq_all_hides_every_client_of_that_container_alone() {
    isolated(|host| {
        let keys =
            json!({"masqAll": true, "backend": "nftables", "externalSetMarkChain": "THEIRS"});
        let hidden = Chain::new(host).with("portmap", keys).start("hidden", &[8080]);
        let _plain = Chain::new(host).start("plain", &[8081]);
        host.sh("ip -n peer route add 10.88.0.0/24 via 192.0.2.10");
        let client = |server| in_namespace("peer", || ask(server)).client.to_string();
        assert_eq!(client(endpoint(HOST_IP, 8080)), "10.88.0.1");
        assert_eq!([client(endpoint(HOST_IP, 8081)), client(hidden.endpoint())], [PEER_IP; 2]);
    });
}

#[test]
fn an_sctp_port_on_one_address_is_mapped() {
    isolated(|host| {
        let (chain, mut web) = (Chain::new(host), Container::new(host, "web", &[]));
        let mapping = json!({"hostPort": 38412, "containerPort": PORT, "protocol": "SCTP", "hostIP": HOST_IP});
        web.runtime_config = json!({"portMappings": [mapping]});
        chain.add(&mut web, chain.plugins.len());
        assert!(traces(host).contains("192.0.2.10 . sctp . 38412"));
    });
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_del_still_works() {
    isolated(|host| {
        let mut web = Container::new(host, "web", &[8080]);
        for (kind, keys, code, complaint) in [
            ("bridge", json!({"vlan": 4095}), 7, "vlan must be"),
            ("bridge", json!({"vlanTrunk": [{"minID": 9}]}), 7, "vlanTrunk"),
            ("bridge", json!({"promiscMode": true}), 7, "not both"),
            ("bridge", json!({"disableContainerInterface": true}), 7, "not both"),
            ("bridge", json!({"ipMasqBackend": "pf"}), 7, "ipMasqBackend"),
            ("firewall", json!({"ingressPolicy": "shut"}), 7, "same-bridge"),
            ("firewall", json!({"iptablesAdminChainName": "A\n-F"}), 7, "iptablesAdminChainName"),
            ("portmap", json!({"markMasqBit": 32}), 7, "markMasqBit"),
            ("portmap", json!({"CONDITIONSV6": ["-s", "fd00::/8"]}), 2, "conditionsV6"),
        ] {
            let chain = Chain::new(host).with(kind, keys);
            chain.add(&mut web, chain.position(kind));
            assert_eq!(
                chain.call("ADD", kind, &web).exits(1).prints(complaint).json()["code"],
                code
            );
            chain.del(&web);
            web.result = Value::Null;
        }
    });
}

#[test]
fn tuning_restores_every_setting_from_a_file_of_version_one() {
    isolated(|host| {
        let mut chain = Chain::new(host);
        chain.plugins.push(json!({"type": "tuning", "mtu": 1300}));
        let container = chain.start("a", &[]);
        let (id, fixture) = (&container.id, include_str!("../recovery/fixtures/v1/tuning.json"));
        std::fs::write(format!("/run/cni/tuning/{id}_eth0.json"), fixture).unwrap();
        chain.call("DEL", "tuning", &container).succeeds();
        let link = host.sh(&format!("ip -n {id} link show eth0"));
        for setting in ["02:00:00:00:00:07", "mtu 1407", "PROMISC", "ALLMULTI", "qlen 707"] {
            assert!(link.contains(setting), "{link}");
        }
    });
}
