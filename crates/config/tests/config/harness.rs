//! Writes files, loads them, and makes up hosts.

use config::{Client, Config, Flags, Interface, InterfaceFlags, Loaded};
use diagnostic::{Diagnostic, Severity};

pub(crate) type Outcome = Result<Loaded, Vec<Diagnostic>>;

/// The least that runs tasks.
pub(crate) const BASE: &str =
    "data_dir = \"/srv/bowline\"\nserver { enabled = true }\nclient { enabled = true }\n";

/// Loads a directory that holds these files.
pub(crate) fn load_with(files: &[(&str, impl AsRef<[u8]>)], flags: &Flags) -> Outcome {
    let directory = tempfile::tempdir().expect("make a directory");
    for (name, content) in files {
        std::fs::write(directory.path().join(name), content).expect("write a file");
    }
    config::load(&[directory.path().to_owned()], flags)
}

pub(crate) fn load_alone(text: impl AsRef<[u8]>) -> Outcome {
    load_with(&[("agent.hcl", text)], &Flags::default())
}

/// Loads `text` as `agent.hcl`, over [`BASE`].
pub(crate) fn load(text: &str) -> Outcome {
    load_with(&[("0.hcl", BASE), ("agent.hcl", text)], &Flags::default())
}

/// Requires that there is no warning.
#[track_caller]
pub(crate) fn config(text: &str) -> Config {
    let loaded = load(text).expect("a valid configuration");
    assert_eq!(loaded.warnings, []);
    loaded.config
}

#[track_caller]
pub(crate) fn client(text: &str) -> Client {
    config(text).client.expect("a client")
}

#[track_caller]
pub(crate) fn warnings(outcome: Outcome) -> Vec<String> {
    outcome.expect("a valid configuration").warnings.iter().map(Diagnostic::to_string).collect()
}

#[track_caller]
pub(crate) fn errors(outcome: Outcome) -> Vec<String> {
    let all = outcome.expect_err("a refusal");
    all.iter().filter(|it| it.severity == Severity::Error).map(Diagnostic::to_string).collect()
}

/// Requires exactly one message, with all of these parts.
#[track_caller]
pub(crate) fn assert_one(messages: &[String], parts: &[&str]) {
    assert_eq!(messages.len(), 1, "wanted one with {parts:?}, got {messages:#?}");
    for part in parts {
        assert!(messages[0].contains(part), "{part:?} is not in:\n{}", messages[0]);
    }
}

pub(crate) fn interface(name: &str, addresses: &str) -> Interface {
    let loopback = name == "lo";
    Interface {
        name: name.to_owned(),
        flags: InterfaceFlags {
            up: true,
            loopback,
            broadcast: !loopback,
            multicast: !loopback,
            point_to_point: false,
        },
        addresses: addresses.split(' ').map(|text| text.parse().expect("a CIDR")).collect(),
        is_default: false,
    }
}

/// The default route leaves by `eth0`, and `dn0` is down.
pub(crate) fn host() -> Vec<Interface> {
    let mut host = vec![
        interface("lo", "127.0.0.1/8 ::1/128"),
        interface("eth0", "192.0.2.10/24 2001:db8::10/64 fe80::1/64"),
        interface(
            "eth1",
            "198.51.100.10/24 10.1.2.3/16 100.64.0.7/32 93.184.216.5/28 172.16.0.9/12 \
             2a00:1::5/64 fd00::5/48",
        ),
        interface("dn0", "192.168.7.1/24"),
    ];
    host[1].is_default = true;
    host[3].flags.up = false;
    host
}
