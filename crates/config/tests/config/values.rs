use std::path::Path;
use std::time::Duration;

use config::{Flags, LogLevel};
use model::{Capability, Capacity, NamespaceMode};

use crate::harness::*;

#[test]
fn the_defaults_are_nomads_but_for_hairpin() {
    let config = config("");
    assert_eq!((config.region.as_str(), config.datacenter.as_str()), ("global", "dc1"));
    assert_eq!(config.log_level, LogLevel::Info);
    let client = config.client.unwrap();
    assert_eq!((client.node_pool.as_str(), client.dynamic_ports), ("default", 20000..=32000));
    assert_eq!(client.max_kill_timeout, Duration::from_secs(30));
    assert_eq!(client.bridge.name, "nomad");
    assert_eq!(client.bridge.subnet.to_string(), "172.26.64.0/20");
    assert!(client.bridge.hairpin && client.bind_wildcard);
    assert!(client.raw_exec.disabled.unwrap().contains("enabled = true"));
    assert_eq!((client.exec.disabled, client.exec.denied_users), (None, vec!["root".to_owned()]));
}

#[test]
fn the_clients_settings_take_effect() {
    let client = client(
        r#"client {
          alloc_dir = "/a/"
          state_dir = "/s"
          node_class = "big"
          node_pool = "edge"
          meta { disk { kind = "ssd" } }
          min_dynamic_port = 100
          max_dynamic_port = 200
          bind_wildcard_default_host_network = false
          bridge_network_name = "br7"
          bridge_network_subnet = "10.7.0.0/24"
          bridge_network_subnet_ipv6 = "fd07::/64"
          cpu_total_compute = 10
          memory_total_mb = 20
          disk_total_mb = 30
          reserved { cpu = 1, memory = 2, disk = 3 }
          max_kill_timeout = "1m30s"
          cgroup_parent = "/work.slice/"
        }"#,
    );
    assert_eq!((client.alloc_dir, client.state_dir), (Some("/a".into()), Some("/s".into())));
    assert_eq!(
        [&client.node_class, &client.node_pool, &client.meta["disk.kind"]],
        ["big", "edge", "ssd"]
    );
    assert_eq!((client.dynamic_ports, client.bind_wildcard), (100..=200, false));
    let bridge = client.bridge;
    assert_eq!(
        [bridge.name, bridge.subnet.to_string(), bridge.subnet_ipv6.unwrap().to_string()],
        ["br7", "10.7.0.0/24", "fd07::/64"]
    );
    let totals = [client.cpu_total_compute, client.memory_total_mb, client.disk_total_mb];
    assert_eq!(totals, [10, 20, 30].map(Some));
    assert_eq!(client.reserved, Capacity { cpu_mhz: 1, memory_mb: 2, disk_mb: 3 });
    assert_eq!(client.max_kill_timeout, Duration::from_secs(90));
    assert_eq!(client.cgroup_parent.unwrap(), "work.slice");
}

#[test]
fn the_exec_drivers_settings_take_effect() {
    let client = client(
        r#"client { chroot_env { "/opt/tools" = "/bin" } }
        plugin "exec" { config {
          allow_caps = ["CAP_CHOWN", "net_raw"]
          default_pid_mode = "host"
          no_pivot_root = true
          denied_host_uids = "0, 10-15"
          denied_host_gids = 4
        } }"#,
    );
    assert_eq!(
        (client.exec.denied_uids, client.exec.denied_gids),
        (vec![0..=0, 10..=15], vec![4..=4])
    );
    let isolation = client.isolation;
    assert_eq!(isolation.allow_caps.unwrap(), [Capability::One(0), Capability::One(13)]);
    assert_eq!(isolation.default_pid_mode, NamespaceMode::Host);
    assert_eq!(isolation.default_ipc_mode, NamespaceMode::Private);
    assert!(isolation.no_pivot_root);
    assert_eq!(isolation.chroot_env.unwrap()[Path::new("/opt/tools")], Path::new("/bin"));
}

#[test]
fn options_choose_drivers_and_users() {
    let with = |options: &str| client(&format!("client {{ options {{ {options} }} }}"));
    assert_eq!(with("driver.raw_exec.enable = 1").raw_exec.disabled, None);

    let listed = with("driver.raw_exec.enable = 1, driver.allowlist = \"docker, exec\"");
    assert!(listed.raw_exec.disabled.unwrap().contains("driver.allowlist"));
    assert_eq!(listed.exec.disabled, None);
    assert!(with("driver.blacklist = \"exec\"").exec.disabled.is_some());

    let users = with("user.denylist = \"root,admin\", user.checked_drivers = \"raw_exec\"");
    assert_eq!(users.raw_exec.denied_users, ["root", "admin"]);
    assert!(users.exec.denied_users.is_empty());
}

#[test]
fn a_file_can_turn_raw_exec_off_in_dev_mode() {
    let files = [("a.hcl", "plugin \"raw_exec\" { config { enabled = false } }")];
    let loaded = load_with(&files, &Flags { dev: true, ..Flags::default() }).unwrap();
    assert!(loaded.config.client.unwrap().raw_exec.disabled.unwrap().contains("a.hcl:1"));
}

#[test]
fn a_bad_value_is_refused_at_its_line() {
    let top = [
        ("data_dir = \"data\"", "not an absolute path"),
        ("datacenter = \"dc*\"", "\"*\""),
        ("log_json = \"yes\"", "true or false"),
        ("ports { http = 70000 }", "not a port"),
        ("bind_addr = \"10.0.0.256\"", "not an IP address"),
        ("bind_addr = \"10.0.0.1:80\"", "the `ports` block"),
        ("advertise { http = \"0.0.0.0\" }", "nobody can connect"),
        ("client = true", "must be a block"),
        ("plugin \"exec\" { config { allow_caps = [\"net_rwa\"] } }", "\"net_raw\"?"),
        ("plugin \"exec\" { config { default_ipc_mode = \"privat\" } }", "\"private\"?"),
        ("plugin \"exec\" { config { denied_host_uids = \"9-1\" } }", "rising range"),
    ];
    let in_client = [
        ("node_pool = \"all\"", "every pool"),
        ("cpu_total_compute = -1", "whole number"),
        ("memory_total_mb = 1, reserved { memory = 2 }", "more than"),
        ("min_dynamic_port = 40000", "above max_dynamic_port"),
        ("reserved { reserved_ports = \"22;80\" }", "not a port"),
        ("max_kill_timeout = 30", "not a duration"),
        ("network_interface = \"a-name-that-is-too-long\"", "15 bytes"),
        ("bridge_network_name = \"a/b\"", "interface's name"),
        ("bridge_network_subnet = \"10.0.0.1/24\"", "write \"10.0.0.0/24\""),
        ("bridge_network_subnet = \"10.0.0.0/31\"", "no room"),
        ("bridge_network_subnet = \"fd00::/64\"", "bridge_network_subnet_ipv6"),
        ("host_network \"a\" { cidr = \"10.0.0.0\" }", "not a CIDR"),
        ("host_network { cidr = \"10.0.0.0/8\" }", "needs a name"),
        ("cgroup_parent = \"../up\"", "\"..\""),
        ("chroot_env { \"/bin\" = \"/../bin\" }", "\"..\""),
        ("meta { tags = [\"a\"] }", "not a list"),
    ];
    let in_client = in_client.map(|(text, why)| (format!("client {{ {text} }}"), why));
    for (text, why) in top.map(|(text, why)| (text.to_owned(), why)).into_iter().chain(in_client) {
        assert_one(&errors(load(&text)), &["agent.hcl:1:", why]);
    }
}
