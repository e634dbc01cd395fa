//! `bowline cni add`, `del`, `check`, `gc` and `list`.

use testkit::isolated;

use super::*;
use crate::harness::{Outcome, bowline};

#[track_caller]
pub(super) fn cni(host: &Host, words: &str) -> Outcome {
    host.write("by-hand.hcl", client(FOLDERS));
    let words: Vec<_> = ["cni"].into_iter().chain(words.split(' ')).collect();
    bowline(host, &[&words[..], &["-config", "by-hand.hcl"]].concat())
}

#[test]
fn a_network_is_added_checked_and_deleted_by_hand() {
    isolated(|host| {
        define(host, "0.4.0", json!([bridge("10.5.0.0/24")]));
        host.sh("ip netns add box");
        let added = cni(host, "add -v -args IP=10.5.0.9 lan /run/netns/box").succeeds();
        let added = added.complains("==> ADD bridge (built in)").complains("input: {");
        assert_eq!(added.json()["ips"][0]["address"], "10.5.0.9/24");
        cni(host, "add lan box").exits(1).complains("already has eth0");
        cni(host, "check lan box").succeeds();

        host.sh("ip -n box address flush dev eth0");
        cni(host, "check lan box").exits(1).complains("plugin bridge: ");
        fs::remove_dir_all(host.dir().join("cni")).unwrap();
        cni(host, "del lan box").succeeds();
        assert_eq!(leases(host), "");
        assert!(!host.sh("ip -n box link").contains("eth0"));
    });
}

#[test]
fn del_frees_the_lease_of_a_namespace_that_has_vanished() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.5.0.0/29")]));
        for round in 0..10 {
            host.sh(&format!("ip netns add box{round}"));
            cni(host, &format!("add lan box{round}")).succeeds();
            host.sh(&format!("ip netns delete box{round}"));
            cni(host, &format!("del lan box{round}")).succeeds();
        }
        assert_eq!(leases(host), "");
    });
}

#[test]
fn gc_frees_what_got_no_del_and_spares_the_living() {
    isolated(|host| {
        define(host, "1.1.0", json!([bridge("10.5.0.0/24")]));
        let agent = agent(host);
        agent.run_until(&job("web", ""), "running");
        host.sh("ip netns add kept; ip netns add lost");
        cni(host, "add -ifname net1 lan kept").succeeds();
        cni(host, "add lan lost").succeeds();
        host.sh(&format!("ip netns delete lost; printf 'nobody\\r\\neth0' > {LEASES}/10.5.0.99"));
        cni(host, "gc lan").succeeds();
        assert_eq!(leases(host), "10.5.0.2 10.5.0.3");
    });
}

#[test]
fn a_missing_plugin_stops_add_before_anything_is_leased() {
    isolated(|host| {
        define(host, "0.3.1", json!([bridge("10.5.0.0/24"), {"type": "extra"}]));
        host.sh("ip netns add box");
        cni(host, "add lan box").exits(1).complains("plugin \"extra\" is not in");
        assert!(!fs::exists(LEASES).unwrap());
        cni(host, "list").prints("bridge: built in").prints("extra: missing");
        cni(host, "add lna box").exits(1).complains("(they have: lan)");
        cni(host, "del lan /proc/self/ns/net").exits(1).complains("the host's own");

        install(host, "extra", "");
        cni(host, "add -v lan box").succeeds().complains("output: {\"ips\"");
        cni(host, "check lan box").succeeds().prints("Skipped: CHECK needs cniVersion 0.4.0");
    });
}

#[test]
fn a_refusal_of_the_version_is_said_once() {
    isolated(|host| {
        host.sh("ip netns add box");
        let refuse = r#"ADD | DEL) echo '{"code": 1, "msg": "too new for me"}'; exit 1 ;;"#;
        install(host, "old", refuse);
        for (version, plugin, said) in [
            ("1.0.0", json!({"type": "old"}), "too new for me"),
            ("1.0.0", json!({"type": "bridge", "ipam": {"type": "old"}}), "too new for me"),
            ("9.0.0", bridge("10.5.0.0/24"), "asks for cniVersion"),
        ] {
            define(host, version, json!([plugin]));
            let refusal = cni(host, "add lan box").exits(1).stderr;
            assert_eq!(refusal.matches(said).count(), 1, "{refusal}");
        }
    });
}

#[test]
fn cnitool_checks_and_deletes_from_a_record_of_ours() {
    isolated(|host| {
        install(host, "extra", r#"CHECK | DEL) echo "$input" > "$CNI_COMMAND.json" ;;"#);
        define(host, "1.0.0", json!([{"type": "extra"}]));
        // cnitool's container id comes from the path that it is given, and ours is the name.
        let hash = host.sh("printf /run/box | sha512sum");
        let id = format!("cnitool-{}", &hash[..20]);
        host.sh(&format!("ip netns add {id}; ln -s netns/{id} /run/box"));
        cni(host, &format!("add lan {id}")).succeeds();

        let cnitool = testkit::cnitool();
        for verb in ["check", "del"] {
            let folders = "NETCONFPATH=cni/net.d CNI_PATH=$PWD/cni/bin";
            host.sh(&format!("{folders} {cnitool:?} {verb} lan /run/box"));
            let input = host.sh(&format!("cat {}.json", verb.to_uppercase()));
            let input: Value = serde_json::from_str(&input).unwrap();
            assert_eq!(input["prevResult"]["ips"][0]["address"], "10.5.0.7/24", "{verb}");
        }
        assert_eq!(host.sh("ls -A /var/lib/cni/results"), "");
    });
}
