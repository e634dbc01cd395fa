//! What policies permit, and what the reader refuses.

use acl::Capability::{AllocNodeExec, ListJobs, PurgeJob, ReadFs, ReadJob, ReadLogs, RegisterJob};
use acl::Level::{Read, Write};
use acl::{PoolCapability, Rules, VariableCapability};

fn rules(texts: &[&str]) -> Rules {
    let mut all = Rules::default();
    for text in texts {
        all.add(&acl::read("p.hcl", text).unwrap_or_else(|fault| panic!("{fault}")).rules);
    }
    all
}

#[test]
fn what_no_rule_grants_is_denied() {
    let it = rules(&[r#"namespace "a" { policy = "write" }"#]);
    assert!(it.namespace("a", RegisterJob) && it.namespace("a", PurgeJob));
    assert!(!it.namespace("ab", ReadJob) && !it.namespace("a", AllocNodeExec));
    assert!(!it.variable("a", "x", VariableCapability::Read));
    assert!(!it.node(Read) && !it.agent(Read) && !it.operator(Read) && !it.snapshot());
    assert!(!it.key("x", Read) && !it.host_volume("x", Read));
    assert!(!it.node_pool("default", PoolCapability::Read));
}

#[test]
fn policy_and_capabilities_add_up_across_policies_and_deny_wins() {
    let read = r#"namespace "a" { policy = "read" capabilities = ["read-logs"] }"#;
    let more = r#"namespace "a" { capabilities = ["register-job"] } node { policy = "write" }"#;
    let it = rules(&[read, more]);
    assert!([ListJobs, ReadLogs, RegisterJob].iter().all(|each| it.namespace("a", *each)));
    assert!(!it.namespace("a", ReadFs) && it.node(Read));
    let deny = r#"namespace "a" { policy = "deny" } node { policy = "deny" }"#;
    for it in [rules(&[deny, read, more]), rules(&[read, more, deny])] {
        assert!(!it.namespace("a", ListJobs) && !it.some_namespace(ListJobs) && !it.node(Read));
        assert!(!it.knows_namespace("a"));
    }
}

#[test]
fn only_the_closest_label_counts_and_equals_must_agree() {
    let it = rules(&[r#"
        namespace "*"        { policy = "deny" }
        namespace "prod-*"   { policy = "write" }
        namespace "prod-db"  { policy = "read" }
        namespace "prod-db*" { policy = "deny" }
        namespace "*-logs"   { policy = "read" }"#]);
    let may = |name| (it.namespace(name, ReadJob), it.namespace(name, RegisterJob));
    assert_eq!(may("dev"), (false, false));
    assert_eq!(may("prod-web"), (true, true));
    assert_eq!(may("prod-db"), (true, false));
    assert_eq!(may("prod-db2"), (false, false));
    assert_eq!(may("prod-logs"), (true, false));
}

#[test]
fn variables_go_by_namespace_and_path() {
    use VariableCapability::{Destroy, List, Read, Write};
    let it = rules(&[r#"
        namespace "*" {
          variables {
            path "app/*"      { capabilities = ["read"] }
            path "app/root/*" { capabilities = ["deny"] }
          }
        }
        namespace "a" { variables { path "drop" { capabilities = ["write"] } } }
        namespace "closed" { policy = "deny" }"#]);
    assert!(it.variable("a", "app/x/y", Read) && it.variable("b", "app/x", List));
    assert!(!it.variable("a", "app/root/x", List) && !it.variable("a", "app/x", Write));
    assert!(it.variable("a", "drop", Write) && !it.variable("b", "drop", Write));
    assert!(![Read, List, Destroy].iter().any(|each| it.variable("a", "drop", *each)));
    assert!(!it.variable("closed", "app/x", Read));
}

#[test]
fn keys_go_by_the_longest_prefix() {
    let it = rules(&[r#"
        key_prefix ""            { policy = "read" }
        key_prefix "app/"        { policy = "write" }
        key_prefix "app/secret/" { policy = "deny" }
        key "app/fixed"          { policy = "read" }"#]);
    assert!(it.key("x", Read) && !it.key("x", Write) && it.key("app/fixed2", Write));
    assert!(!it.key("app/secret/x", Read) && !it.key("app/fixed", Write));
    assert!(it.every_key("app/web/", Write));
    assert!(!it.every_key("app/", Write) && !it.every_key("app/f", Write));
    assert!(it.some_key("", Write) && !it.some_key("app/secret/", Read));
}

#[test]
fn volumes_pools_and_snapshots_have_their_own_words() {
    let it = rules(&[r#"
        host_volume "logs-*" { capabilities = ["mount-readonly"] }
        host_volume "data"   { policy = "write" }
        node_pool "gpu*"     { capabilities = ["write"] }
        operator             { policy = "write" }"#]);
    assert!(it.host_volume("logs-a", Read) && !it.host_volume("logs-a", Write));
    assert!(it.host_volume("data", Read) && it.host_volume("data", Write));
    assert!(it.node_pool("gpu1", PoolCapability::Write));
    assert!(!it.node_pool("gpu1", PoolCapability::Delete));
    assert!(it.operator(Write) && !it.snapshot());
    let saver = rules(&[r#"operator { capabilities = ["snapshot-save"] }"#]);
    assert!(saver.snapshot() && !saver.operator(Read));
}

#[test]
fn json_and_windows_files_mean_the_same() {
    let hcl = "namespace \"a\" {\n policy = \"read\"\n variables {\n path \"x\" {\n capabilities = [\"read\"]\n}\n}\n}\nnode {\n policy = \"read\"\n}\n";
    let windows = format!("\u{feff}{}", hcl.replace('\n', "\r\n"));
    let objects = r#"{"namespace": {"a": {"policy": "read", "capabilities": null,
        "variables": {"path": {"x": {"capabilities": ["read"]}}}}}, "node": {"Policy": "read"}}"#;
    let lists = r#"{"namespace": [{"a": [{"policy": "read",
        "variables": [{"path": [{"x": [{"capabilities": ["read"]}]}]}]}]}], "node": [{"policy": "read"}]}"#;
    for text in [&windows, objects, lists] {
        assert_eq!(rules(&[text]), rules(&[hcl]), "{text}");
    }
}

#[test]
fn a_fault_is_shown_with_its_line_and_cure() {
    for (text, said) in [
        (r#"namspace "a" {}"#, r#"Did you mean "namespace"?"#),
        (r#"namespace { policy = "read" }"#, "has no label"),
        (r#"namespace { capabilities = [] }"#, "has no label"),
        (r#"namespace "a b" { policy = "deny" }"#, "is not 1 to 128 letters"),
        (r#"namespace "a" { polcy = "deny" }"#, r#"Did you mean "policy"?"#),
        (r#"namespace "a" { policy = "admin" }"#, "one of: read, write, scale, deny."),
        (r#"namespace "a" { policy = "read" policy = "deny" }"#, "given twice"),
        (r#"namespace "a" { capabilities = "read-job" }"#, "takes a list"),
        (r#"namespace "a" { capabilities = ["read-jobs"] }"#, r#"Did you mean "read-job"?"#),
        (r#"namespace "a" { variables { path "/x" {} } }"#, "may not start with /"),
        (
            r#"namespace "a" { variables { path "x" { policy = "read" } } }"#,
            "one of: capabilities.",
        ),
        (r#"node {}"#, "needs policy"),
        (r#"node { policy = "read" } node { policy = "deny" }"#, "one node rule at most"),
        (r#"node = "read""#, "takes a block"),
        (r#"key_prefix "app/*" { policy = "deny" }"#, "leave out the *"),
        (r#"service_prefix "" { policy = "read" }"#, "Consul's rule \"service_prefix\""),
        (r#"agent { policy = "read""#, "never closed"),
    ] {
        let shown = acl::read("p.hcl", &format!("# first\n{text}")).unwrap_err().to_string();
        assert!(shown.contains("p.hcl:2:") && shown.contains(said), "{shown}");
    }
    assert_eq!(acl::read("p.hcl", "\n").unwrap_err().message, "p.hcl has no rules");
    let long = acl::read("p.hcl", &" ".repeat(acl::MAX_POLICY_BYTES + 1));
    assert!(long.unwrap_err().message.contains("limit of 64 KiB"));
}

#[test]
fn what_bowline_lacks_is_named_once() {
    let text = r#"namespace "a" { capabilities = ["csi-read-volume", "read-job"] }
        namespace "b" { capabilities = ["csi-read-volume"] }
        plugin { policy = "list" }"#;
    let policy = acl::read("p.hcl", text).unwrap();
    let [first, second] = &policy.warnings[..] else { panic!("{:?}", policy.warnings) };
    assert!(first.message.contains("\"csi-read-volume\"") && second.message.contains("\"plugin\""));
    assert!(policy.rules.namespace("a", ReadJob));
}
