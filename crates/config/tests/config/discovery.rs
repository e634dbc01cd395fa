//! The ports on which the agent stands in for Consul.

use crate::harness::{assert_one, config, errors, host, load, warnings};

/// The addresses of Consul's API, and the port of DNS.
fn served(text: &str) -> String {
    let config = load(text).expect("a valid configuration").config;
    let (addresses, _) = config.consul.addresses(&host()).expect("addresses");
    format!("{addresses:?} {:?}", config.client.expect("a client").dns_port)
}

#[test]
fn a_consul_block_frees_each_port_that_is_not_set() {
    for (text, expected) in [
        ("bind_addr = \"0.0.0.0\"", "[127.0.0.1:8500] Some(8600)"),
        ("ports { consul = 0, dns = 53 }", "[] Some(53)"),
        ("ports { dns = 0 }", "[127.0.0.1:8500] None"),
        ("consul {}", "[] None"),
        ("consul { address = \"localhost:8500\" }\nports { consul = 1 }", "[127.0.0.1:1] None"),
    ] {
        assert_eq!(served(text), expected, "{text}");
    }
    assert_one(&errors(load("ports { dns = 65536 }")), &["ports.dns: 65536 is not a port"]);
}

#[test]
fn an_external_consul_gives_one_warning_that_shows_no_token() {
    let shown = warnings(load("consul { token = \"s3cret\" }\nconsul { name = \"b\" }"));
    assert_one(&shown, &["registers nothing", "port 8500 and port 8600", "agent.hcl:2:1"]);
    assert!(!shown[0].contains("s3cret"));
    let shown = warnings(load("consul {}\nports { consul = 1, dns = 2 }"));
    assert!(!shown.concat().contains("leaves"), "{shown:?}");
}

#[test]
fn an_address_beyond_loopback_is_warned_of() {
    let text = r#"addresses { consul = "::1 {{ GetInterfaceIP \"eth0\" }}" }"#;
    assert_eq!(served(text), "[[::1]:8500, 192.0.2.10:8500] Some(8600)");
    let (_, warning) = config(text).consul.addresses(&host()).unwrap();
    assert!(warning.unwrap().to_string().contains("listens on 192.0.2.10:8500"));
    let unserved = warnings(load(&format!("{text}\nports {{ consul = 0 }}")));
    assert_one(&unserved, &["addresses.consul has no effect"]);
}
