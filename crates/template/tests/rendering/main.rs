//! What a render reads, its faults and its limits. Its output is compared with Nomad's elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use model::{Answer, Items, Query, Stamps, VariableHeader, VariableId};
use template::{Inputs, Outcome, Read, Source, check, read_env};

static BRACES: LazyLock<[String; 2]> = LazyLock::new(|| ["{{", "}}"].map(String::from));

fn source(text: &str) -> Source<'_> {
    Source { text, delimiters: &BRACES, error_on_missing_key: true }
}

fn id(path: &str) -> VariableId {
    VariableId { namespace: Default::default(), path: path.to_owned() }
}

/// `a` has the item `next`, which is `hunter2`, `gone` is known to be absent, and 5,000 variables
/// start with `many`.
fn render(text: &str) -> (Outcome, Read) {
    let header = VariableHeader { id: id("a"), stamps: Stamps::default() };
    let many = (Query::Variables(id("many")), Answer::Variables(vec![header.clone(); 5000]));
    let found = Answer::Variable(header, Items([("next".into(), "hunter2".into())].into()));
    let answers = [("a", found), ("gone", Answer::Absent)];
    let answers = answers.map(|(path, it)| (Query::Variable(id(path)), it)).into_iter();
    let inputs = Inputs {
        namespace: Default::default(),
        answers: answers.chain([many]).map(|(query, it)| (query, Arc::new(it))).collect(),
        env: Box::new(|_| None),
        file: Box::new(|path| Ok(format!("in {path}"))),
        sockaddr: Box::new(|_| Err("no addresses".into())),
    };
    template::render(source(text), inputs)
}

#[track_caller]
fn fault(text: &str) -> String {
    match render(text).0 {
        Outcome::Failed(fault) => fault,
        other => panic!("{text} gave {:.200}", format!("{other:?}")),
    }
}

fn queries<const N: usize>(paths: [&str; N]) -> BTreeSet<Query> {
    paths.map(|path| Query::Variable(id(path))).into()
}

