//! Taking over from the reference plugins on a live machine, and handing back.

use serde_json::{Value, json};
use testkit::{Echo, HOST_IP, Host, PEER_IP, endpoint, in_namespace, is_silent, isolated};

use super::chain::{Chain, published, traces};

/// Makes `iptables` this flavour, with a FORWARD chain that drops.
fn use_iptables(host: &Host, flavour: &str) {
    host.sh(&format!(
        "mkdir -p bin
        for tool in iptables ip6tables; do
            ln -s $(command -v $tool-{flavour}) bin/$tool
            bin/$tool -P FORWARD DROP
        done"
    ));
}

fn takes_over(host: &Host, flavour: &str) {
    use_iptables(host, flavour);
    let ours = Chain::new(host).dual_stack().with("bridge", json!({"macspoofchk": true}));
    let theirs = ours.by_reference();
    let _outside = in_namespace("peer", || Echo::start("outside", 80));
    let staying = theirs.start("staying", &[8080]);
    ours.del(&ours.start("first", &[8081]));
    let before = traces(host);

    let (kept, mut forgotten) = (theirs.start("kept", &[8082]), theirs.start("forgotten", &[8083]));
    let new = ours.start("new", &[8084]);
    assert_eq!(new.addresses()[0].to_string(), "10.88.0.6");
    for container in [&staying, &kept, &new] {
        ours.check(container);
        assert_eq!(container.asks(endpoint(PEER_IP, 80)).client.to_string(), HOST_IP);
    }
    assert_eq!([published(8082), published(8084)], ["kept", "new"]);

    forgotten.result = Value::Null;
    for container in [&kept, &forgotten, &new] {
        ours.del(container);
    }
    assert_eq!(traces(host), before);
    assert_eq!(published(8080), "staying");
}

#[test]
fn their_attachments_pass_check_and_are_removed_whole_under_iptables_nft() {
    isolated(|host| takes_over(host, "nft"));
}

#[test]
fn their_attachments_pass_check_and_are_removed_whole_under_legacy_iptables() {
    isolated(|host| takes_over(host, "legacy"));
}

/// Version 1.3.0 has no such backend, so the rules are written here as later versions name them.
#[test]
fn the_rules_of_their_nftables_backend_count_for_check_and_are_removed() {
    isolated(|host| {
        let ours = Chain::new(host);
        let mut bare = ours.by_reference().with("bridge", json!({"ipMasq": false}));
        bare.plugins.pop();
        let old = bare.start("old", &[8080]);
        host.sh(r#"digest() { printf %s "$1" | sha512sum | cut -c 1-16; }
            for id in old bystander; do nft -f - << END
                table ip cni_hostport {
                    chain hostports { tcp dport 8080 counter comment "$id"; }
                    chain masquerading { ip saddr 127.0.0.1 counter comment "$id"; }
                }
                table inet cni_plugins_masquerade {
                    chain masq_checks { counter comment "$(digest net)-$(digest eth0:$id), id: $id"; }
                }
END
            done"#);
        ours.check(&old);
        ours.del(&old);
        let left = traces(host);
        assert_eq!((left.matches("old").count(), left.matches("bystander").count()), (0, 3));
    });
}

#[test]
fn gc_removes_the_nat_rules_and_leases_of_their_lost_attachments() {
    isolated(|host| {
        let ours = Chain::new(host);
        let live = ours.by_reference().start("live", &[8080]);
        use_iptables(host, "legacy");
        let _lost = ours.by_reference().start("lost-in-legacy", &[8081]);
        host.sh("bin/iptables -P FORWARD ACCEPT; rm -r bin");
        let _lost = ours.by_reference().start("lost", &[8082]);
        ours.gc(&[&live]);
        let left = traces(host);
        for trace in ["lost", "8081", "8082", "net/10.88.0.3", "net/10.88.0.4"] {
            assert!(!left.contains(trace), "{trace} is left:\n{left}");
        }
        assert_eq!(published(8080), "live");
    });
}

#[test]
fn a_rule_that_they_leaked_does_not_shadow_a_new_port() {
    isolated(|host| {
        let ours = Chain::new(host);
        // Whichever kind was there first, or last.
        ours.del(&ours.start("first", &[8080]));
        let leaked = ours.by_reference().start("leaked", &[8080]);
        use_iptables(host, "legacy");
        let leaked_too = ours.by_reference().start("leaked-too", &[8080]);
        host.sh(&format!("ip link del {}; ip link del {}", leaked.veth(), leaked_too.veth()));

        let _new = ours.start("new", &[8080]);
        assert_eq!(published(8080), "new");
        assert_eq!(testkit::ask(endpoint("127.0.0.1", 8080)).label, "new");
    });
}

fn obeys_the_admin_chain(host: &Host, flavour: &str) {
    use_iptables(host, flavour);
    let ours = Chain::new(host).with("firewall", json!({"iptablesAdminChainName": "MINE"}));
    let _outside = in_namespace("peer", || [80, 81].map(|port| Echo::start("outside", port)));
    let web = ours.start("web", &[8080]);
    host.sh("bin/iptables -A MINE -d 192.0.2.20 -p tcp --dport 81 -j DROP
        bin/iptables -A MINE -d 192.0.2.20 -p udp --dport 81 -j DROP");
    assert_eq!(web.asks(endpoint(PEER_IP, 80)).label, "outside");
    assert!(web.cannot_reach(endpoint(PEER_IP, 81)));

    // Our accepting rule comes back behind the jump.
    host.sh("bin/iptables -D FORWARD 2");
    ours.call("CHECK", "firewall", &web).exits(1).prints("are missing");
    let _next = ours.start("next", &[]);
    assert_eq!(web.asks(endpoint(PEER_IP, 80)).label, "outside");
    assert!(web.cannot_reach(endpoint(PEER_IP, 81)));
    assert_eq!(host.sh("bin/iptables -S FORWARD | grep -c bowline").trim(), "2");
}

#[test]
fn the_operators_chain_comes_first_under_iptables_nft() {
    isolated(|host| obeys_the_admin_chain(host, "nft"));
}

#[test]
fn the_operators_chain_comes_first_under_legacy_iptables() {
    isolated(|host| obeys_the_admin_chain(host, "legacy"));
}

#[test]
fn bridges_that_they_isolated_stay_isolated() {
    isolated(|host| {
        let ours = Chain::new(host).with("firewall", json!({"ingressPolicy": "same-bridge"}));
        let _old = ours.by_reference().start("old", &[]);
        let beyond = ours.sibling().by_reference().start("beyond", &[]);
        assert!(ours.start("new", &[]).cannot_reach(beyond.endpoint()));
    });
}

/// The steps of the manual.
#[test]
fn they_remove_our_links_and_leases_and_deleting_the_table_removes_the_rest() {
    isolated(|host| {
        let ours = Chain::new(host);
        let theirs = ours.by_reference();
        let web = ours.start("web", &[8080]);
        // Some versions fail once, on a chain that they expect; the runtime then tries again.
        theirs.call("DEL", "bridge", &web);
        theirs.del(&web);
        let left = traces(host);
        assert!(!left.contains("net/10.88.0.2") && !left.contains("\nveth"), "{left}");

        let _back = theirs.start("back", &[8080]);
        assert!(in_namespace("peer", || is_silent(endpoint(HOST_IP, 8080))));
        host.sh("nft delete table inet bowline-cni");
        assert_eq!(published(8080), "back");
    });
}
