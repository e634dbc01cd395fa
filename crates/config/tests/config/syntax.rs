use config::Flags;

use crate::harness::*;

const HCL: &str = r#"# Café
data_dir = "/srv/bowline"
server { enabled = true }
client {
  enabled = true // on
  /* several
     lines */
  meta {
    owner = "Zoë"
    motd  = <<-END
      hello
        there
      END
  }
  host_network "lan" { cidr = "10.1.0.0/16" }
}
plugin "raw_exec" { config { enabled = true } }
"#;

#[track_caller]
fn assert_reads_as_the_sample(text: &str) {
    let loaded = load_alone(text).expect("a valid configuration");
    assert_eq!(loaded.warnings, []);
    let client = loaded.config.client.expect("a client");
    assert_eq!(client.meta["owner"], "Zoë");
    assert_eq!(client.meta["motd"], "hello\n  there\n");
    assert_eq!(client.networks(&host())["lan"].addresses[0].to_string(), "10.1.2.3");
    assert_eq!(client.raw_exec.disabled, None);
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    assert_reads_as_the_sample(HCL);
    assert_reads_as_the_sample(&format!("\u{feff}{HCL}"));
    assert_reads_as_the_sample(&HCL.replace('\n', "\r\n"));
    assert_reads_as_the_sample(&HCL.replace(" = ", "\t=\t"));
    assert_reads_as_the_sample(HCL.trim_end());
}

#[test]
fn json_may_write_a_block_as_an_object_or_a_list() {
    let meta = r#""meta": {"owner": "Zo\u00eb", "motd": "hello\n  there\n"}"#;
    assert_reads_as_the_sample(&format!(
        r#"{{"data_dir": "\/srv", "name": null, "server": {{"enabled": true}},
            "client": {{"enabled": true, {meta}, "host_network": {{"lan": {{"cidr": "10.1.0.0/16"}}}}}},
            "plugin": {{"raw_exec": {{"config": {{"enabled": true}}}}}}}}"#
    ));
    assert_reads_as_the_sample(&format!(
        r#"{{"data_dir": "/srv", "server": [{{"enabled": true}}],
            "client": [{{"enabled": true, {meta}, "host_network": [{{"name": "lan", "cidr": "10.1.0.0/16"}}]}}],
            "plugin": [{{"raw_exec": [{{"config": [{{"enabled": true}}]}}]}}]}}"#
    ));
}

#[test]
fn the_loose_forms_of_hcl_1_are_read() {
    let config = config(
        r#"Log_JSON = "true", "ports" = { http = "0x50", }
           name = 12
           client { min_dynamic_port = 010 bridge_network_hairpin_mode = 0 }
           client = { meta = { "a.b" = true, c.d-e = 1.50, f = "${g "h"}", i = "\x41\101\ud83d\ude00\"" } }"#,
    );
    assert_eq!((config.log_json, config.http.port, config.name.as_deref()), (true, 80, Some("12")));
    let client = config.client.unwrap();
    assert_eq!((*client.dynamic_ports.start(), client.bridge.hairpin), (8, false));
    let meta: Vec<_> = client.meta.iter().map(|(key, value)| format!("{key}={value}")).collect();
    assert_eq!(meta, ["a.b=true", "c.d-e=1.50", "f=${g \"h\"}", "i=AA😀\""]);
}

#[test]
fn a_bare_key_may_have_accents_in_either_form() {
    let meta = client("client { meta { caf\u{e9} = 1, the\u{301} = 2 } }").meta;
    assert_eq!(Vec::from_iter(meta.keys()), ["caf\u{e9}", "the\u{301}"]);
}

#[test]
fn a_syntax_error_shows_its_line_and_cause() {
    for (text, cause) in [
        ("name = \"open", "never closed"),
        ("client {", "never closed"),
        ("/* note", "never closed"),
        ("name = <<END\ntext", "never closed"),
        ("name = web", "double quotes"),
        ("name = 'web'", "double quotes"),
        ("bind_addr = 10.0.0.1", "double quotes"),
        ("name: \"web\"", "key = value"),
        ("name = \"C:\\dir\"", "backslash"),
        ("client { servers = [\"a\" \"b\"] }", "expected \",\" or \"]\""),
        ("}", "expected a key"),
    ] {
        assert_one(&errors(load(&format!("\n{text}"))), &["agent.hcl:2:", cause]);
    }
}

#[test]
fn what_is_beyond_the_limits_is_refused() {
    assert_one(&errors(load(&" ".repeat((1 << 20) + 1))), &["limit of 1 MiB"]);
    for deep in ["a {".repeat(50_000), "a = ".to_owned() + &"[".repeat(50_000), "a ".repeat(50_000)]
    {
        assert_one(&errors(load(&deep)), &["limit of 32"]);
    }
    let long = "a".repeat(600);
    assert_one(&errors(load(&format!("plugin {long} {{}}"))), &["512 bytes"]);
    assert_one(&errors(load(&format!("client {{ meta {{ {long} = 1 }} }}"))), &["512 bytes"]);
    let many = errors(load(&"nonsense = 1\n".repeat(1000)));
    assert_eq!((many.len(), many[200].as_str()), (201, "Error: 800 more are not shown"));
}

#[test]
fn a_file_that_is_missing_or_not_text_is_named() {
    assert_one(&errors(load_alone(b"\nname = \"caf\xe9\"")), &["not UTF-8", "agent.hcl:2:"]);
    let missing = config::load(&["/nowhere/a.hcl".into()], &Flags::default());
    assert_one(&errors(missing), &["cannot read /nowhere/a.hcl"]);
}

#[test]
fn a_damaged_file_is_read_or_refused_with_a_reason() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        "\\u",
        "\\x",
        "${",
        "{{",
        "}}",
        "<<",
        "=",
        ":",
        ",",
        "/*",
        "é",
        "\n",
        "\r",
        "\0",
        "-",
        "0x",
        "|",
        "99999999999999999999",
    ];
    let sample = format!(
        "{HCL}bind_addr = \"{{{{ GetAllInterfaces | math `mask` `24` | offset 1 | attr `address` }}}}\""
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let mut text = sample.clone();
        for _ in 0..random.usize(1..4) {
            let from = text.floor_char_boundary(random.usize(..text.len()));
            let to = text.floor_char_boundary(from + random.usize(..4));
            text.replace_range(from..to, pieces[random.usize(..pieces.len())]);
        }
        match load_alone(&text) {
            Ok(loaded) => drop(loaded.config.http_addresses(&host())),
            refused => assert!(!errors(refused).is_empty(), "{text}"),
        }
    }
}
