//! CHECK, GC and STATUS.

use serde_json::json;
use testkit::isolated;

use super::chain::{Chain, LEASES, published, traces};

#[test]
fn check_names_each_thing_that_was_taken_away() {
    isolated(|host| {
        let chain = Chain::new(host).dual_stack();
        let damages = [
            ("ip -n $id link set lo down", "loopback", "lo is down"),
            ("ip -n $id route del default", "bridge", "route to 0.0.0.0/0"),
            ("ip -n $id -6 address flush eth0", "bridge", "no longer has address fd00:88::"),
            ("ip -n $id link set eth0 address 02:00:00:00:00:01", "bridge", "no longer has MAC"),
            ("ip link del $veth", "bridge", "no interface eth0"),
            ("ip link set $veth down", "bridge", "is down"),
            ("ip link set $veth nomaster", "bridge", "not on a working bridge br0"),
            ("ip address del 10.88.0.1/24 dev br0", "bridge", "no longer has address 10.88.0.1"),
            ("rm $leases/*[.:]*", "bridge", "holds no lease"),
            ("nft flush ruleset", "bridge", "masquerade br0"),
            ("nft flush ruleset", "firewall", "are missing"),
            ("nft flush ruleset", "portmap", "port 8080 is not published"),
            ("nft flush chain inet bowline-cni published", "portmap", "is not published"),
        ];
        for (number, (damage, kind, complaint)) in damages.into_iter().enumerate() {
            let web = chain.start(&format!("web{number}"), &[8080]);
            chain.check(&web);
            host.sh(&format!("id={} veth={} leases={LEASES}; {damage}", web.id, web.veth()));
            chain.call("CHECK", kind, &web).exits(1).prints(complaint);
            chain.del(&web);
        }
    });
}

#[test]
fn gc_removes_what_is_not_listed_and_nothing_of_another_network() {
    isolated(|host| {
        let chain = Chain::new(host).dual_stack();
        let kept = chain.start("kept", &[8080]);
        let _other = Chain::new(host).sibling().start("other", &[8081]);
        let before = traces(host);
        let _lost = chain.start("lost", &[8082]);
        host.sh(&format!("cd {LEASES}; touch 10.88.0.200; printf ancient > 10.88.0.201"));

        chain.gc(&[&kept]);
        assert_eq!(traces(host), before);
        assert_eq!([published(8080), published(8081)], ["kept", "other"]);
    });
}

#[test]
fn status_says_why_add_could_not_work() {
    isolated(|host| {
        let chain = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/30"}));
        let status = |chain: &Chain, kind| chain.network_call("STATUS", kind, json!({}));
        for kind in ["loopback", "bridge", "firewall", "portmap"] {
            status(&chain, kind).succeeds();
        }
        let only = chain.start("only", &[]);
        status(&chain, "bridge").exits(1).prints("\"code\": 50").prints("no address is free");
        chain.del(&only);
        status(&chain, "bridge").succeeds();

        let misnamed = chain.clone().with("bridge", json!({"bridge": "eth1"}));
        status(&misnamed, "bridge").exits(1).prints("\"code\": 50").prints("not a bridge");
        host.sh(r#"nft add rule inet bowline-cni guard counter comment '"v99: new"'"#);
        status(&chain, "portmap").exits(1).prints("\"code\": 50").prints("newer Bowline");
    });
}
