use config::Flags;

use crate::harness::*;

#[test]
fn a_misspelt_key_is_an_error_at_any_depth() {
    for (text, meant) in [
        ("data_dri = \"/x\"", "data_dir"),
        ("client { reserved { memroy = 1 } }", "memory"),
        ("client { host_network \"a\" { cdir = \"10.0.0.0/8\" } }", "cidr"),
        ("client { host_volume \"a\" { path = \"/\", readonly = true } }", "read_only"),
        ("keyring \"awskms\" { name = \"a\", regoin = \"b\" }", "region"),
        ("consul { task_identity { tll = \"1h\" } }", "ttl"),
        ("plugin \"raw_exec\" { config { enable = true } }", "enabled"),
        ("plugin \"raw-exec\" { config { enabled = true } }", "raw_exec"),
        ("plugin \"docker\" { config { gc { imgae = true } } }", "image"),
    ] {
        let help = format!("Did you mean \"{meant}\"?");
        assert_one(&errors(load(&format!("\n\n{text}"))), &["agent.hcl:3:", text, &help]);
    }
}

#[test]
fn a_key_in_the_wrong_block_is_shown_its_home() {
    assert_one(&errors(load("network_interface = \"eth0\"")), &["key of that name in client"]);
}

#[test]
fn a_key_that_means_nothing_here_warns_once() {
    for (text, name) in [
        ("log_rotate_bytes = 1", "log_rotate_bytes"),
        ("server { raft_protocol = 3 }", "server.raft_protocol"),
        ("telemetry { collection_interval = \"1s\" }", "telemetry.collection_interval"),
        ("client { network_speed = 10 }", "client.network_speed"),
        ("vault { enabled = true, token = \"a\" }\nvault { name = \"b\" }", "vault"),
        ("tls { http = false, rpc = true }", "tls.rpc"),
        ("client { options { docker.volumes.enabled = true } }", "\"docker.volumes.enabled\""),
        ("plugin \"docker\" { config { tls { ca = \"a\" } } }", "plugin \"docker\".config.tls"),
        ("plugin \"lxc\" { config { anything = 1 } }", "plugin \"lxc\""),
    ] {
        assert_one(&warnings(load(text)), &[&format!("{name} has no effect: "), "agent.hcl:1:"]);
    }
}

#[test]
fn a_host_volume_needs_a_path_and_cores_need_numbers() {
    assert_one(
        &errors(load("client { host_volume \"a\" {} }")),
        &["host_volume \"a\" needs a path"],
    );
    assert_one(&errors(load("client { reservable_cores = \"3-1\" }")), &["\"3-1\" is not a core"]);
}

#[test]
fn a_prefix_needs_its_sign_and_the_event_buffer_has_a_limit() {
    assert_one(&errors(load("telemetry { prefix_filter = [\"a\"] }")), &["must start with + or -"]);
    assert_one(&errors(load("server { event_buffer_size = 100001 }")), &["limit of 100000"]);
}

#[test]
fn a_warning_does_not_show_a_secret_on_its_line() {
    let shown = warnings(load("server { encrypt = \"s3cret\", raft_protocol = 3 }")).concat();
    assert!(shown.contains("server.encrypt") && !shown.contains("s3cret"), "{shown}");
}

#[test]
fn turning_off_what_bowline_never_does_is_silent() {
    let text = r#"disable_update_check = true
        acl { enabled = false }
        client { options = { "fingerprint.denylist" = "env_aws,env_gce" } }"#;
    assert_eq!(warnings(load(text)), [""; 0]);
}

#[test]
fn what_cannot_run_says_what_to_change() {
    for (outcome, cure) in [
        (load("server { bootstrap_expect = 3 }"), "Run etcd, and give each server"),
        (load_alone("data_dir = \"/x\""), "or pass -dev"),
        (load_alone("server { enabled = true }"), "Add data_dir"),
    ] {
        assert_one(&errors(outcome), &["Error: cannot run: ", cure]);
    }
}

#[test]
fn a_server_may_run_alone_but_idle_client_settings_warn() {
    let server = "data_dir = \"/x\"\nserver { enabled = true }\n";
    assert!(load_alone(server).unwrap().config.client.is_none());
    let idle = load_alone(format!("{server}client {{ node_class = \"big\" }}"));
    assert_one(&warnings(idle), &["the client is not enabled", "agent.hcl:3:"]);
}

#[test]
fn the_manuals_example_runs_without_a_warning() {
    let manual = include_str!("../../../../docs/configuration.md");
    let (_, rest) = manual.split_once("```hcl\n").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    assert_eq!(warnings(load_alone(example)), [""; 0]);
}

#[test]
fn dev_mode_needs_no_file() {
    let loaded = config::load(&[], &Flags { dev: true, ..Flags::default() }).unwrap();
    assert_eq!((loaded.config.data_dir, loaded.warnings), (None, vec![]));
    assert_eq!(loaded.config.client.unwrap().raw_exec.disabled, None);
}

#[test]
fn a_job_is_told_where_it_goes() {
    assert_one(&errors(load("job \"web\" {}")), &["bowline job validate"]);
}