#[test]
fn a_render_says_what_it_read_and_what_it_lacks() {
    let (outcome, read) =
        render(r#"{{ if nomadVarExists "gone" }}{{ file "x" }}{{ end }}{{ file "y" }}"#);
    assert_eq!(outcome, Outcome::Text("in y".into()));
    assert_eq!(read, Read { queries: queries(["gone"]), files: ["y".to_owned()].into() });

    let (outcome, read) =
        render(r#"{{ nomadVar "b" }}{{ nomadVar (nomadVar "a").next }}{{ len 1 }}"#);
    assert_eq!((outcome, read.queries), (Outcome::Unanswered, queries(["a", "b", "hunter2"])));
    assert_eq!(render(r#"{{ (nomadVar "gone").x }}"#).0, Outcome::Missing(queries(["gone"])));
}

#[test]
fn mistakes_are_found_without_data_and_have_their_line() {
    for (mistake, complaint) in [
        ("{{ if true }}\n{{/* {{ end }} */}}{{ `}}{{ end }}` }}", "`if` has no `end`"),
        ("{{ end }}", "`end` belongs to no block"),
        ("{{ with 1 }}{{ else }}{{ else }}{{ end }}", "`else` belongs to no block"),
        ("{{ \"open }}", "not closed"),
        ("{{ if false }}{{ toJson . }}{{ end }}", "unknown function `toJson`. Did you mean"),
        ("{{ 1 | default 2 }}", "sprig_default"),
        ("{{ with secret \"a\" }}{{ end }}", "Vault"),
        ("{{ \"a\" | env \"b\" }}", "`env` takes 1 argument, and is given 2"),
        ("{{ with $x := 1 }}{{ end }}{{ $x }}", "$x is not declared"),
    ] {
        let found = check(source(&format!("one\n{{{{ 2 }}}}\n{mistake}"))).expect_err(mistake);
        assert!(found.line == 3 && found.to_string().contains(complaint), "{mistake}: {found}");
    }
}

#[test]
fn no_fault_quotes_a_secret() {
    let uses = [
        "parseInt .next",
        "parseBool .next",
        "parseJSON .next",
        "parseYAML (print `[` .next)",
        "base64Decode .next",
        "add 1 .next",
        "printf .",
        ". | printf",
        "regexMatch (print `(` .next) ``",
        ".absent",
    ];
    for each in uses {
        let found = fault(&format!("{{{{ with nomadVar `a` }}}}\n{{{{ {each} }}}}{{{{ end }}}}"));
        assert!(found.starts_with("line 2") && !found.contains("hunter2"), "{found}");
    }
    for line in ["hunter2", "hunter2 x=1", "A='hunter2", "A=\"hunter2\\q\""] {
        let found = read_env(&format!("# comment\n{line}")).expect_err(line).to_string();
        assert!(found.starts_with("line 2") && !found.contains("hunter2"), "{found}");
    }
}

#[test]
fn runaway_templates_end() {
    let grow =
        |step| format!("{{{{ $x := `a` }}}}{{{{ range 999 }}}}{{{{ $x = {step} }}}}{{{{ end }}}}");
    let recurse = "{{ define `r` }}{{ if lt . 190 }}{{ template `r` (add . 1) }}{{ else }}\
                   {{ executeTemplate `r` 100 }}{{ end }}{{ end }}{{ template `r` 100 }}";
    let aliases = format!("a: &a {}{}", "x".repeat(99_999), "\n*a : 1".repeat(99));
    let copies = "{{ range $i := 99999 }}{{ $m := scratch.Get `m` }}\
                  {{ scratch.MapSet `m` (print $i) 1 }}{{ end }}";
    let large = |rest| format!("{{{{ $x := sprig_repeat 4000000 `a` }}}}{rest}");
    let nested = |inner: &str, write: &str| {
        format!(
            "{{{{ $x := {inner} }}}}{{{{ range 50 }}}}{{{{ $x = sprig_list $x }}}}{{{{ end }}}}\
             {{{{ $_ := {write} $x }}}}"
        )
    };
    let pairs = |call: &str| format!("{{{{ $_ := {call} {} }}}}", "`x` ".repeat(3000));
    for (text, complaint) in [
        (nested(r#"sprig_repeat 100000 "a\n""#, "toYAML"), "larger than"),
        (nested("loop 100000", "toJSONPretty"), "larger than"),
        (pairs("sprig_without (loop 100000)"), "too much work"),
        (pairs("sprig_omit (sprig_split `` (sprig_repeat 100000 `a`))"), "too much work"),
        ("{{ range 999 }}{{ $_ := nomadVarList `many` }}{{ end }}".into(), "too much work"),
        (large("{{ range 999999 }}{{ if eq $x $x }}{{ end }}{{ end }}"), "too much work"),
        (large("{{ printf (sprig_repeat 250 `%[1]s`) $x | len }}"), "larger than"),
        (large("{{ regexMatch `(a{40}){40}b` $x }}"), "too much work"),
        (format!("{{{{ parseYAML `{aliases}` | len }}}}"), "larger than"),
        (copies.into(), "too much work"),
        ("{{ regexMatch (sprig_repeat 999 `()`) `` }}".into(), "groups"),
        (grow("print $x $x"), "larger than"),
        (grow("sprig_list $x $x"), "larger than"),
        (grow("sprig_list $x"), "nested"),
        (recurse.to_owned(), "nested"),
        ("{{ define `r` }}{{ template `r` }}{{ end }}{{ template `r` }}".into(), "recursion"),
        ("{{ sprig_repeat 999999999999 `a` }}".into(), "larger than"),
        ("{{ loop 999999999999 }}".into(), "larger than"),
        ("{{ range 999999999999 }}{{ end }}".into(), "turns"),
        ("{{ range 999 }}{{ sprig_repeat 99999 `a` }}{{ end }}".into(), "larger than"),
        ("{{ range 999 }}{{ $_ := sprig_repeat 999999 `a` }}{{ end }}".into(), "too much work"),
        ("{{ divide 0 1 }}".into(), "zero"),
        (format!("{{{{ {}1 }}}}", "(".repeat(100_000)), "nesting"),
        (format!("{{{{ if 0 }}}}{}{{{{ end }}}}", "{{ else if 0 }}".repeat(50_000)), "nesting"),
    ] {
        let found = fault(&text);
        assert!(found.contains(complaint), "{text:.100}: {found}");
    }
}

#[test]
fn what_is_written_as_yaml_reads_back() {
    let hard = r##"["", "no", "1e3", "a: b", "- x", "#c", " pad", "it's", "l\n\nm", "l\n", "\n", "t\tx", {"k": [[]]}]"##;
    let text = format!(
        "{{{{ $v := parseJSON `{hard}` }}}}{{{{ eq (toJSON $v) ($v | toYAML | parseYAML | toJSON) }}}}"
    );
    assert_eq!(render(&text).0, Outcome::Text("true".into()));
}

#[test]
fn yaml_merges_a_list_of_maps_and_the_first_key_wins() {
    let yaml = "a: &a {x: 1}\nb: &b {x: 2, k: 2, z: 2}\nc:\n  <<: [*a, *b]\n  z: 3";
    let merged = render(&format!("{{{{ (parseYAML `{yaml}`).c | toJSON }}}}")).0;
    assert_eq!(merged, Outcome::Text(r#"{"k":2,"x":1,"z":3}"#.into()));
    assert!(fault("{{ parseYAML `<<: [1]` }}").contains("only maps"));
}

#[test]
fn json_carries_any_text_into_the_environment() {
    let Outcome::Text(line) = render(r##"A={{ "two\n'lines' \"#\\ <é> " | toJSON }} # why"##).0
    else {
        panic!("no text");
    };
    let expected = BTreeMap::from([("A".to_owned(), "two\n'lines' \"#\\ <é> ".to_owned())]);
    assert_eq!(read_env(&line), Ok(expected));
}

#[test]
fn trimming_by_a_long_set_of_characters_ends() {
    let text = "{{ $a := sprig_repeat 2000000 `a` }}\
                {{ trim (print (sprig_repeat 2000000 `b`) `a`) (print $a `c` $a) }}";
    assert_eq!(render(text).0, Outcome::Text("c".into()));
}
