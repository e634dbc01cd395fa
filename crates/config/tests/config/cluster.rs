//! The keys by which agents form a cluster.

use crate::harness::*;

const SECRET: &str = "cluster_secret = \"sixteen letters!\"\n";

fn client_alone(top: &str, body: &str) -> Outcome {
    load_alone(format!("data_dir = \"/x\"\n{top}client {{\nenabled = true\n{body}\n}}"))
}

fn with_etcd(body: &str) -> Outcome {
    load(&format!("{SECRET}server {{\netcd {{\n{body}\n}}\n}}"))
}

#[test]
fn a_client_calls_every_server_that_it_is_given_at_4647_by_default() {
    let body = r#"servers = ["one.example", "10.0.0.2:5000", "2001:db8::3"]
        server_join { retry_join = ["{{ GetInterfaceIP `eth0` }}"] }"#;
    let cluster = client_alone(SECRET, body).unwrap().config.cluster.unwrap();
    let wanted = ["one.example:4647", "10.0.0.2:5000", "[2001:db8::3]:4647", "192.0.2.10:4647"];
    assert_eq!(cluster.servers(&host()).unwrap(), wanted);
}

#[test]
fn a_server_listens_everywhere_and_advertises_its_default_address_unless_told() {
    let addresses = |text: &str| {
        let config = config(&format!("{SECRET}{text}"));
        let (listen, advertised) =
            config.cluster.as_ref().unwrap().addresses(&config, &host()).unwrap();
        format!("{} {advertised}", listen[0])
    };
    assert_eq!(addresses(""), "0.0.0.0:4647 192.0.2.10:4647");
    assert_eq!(addresses("bind_addr = \"10.1.2.3\"\nports { rpc = 7 }"), "10.1.2.3:7 10.1.2.3:7");
    assert_eq!(
        addresses("advertise { rpc = \"front.example:9\" }"),
        "0.0.0.0:4647 front.example:9"
    );
}

#[test]
fn what_cannot_join_says_what_it_lacks() {
    for (outcome, why) in [
        (client_alone(SECRET, ""), "has no server to join"),
        (client_alone("", "servers = [\"one\"]"), "needs a cluster_secret"),
        (client_alone(SECRET, "servers = [\"provider=aws tag_key=a\"]"), "asks a cloud"),
        (load("server { etcd { endpoints = [\"one\"] } }"), "need a cluster_secret"),
    ] {
        assert_one(&errors(outcome), &["Error: cannot run: ", why]);
    }
}

#[test]
fn a_secret_is_read_from_its_file_and_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}sixteen letters!\r\n").unwrap();
    let from_file = format!("cluster_secret_file = {:?}\n", file.path());
    let loaded = config(&from_file);
    assert!(!format!("{loaded:?}").contains("sixteen"));
    assert_eq!(loaded.cluster.unwrap().secret.0, "sixteen letters!");

    for (text, why) in [
        ("cluster_secret = \"sixteen\"", "agent.hcl:1: cluster_secret: it has under 16 characters"),
        (&format!("{SECRET}{from_file}"), "and not both"),
        ("cluster_secret_file = \"/no/such\"", "cannot read /no/such"),
        ("cluster_secret_file = \"/dev/zero\"", "longer than the limit"),
    ] {
        let errors = errors(load(text));
        assert_one(&errors, &[why]);
        assert!(!errors[0].contains("sixteen"), "{errors:?}");
    }
}

#[test]
fn etcd_has_defaults_and_half_a_setting_is_refused() {
    let etcd = with_etcd("endpoints = [\"one\", \"http://[::1]:7/\"]")
        .unwrap()
        .config
        .cluster
        .unwrap()
        .etcd
        .unwrap();
    assert_eq!(etcd.endpoints, ["http://one:2379", "http://[::1]:7"]);
    assert_eq!(etcd.prefix, "/bowline/");

    for (body, why) in [
        ("prefix = \"/ours\"", "has no endpoints"),
        ("endpoints = []", "has no endpoints"),
        ("", "has no endpoints"),
        ("endpoints = [\"unix:///socket\"]", "is not of the form"),
        ("endpoints = [\"https://one\"]", "needs ca_file"),
        ("endpoints = [\"one\"]\nca_file = \"/ca\"", "to start with https://"),
        (
            "endpoints = [\"https://one\"]\nca_file = \"/ca\"\ncert_file = \"/ours\"",
            "needs key_file",
        ),
        ("endpoints = [\"one\"]\nusername = \"us\"", "needs password"),
    ] {
        assert_one(&errors(with_etcd(body)), &["agent.hcl:", why]);
    }
}

#[test]
fn keys_that_this_agent_has_no_use_for_warn() {
    assert_one(&warnings(load("ports { rpc = 4647 }")), &["no cluster port opens"]);
    assert_one(&warnings(load("client { servers = [\"one\"] }")), &["this agent is a server"]);
}

#[test]
fn no_mistake_shows_a_secret() {
    for text in [
        "cluster_secrett = \"hush-hush-hush-hush\"",
        "cluster_secret = \"hush-hush-hush-hush",
        "cluster_secret = hush-hush-hush-hush",
        "cluster_secret = [\"hush-hush-hush-hush\"]",
        "cluster_secret = \"hush-hush-hush-hush\"\ncluster_secret = \"hush-hush-hush-hush\"",
        "{\"regoin\": \"a\", \"cluster_secret\": \"hush-hush-hush-hush\"}",
        "server { etcd { username = \"us\" password = \"hush-é\" } }",
        "server { etcd { endpoints = [\"http://us:hush@one\"] } }",
    ] {
        let errors = errors(load(text)).join("\n");
        assert!(errors.contains("agent.hcl:") && !errors.contains("hush"), "{errors}");
    }
}

#[test]
fn a_secrets_file_has_changed_when_its_text_has() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let [old, new] = ["sixteen letters!", "sixteen letters?"].map(|secret| {
        std::fs::write(&file, secret).unwrap();
        load(&format!("cluster_secret_file = {:?}", file.path())).unwrap().fixed
    });
    assert_eq!(old.differences(&new), ["cluster_secret_file"].into());
}
