//! What a user is told about a faulty file, and where.

use jobspec::Options;

use crate::{in_config, in_task, parse, parse_with};

#[track_caller]
fn assert_says(source: &str, phrases: &[&str]) {
    let shown = parse(source).expect_err("the file is faulty");
    for phrase in phrases {
        assert!(shown.contains(phrase), "{phrase:?} is not in:\n{shown}");
    }
}

#[test]
fn a_misspelt_name_shows_file_line_text_and_the_nearest_word() {
    assert_eq!(
        parse("job \"web\" {\n  datacentres = [\"a\"]\n}\n").unwrap_err(),
        "Error: \"datacentres\" is not known in \"job\"\n  --> job.hcl:2:3\n \
         2 |   datacentres = [\"a\"]\n   |   ^^^^^^^^^^^\n  Did you mean \"datacenters\"?"
    );
}

#[test]
fn every_kind_of_name_gets_a_suggestion() {
    assert_says(&in_task("resouces {}"), &["job.hcl:4:1", "\"resources\"?"]);
    assert_says(&in_config("uppr(1)"), &["job.hcl:5:5", "\"upper\"?"]);
    assert_says(&in_config("{ port = 1 }.prot"), &["\"port\"?"]);
    assert_says("variables { image = 1 }\njob \"j\" { type = var.imgae }", &["\"image\"?"]);
    assert_says("locals {\na = local.naem\nname = 1\n}\njob \"j\" {}", &["\"name\"?"]);
    assert_says("variable \"a\" { type = strng }\njob \"j\" {}", &["\"string\"?"]);
    assert_says("jbo \"j\" {}", &["\"job\"?"]);
}

#[test]
fn a_setting_in_the_wrong_block_is_told_where_it_belongs() {
    assert_says(&in_task("memory = 64"), &["It belongs in: resources."]);
    assert_says(&in_task("config = {}"), &["is a block", "Write config { ... }."]);
}

#[test]
fn another_kind_of_file_is_told_where_it_goes() {
    for other in ["datacenter = \"a\"", "client {}\nplugin \"docker\" {}", "version = 2"] {
        assert_says(other, &["no job block", "config validate", "-var-file"]);
    }
    assert_says("type = \"batch\"\njob \"j\" {}", &["It belongs in: "]);
}

#[test]
fn common_slips_get_their_cure() {
    for key in ["\"x.y\"", "x.y"] {
        assert_says(&in_task(&format!("meta {{\n{key} = 1\n}}")), &["meta = { \"x.y\" = 1 }"]);
    }
    assert_says(&in_config("\"${FOO:-bar}\""), &["job.hcl:5:11", "\"$${\""]);
    assert_says(&in_config("<<EOF\necho ${#list}\nEOF"), &["job.hcl:6:", "\"$${\""]);
    assert_says(&in_config("“a”"), &["straight double quotes"]);
    assert_says(&in_config("NOMAD_PORT_http + 1"), &["left as text"]);
    assert_says(&in_task("kill_timeout = \"5\""), &["\"30s\""]);
}

#[test]
fn what_is_never_closed_is_shown_where_it_opens() {
    assert_says("job \"j\" {\n  group \"g\" {\n}\n", &["job.hcl:1:1", "never closed"]);
    assert_says(&in_config("<<EOF\ntext"), &["job.hcl:5:5", "only EOF"]);
    assert_says(&in_config("\"text"), &["job.hcl:5:5", "not closed"]);
}

#[test]
fn several_errors_come_at_once_in_the_order_of_the_file() {
    let source = in_task("log {}\nleader = 2\nenv { A = [] }");
    let errors = jobspec::parse("job.hcl", &source, &Options::default()).unwrap_err();
    let lines: Vec<_> = errors.iter().map(|error| error.place.as_ref().unwrap().line).collect();
    assert_eq!(lines, [4, 5, 6]);
}

