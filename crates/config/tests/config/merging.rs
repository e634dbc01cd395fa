use config::Flags;

use crate::harness::*;

fn two(first: &str, second: &str) -> Outcome {
    load_with(&[("0.hcl", BASE), ("a.hcl", first), ("b.hcl", second)], &Flags::default())
}

#[test]
fn a_directory_is_merged_in_name_order() {
    let files = [
        ("b.json", r#"{"region": "west", "client": {"meta": {"rack": "2"}}}"#),
        ("a.hcl", "region = \"east\"\nname = \"n\"\nclient { meta { rack = 1, row = 7 } }"),
        ("0.hcl", BASE),
        ("notes.txt", "not read"),
        (".#a.hcl", "not read"),
    ];
    let config = load_with(&files, &Flags::default()).unwrap().config;
    assert_eq!((config.region.as_str(), config.name.as_deref()), ("west", Some("n")));
    assert_eq!(Vec::from_iter(config.client.unwrap().meta.values()), ["2", "7"]);
}

#[test]
fn an_empty_value_does_not_override_and_says_so() {
    let loaded = two("log_json = true", "log_json = false").unwrap();
    assert!(loaded.config.log_json);
    assert_one(&warnings(Ok(loaded)), &["log_json keeps", "a.hcl:1", "b.hcl:1:"]);
}

#[test]
fn a_later_file_can_turn_hairpin_off() {
    let hairpin = |on| format!("client {{ bridge_network_hairpin_mode = {on} }}");
    assert!(!two(&hairpin(true), &hairpin(false)).unwrap().config.client.unwrap().bridge.hairpin);
}

#[test]
fn a_plugin_block_replaces_an_earlier_one_and_names_what_is_lost() {
    let plugin = |config| format!("plugin \"raw_exec\" {{ config {{ {config} }} }}");
    let loaded = two(&plugin("enabled = true, denied_host_uids = 0"), &plugin("enabled = false"));
    let driver = &loaded.as_ref().unwrap().config.client.as_ref().unwrap().raw_exec;
    assert!(driver.disabled.is_some() && driver.denied_uids.is_empty());
    assert_one(&warnings(loaded), &["denied_host_uids has no effect", "b.hcl:1 replaces"]);
}

#[test]
fn a_key_set_twice_in_one_block_is_an_error() {
    assert_one(&errors(load("name = \"a\"\nname = \"b\"")), &["already set", "agent.hcl:2:"]);
}

#[test]
fn flags_win_over_files_and_are_checked_too() {
    let files = [("a.hcl", "datacenter = \"file\"\nclient { meta { a = 1, b = 1 } }")];
    let flags = Flags {
        server: true,
        client: true,
        data_dir: Some("/flag".into()),
        datacenter: Some("flag".into()),
        meta: vec![("b".into(), "2".into())],
        ..Flags::default()
    };
    let config = load_with(&files, &flags).unwrap().config;
    assert_eq!((config.datacenter.as_str(), config.data_dir), ("flag", Some("/flag".into())));
    assert_eq!(Vec::from_iter(config.client.unwrap().meta.values()), ["1", "2"]);

    let flags = Flags { log_level: Some("dbug".into()), ..flags };
    assert_one(&errors(load_with(&files, &flags)), &["given by -log-level", "\"debug\"?"]);
}
