//! macvlan, with host-local or static addresses.

use serde_json::{Value, json};
use testkit::isolated;

use super::chain::{Chain, Container, traces};
use crate::harness::story::peer_asks;

#[test]
fn an_address_answers_on_the_masters_link_as_soon_as_it_changes_hands() {
    isolated(|host| {
        let ipam = json!({"type": "static", "addresses": [{"address": "192.0.2.100/24"}]});
        let chain = Chain::macvlan(host).with("macvlan", json!({"ipam": ipam}));
        for id in ["first", "second"] {
            let web = chain.start(id, &[]);
            assert_eq!(peer_asks(web.endpoint()).label, id);
            chain.check(&web);
            chain.del(&web);
        }
    });
}

#[test]
fn the_master_may_be_in_the_container() {
    isolated(|host| {
        let keys = json!({"master": "trunk", "linkInContainer": true, "bcqueuelen": 77});
        let chain = Chain::macvlan(host).with("macvlan", keys);
        let mut web = Container::new(host, "web", &[]);
        host.sh("ip -n web link add trunk up type veth");
        chain.add(&mut web, 1);
        let link = host.sh("ip -n web -details link show eth0");
        assert!(link.contains("eth0@trunk") && link.contains("bcqueuelen 77"), "{link}");
        chain.check(&web);
    });
}

#[test]
fn check_and_status_notice_the_mode_and_the_master_and_del_needs_neither() {
    isolated(|host| {
        let chain = Chain::macvlan(host).with("macvlan", json!({"master": "eth1"}));
        let web = chain.start("web", &[]);
        let check = |keys| chain.clone().with("macvlan", keys).call("CHECK", "macvlan", &web);
        check(json!({"mode": "vepa"})).exits(1).prints("mode");
        check(json!({"master": "eth0"})).exits(1).prints("not on eth0");
        chain.network_call("STATUS", "macvlan", json!({})).succeeds();

        host.sh("ip link delete eth1");
        let status = chain.network_call("STATUS", "macvlan", json!({}));
        status.exits(1).prints("\"code\": 50").prints("eth1");
        chain.del(&web);
        assert!(!traces(host).contains("192.0.2.100"));
    });
}

#[test]
fn a_failed_add_and_its_del_spare_another_networks_link() {
    isolated(|host| {
        let chain = Chain::macvlan(host);
        let mut web = chain.start("web", &[]);
        let mut rival = chain.clone();
        rival.name = "other";
        let result = std::mem::replace(&mut web.result, Value::Null);
        rival.call("ADD", "macvlan", &web).exits(1).prints("already exists");
        rival.del(&web);
        web.result = result;
        chain.check(&web);

        let unleased = Container::new(host, "unleased", &[]);
        let broken = chain.clone().with("macvlan", json!({"ipam": {"type": "host-local"}}));
        broken.call("ADD", "macvlan", &unleased).exits(1);
        assert_eq!(host.sh("ip -n unleased link show type macvlan"), "");

        chain.gc(&[]);
        assert!(!traces(host).contains("192.0.2.100"));
    });
}