#[test]
fn a_dynamic_block_reports_its_fault_once() {
    let source = in_task("dynamic \"artifact\" {\nfor_each = range(99)\ncontent { sorce = 1 }\n}");
    assert_eq!(parse(&source).unwrap_err().matches("Error").count(), 1);
}

#[test]
fn a_cycle_of_locals_is_spelt_out() {
    let source = "locals {\na = local.b\nb = try(local.c, 1)\nc = local.b\n}\njob \"j\" {}";
    assert_says(source, &["job.hcl:4:", "b -> c -> b"]);
}

#[test]
fn a_bad_value_for_a_variable_is_shown_where_it_was_given() {
    let source = "variable \"count\" { type = number }\njob \"j\" {}";
    let given = |name: &str, text: &str| vec![(name.to_owned(), text.to_owned())];
    let shown = |options| parse_with(source, &options).unwrap_err();
    let file = shown(Options { var_files: given("v.hcl", "\ncount = []"), ..Options::default() });
    assert!(file.contains("v.hcl:2:9"), "{file}");
    let env = shown(Options { env_vars: given("NOMAD_VAR_count", "x"), ..Options::default() });
    assert!(env.contains("NOMAD_VAR_count:1:1"), "{env}");
    let flag = shown(Options { vars: given("cuont", "1"), ..Options::default() });
    assert!(flag.contains("\"count\"?"), "{flag}");
}

#[test]
fn what_nomad_drops_in_silence_gives_a_warning() {
    for source in [
        "locals { a = 1 }\nlocals { a = 2 }\njob \"j\" {}",
        "job \"j\" {\nconstraint { is_set = true }\n}",
        "job \"j\" {\ngroup \"g\" {\nvolume \"v\" {}\nvolume \"v\" {}\n}\n}",
        &in_task("config {\nm = 1\nm {}\n}"),
        "{\"ID\": \"a\", \"ID\": \"b\"}",
        "{\"Job\": {}, \"PreserveCounts\": true}",
    ] {
        assert_eq!(parse(source).unwrap().warnings.len(), 1, "{source}");
    }
}

#[test]
fn without_a_base_directory_no_function_looks_at_the_machine() {
    for call in ["file", "filebase64", "fileexists", "abspath", "pathexpand"] {
        assert_says(&in_config(&format!("{call}(\"Cargo.toml\")")), &["switched off"]);
    }
    assert_says(&in_config("fileset(\".\", \"*\")"), &["switched off"]);
}

#[test]
fn a_field_of_the_api_is_traced_to_its_line() {
    let source = r#"job "web" {
      meta = {
        "some" = 1
        "some.key" = 2
      }
      group "g" {
        network {
          mode = "brigde"
          port "a" {}
          port "b" { static = 1 }
          dynamic "port" {
            for_each = [2, 3]
            labels = [port.value]
            content { static = port.value }
          }
        }
        task "t" {
          config {
            comand = "sh"
            args = ["a",
              "b"]
            mount { source = "s" }
          }
        }
      }
    }"#;
    let parsed = parse(source).unwrap();
    for (path, line) in [
        ("ID", 1),
        ("Meta.some", 3),
        ("Meta.some.key", 4),
        ("TaskGroups[0].Name", 6),
        ("TaskGroups[0].Services[0]", 6),
        ("TaskGroups[0].Networks[0].Mode", 8),
        ("TaskGroups[0].Networks[0].ReservedPorts[0].Value", 10),
        ("TaskGroups[0].Networks[0].ReservedPorts[2].Label", 11),
        ("TaskGroups[0].Networks[0].ReservedPorts[2].Value", 14),
        ("TaskGroups[0].Tasks[0].Config.comand", 19),
        ("TaskGroups[0].Tasks[0].Config.args[1]", 21),
        ("TaskGroups[0].Tasks[0].Config.mount.source", 22),
        ("TaskGroups[7].Count", 6),
    ] {
        assert_eq!(parsed.locate(path).unwrap().line, line, "{path}");
    }
}
