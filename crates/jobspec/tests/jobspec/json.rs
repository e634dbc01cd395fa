//! The JSON that is printed, and the JSON that is read.

use jobspec::{Format, Options};

use crate::{in_config, parse, parse_with};

const EVERYTHING_HCL: &str = include_str!("cases/everything.hcl");
const EVERYTHING_JSON: &str = include_str!("cases/everything.json");

#[test]
fn every_block_and_attribute_prints_byte_for_byte_as_in_nomad() {
    assert_eq!(parse(EVERYTHING_HCL).unwrap().output() + "\n", EVERYTHING_JSON);
}

#[test]
fn what_is_printed_reads_back() {
    assert_eq!(parse(EVERYTHING_JSON).unwrap().job, parse(EVERYTHING_HCL).unwrap().job);
}

#[test]
fn text_and_numbers_are_printed_as_go_does() {
    let job = parse(&in_config("[\"<é&>\", 1e30, 1e20, 0.0000001, 0.5]")).unwrap().job;
    let printed: String = jobspec::output(&job).split_whitespace().collect();
    assert!(printed.contains(r#"["\u003cé\u0026\u003e",1e+30,100000000000000000000,1e-7,0.5]"#));
}

#[test]
fn each_form_of_json_is_recognised() {
    for source in [
        r#"{"Job": {"ID": "a"}}"#,
        r#"{"job": {"id": "a"}}"#,
        r#"{"ID": "a"}"#,
        r#"{"job": {"a": {}}}"#,
    ] {
        assert_eq!(parse(source).unwrap().job.id.as_deref(), Some("a"), "{source}");
    }
}

#[test]
fn the_api_form_has_no_templates() {
    let job = parse(r#"{"Meta": {"a": "$${x} ${1 + 1}"}}"#).unwrap().job;
    assert_eq!(job.meta["a"], "$${x} ${1 + 1}");
}

#[test]
fn a_stated_format_is_kept_to() {
    let options = |format| Options { format, ..Options::default() };
    assert!(parse_with("job \"a\" {}", &options(Format::Json)).unwrap_err().contains("JSON value"));
    assert!(parse_with(r#"{"Job": {}}"#, &options(Format::Hcl)).unwrap_err().contains("-json"));
}

#[test]
fn a_fault_in_json_shows_its_line() {
    let shown = parse("{\"Job\": {\"taskgroups\": [\n{},\n{\"Cuont\": 2}]}}").unwrap_err();
    assert!(shown.contains("job.hcl:3:2") && shown.contains("\"Count\"?"), "{shown}");
    let shown = parse("{\"ID\": \"a\",\n\"Type\": \"batch\",\n}").unwrap_err();
    assert!(shown.contains("job.hcl:2:16") && shown.contains("comma"), "{shown}");
}

#[test]
fn a_field_is_traced_to_its_line_in_any_letter_case() {
    let parsed = parse("{\"Job\": {\n\"taskgroups\": [{},\n{\n\"count\": 2}]}}").unwrap();
    assert_eq!(parsed.locate("TaskGroups[1].Count").unwrap().line, 4);
    assert_eq!(parsed.locate("TaskGroups[1].Name").unwrap().line, 3);
}

#[test]
fn an_empty_list_or_map_is_printed_apart_from_one_that_is_not_there() {
    let source = "job \"j\" {\n datacenters = []\n group \"a\" {}\n group \"b\" {\n meta {}\n}\n}";
    let printed: serde_json::Value =
        serde_json::from_str(&parse(source).unwrap().output()).unwrap();
    let shown = |pointer| printed["Job"].pointer(pointer).unwrap().to_string();
    let pointers = ["/Datacenters", "/Meta", "/TaskGroups/0/Meta", "/TaskGroups/1/Meta"];
    assert_eq!(pointers.map(shown), ["[]", "null", "null", "{}"]);
}
