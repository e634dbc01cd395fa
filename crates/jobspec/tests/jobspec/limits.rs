//! Files that would exhaust the stack, the memory or the user's patience.

use crate::{in_config, in_task, parse};

/// Parses on a stack as small as that of a server's thread.
fn on_small_stack(source: String) -> Result<(), String> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let parsing = thread.spawn(move || parse(&source).map(|parsed| drop(parsed.output())));
    parsing.expect("a thread").join().expect("no panic")
}

#[track_caller]
fn assert_refused(source: String, limit: &str) {
    let start: String = source.chars().take(160).collect();
    let shown = on_small_stack(source).expect_err(&start);
    assert!(shown.contains(limit), "{start}\n{shown}");
}

/// What goes before and after `1` to nest it one level deeper.
const NESTINGS: [(&str, &str); 13] = [
    ("(", ")"),
    ("[", "]"),
    ("{a = ", "}"),
    ("-", ""),
    ("abs(", ")"),
    ("try(", ", 1)"),
    ("[0, 1][", "]"),
    ("\"${", "}0\""),
    ("true ? 1 : ", ""),
    ("[for x in [1] : ", "][0]"),
    ("\"%{ if true }${", "}%{ endif }\""),
    ("<<A\n%{ for x in [1] }${", "}%{ endfor }\nA\n"),
    ("[", "][0] * 1 + 0 > 0 == true && true || false ? 1 : 0"),
];

fn nested((open, close): (&str, &str), levels: usize) -> String {
    in_config(&format!("{}1{}", open.repeat(levels), close.repeat(levels)))
}

#[test]
fn deep_nesting_is_refused() {
    for nesting in NESTINGS {
        assert_refused(nested(nesting, 20_000), "64 levels");
    }
    assert_refused(in_config(&format!("[1]{}", "[*]".repeat(20_000))), "64 levels");
    assert_refused(in_config(&format!("\"{}\"", "%{ if true }".repeat(20_000))), "64 levels");
    assert_refused("a {\n".repeat(20_000), "64 levels");
    assert_refused("{\"a\":".repeat(20_000), "64 levels");
    assert_refused(in_task(&format!("config {{\na {}{{}}\n}}", "b ".repeat(20_000))), "64 levels");
    assert_refused(in_config(&format!("jsondecode(\"{}\")", "[".repeat(20_000))), "64 levels");
    assert_refused(in_config(&format!("yamldecode(\"{}\")", "- ".repeat(20_000))), "64 levels");
}

#[test]
fn the_deepest_nesting_that_is_allowed_fits_a_small_stack() {
    for nesting in NESTINGS {
        let deepest =
            (1..=64).rev().find(|levels| on_small_stack(nested(nesting, *levels)).is_ok());
        assert!(deepest >= Some(25), "{nesting:?}: {deepest:?}");
    }
}

#[test]
fn long_chains_are_not_nesting() {
    let value =
        |source: &str| parse(source).unwrap().job.task_groups[0].tasks[0].config["v"].clone();
    assert_eq!(value(&in_config(&format!("0{}", " + 2 * 1 - 1".repeat(10_000)))), 10_000);
    assert_eq!(on_small_stack(in_config(&format!("attr{}", ".a[0]".repeat(20_000)))), Ok(()));
    let locals: String = (0..10_000).map(|n| format!("l{n} = local.l{} + 1\n", n + 1)).collect();
    assert_eq!(
        value(&format!("locals {{\n{locals}l10000 = 0\n}}\n{}", in_config("local.l0"))),
        10_000
    );
}

/// A hundred locals, each made of the one before, which `step` calls X.
fn growing(first: &str, step: &str) -> String {
    let next = |n: usize| format!("l{} = {}\n", n + 1, step.replace('X', &format!("local.l{n}")));
    format!("locals {{\nl0 = {first}\n{}}}\njob \"j\" {{}}", (0..100).map(next).collect::<String>())
}

#[test]
fn values_that_keep_growing_are_refused() {
    assert_refused(growing("\"a\"", "\"${X}${X}\""), "16 MiB");
    assert_refused(growing("1", "[X, X]"), "16 MiB");
    assert_refused(growing("[1]", "concat(X, X)"), "16 MiB");
    assert_refused(growing("1", "[X]"), "64 levels");
    assert_refused(growing("3", "X * X"), "out of range");
    let aliases: String = (0..40).map(|n| format!("- &a{} [*a{n}, *a{n}]\\n", n + 1)).collect();
    assert_refused(in_config(&format!("yamldecode(\"- &a0 x\\n{aliases}\")")), "16 MiB");
}

#[test]
fn functions_refuse_before_they_build_something_huge() {
    for call in [
        "format(\"%999999999999s\", 1)",
        "format(\"%.999999999999f\", 1)",
        "indent(999999999999, \"\\n\")",
        "replace(format(\"%99999d\", 1), \" \", format(\"%99999d\", 1))",
        "join(format(\"%999999d\", 1), range(1000))",
        "split(\"\", format(\"%999999d\", 1))",
        "setproduct(range(1000), range(1000), range(1000))",
        "formatlist(\"%9999999d\", range(1000))",
        "regex_replace(format(\"%9999d\", 1), \" \", format(\"%99999d\", 1))",
        "bcrypt(\"a\", 31)",
    ] {
        assert_refused(in_config(&format!("try({call}, 1)")), "the limit");
    }
    assert_refused(in_config("1e999999999"), "out of range");
}

#[test]
fn endless_loops_are_refused() {
    let loops = "[for a in local.n : [for b in local.n : [for c in local.n : c if false]]]";
    assert_refused(format!("locals {{ n = range(1000) }}\n{}", in_config(loops)), "more work");
    let dynamic =
        "dynamic \"a\" {\nfor_each = range(1000)\ncontent {\n".repeat(3) + &"}\n}\n".repeat(3);
    assert_refused(in_task(&format!("config {{\n{dynamic}}}")), "16 MiB");
}

#[test]
fn a_large_file_is_refused() {
    assert_refused(" ".repeat((4 << 20) + 1), "4 MiB");
    assert_refused(in_config(&format!("[{}]", "1,".repeat(500_000))), "500000 values");
    assert_refused(in_config(&"a".repeat(257)), "256 bytes");
}

#[test]
fn a_thousand_generated_groups_are_within_the_limits() {
    let source = r#"
        locals { ports = { for n in range(1000) : "g${n}" => 20000 + n } }
        job "j" {
          dynamic "group" {
            for_each = keys(local.ports)
            labels = [group.value]
            content {
              network {
                port "http" { static = lookup(local.ports, group.value, 0) }
              }
              task "t" {
                template { data = format("%4000d", local.ports[group.value]) }
              }
            }
          }
        }"#;
    assert_eq!(parse(source).unwrap().job.task_groups.len(), 1000);
}
