//! The usual mistakes in a network's file.

use testkit::isolated;

use super::by_hand::cni;
use super::*;

fn bridge_with(key: &str, value: Value) -> Value {
    let mut plugin = bridge("10.5.0.0/24");
    plugin[key] = value;
    plugin
}

#[test]
fn a_value_that_add_would_refuse_is_found_beforehand_in_any_version() {
    isolated(|host| {
        let conditions = json!({"type": "portmap", "conditionsV4": ["-s", "10.0.0.1"]});
        for (plugins, cause) in [
            (json!([bridge("10.5.0.1/24")]), "has host bits set; write 10.5.0.0/24"),
            (json!([bridge("10.5.0.0")]), "subnet \"10.5.0.0\" is not in CIDR form"),
            (json!([bridge_with("mtu", json!(14))]), "mtu is 14; it must be from 68 to 65535"),
            (json!([bridge_with("bridge", json!("a-very-long-bridge-name"))]), "up to 15"),
            (json!([bridge("10.5.0.0/24"), conditions]), "conditionsV4 is not supported"),
        ] {
            for version in ["0.4.0", "1.1.0"] {
                define(host, version, plugins.clone());
                cni(host, "list").prints(cause);
            }
        }
        define(host, "0.4.0", json!([bridge("10.5.0.1/24")]));
        agent(host).assert_blocked(&job("web", ""), "has host bits set");
    });
}

#[test]
fn a_network_whose_addresses_are_all_in_use_is_no_mistake() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.5.0.0/30")]));
        host.sh("ip netns add box");
        cni(host, "add lan box").succeeds();
        assert!(!cni(host, "list").succeeds().stdout.contains("Problem"));
    });
}

#[test]
fn what_no_plugin_reads_is_warned_of() {
    isolated(|host| {
        let mut plugin = bridge_with("ipMask", json!(true));
        plugin["HAIRPINMODE"] = json!(true);
        plugin["ipam"]["ranges"] = json!([[{"subnet": "fd00:6::/64", "start": "fd00:6::9"}]]);
        install(host, "extra", "");
        define(host, "1.0.0", json!([plugin, {"type": "extra", "its": "own"}]));
        let misspelt = "plugin \"bridge\" has no key \"ipMask\"";
        let listed = cni(host, "list").prints(misspelt).prints("has no key \"start\"");
        assert_eq!(listed.stdout.matches("Warning").count(), 2);
        crate::harness::bowline(host, &["doctor", "-config", "by-hand.hcl"]).prints(misspelt);
        host.sh("ip netns add box");
        (cni(host, r#"add -cap-args {"portmappings":[]} lan box"#).succeeds())
            .complains(misspelt)
            .complains("no plugin has the capability \"portmappings\"");

        define(host, "1.0.0", json!([bridge_with("ipam", json!({"subnet": "10.5.0.0/24"}))]));
        cni(host, "list").prints("give it a \"type\"");
    });
}

#[test]
fn a_gateway_in_a_subnet_of_the_hosts_is_warned_of() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("198.51.0.0/16")]));
        cni(host, "list").prints("subnet 198.51.0.0/16 overlaps 198.51.100.0/24 on eth1");

        define(host, "1.0.0", json!([bridge("10.5.0.0/24")]));
        host.sh("ip netns add box");
        cni(host, "add lan box").succeeds();
        assert!(!cni(host, "list").succeeds().stdout.contains("Warning"));
    });
}

#[test]
fn a_gateway_outside_the_subnet_is_named() {
    isolated(|host| {
        let mut plugin = bridge("10.5.0.0/24");
        plugin["ipam"]["gateway"] = json!("10.7.0.1");
        define(host, "1.0.0", json!([plugin]));
        host.sh("ip netns add box");
        cni(host, "add lan box").exits(1).complains("gateway 10.7.0.1 is outside");
        assert_eq!(leases(host), "");
    });
}

#[test]
fn job_run_says_when_the_ports_that_it_lists_are_not_published() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.5.0.0/24")]));
        host.write("web.hcl", job("web", "port \"http\" {}"));
        agent(host).cli(&["job", "run", "web.hcl"]).succeeds().prints("does not publish ports");
    });
}
