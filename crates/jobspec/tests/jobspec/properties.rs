//! Seeded properties of the parser and the evaluator.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::cases::{Case, TABLES, cases};
use crate::{in_config, parse};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[track_caller]
fn evaluate(expression: &str) -> Value {
    let job =
        parse(&in_config(&format!("[{expression}]"))).unwrap_or_else(|shown| panic!("{shown}")).job;
    job.task_groups[0].tasks[0].config["v"][0].clone()
}

/// JSON is HCL, once nothing in it opens a template.
fn literal(value: impl Into<Value>) -> String {
    value.into().to_string().replace('$', "\\u0024").replace('%', "\\u0025")
}

fn text() -> impl Strategy<Value = String> {
    let alphabet: Vec<char> = "ab1 \n\t\"\\$%{}<,:#-é😀".chars().collect();
    prop::collection::vec(select(alphabet), 0..12).prop_map(String::from_iter)
}

fn data() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a-c]{1,2}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn numbers() -> impl Strategy<Value = Vec<i8>> {
    prop::collection::vec(-9_i8..10, 0..8)
}

/// Sample files with pieces cut out and awkward pieces put in.
fn mutated() -> impl Strategy<Value = String> {
    let samples: Vec<String> =
        TABLES.into_iter().flat_map(cases).map(|case| Case::source(&case)).collect();
    let pieces = "| |\n|\"|\\|${|%{|~}|{|}|[|]|(|)|,|.|*|-|é|<<A\n|/*|...|null|[]|0|-1|0.5|1e99|9223372036854775807";
    let edit = (any::<Index>(), 0..4_usize, select(pieces.split('|').collect::<Vec<_>>()));
    (select(samples), prop::collection::vec(edit, 1..3)).prop_map(|(sample, edits)| {
        let mut sample: Vec<char> = sample.replace("bcrypt", "upper").chars().collect();
        for (at, cut, piece) in edits {
            let at = at.index(sample.len() + 1);
            sample.splice(at..sample.len().min(at + cut), piece.chars());
        }
        String::from_iter(sample)
    })
}

/// A call of any function with awkward arguments.
fn call() -> impl Strategy<Value = String> {
    let mut names: Vec<_> =
        TABLES[1].split('(').filter_map(|before| before.rsplit(['\n', ' ', '[']).next()).collect();
    names.retain(|name| {
        !name.is_empty()
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            && *name != "bcrypt"
    });
    names.sort_unstable();
    names.dedup();
    let arguments = r#"null;true;0;1;-1;0.5;64;1e300;-9223372036854775808;"";"é";"%é";"a\n";"10.0.0.0/8";"::/0";"9999-12-31T23:59:59Z";"9h";[];[null];[1,"a"];[[]];{};{a=null}"#;
    let arguments = prop::collection::vec(select(arguments.split(';').collect::<Vec<_>>()), 0..4);
    (select(names), arguments)
        .prop_map(|(name, arguments)| format!("{name}({})", arguments.join(", ")))
}

fn gives_a_job_or_shows_a_place(source: &str) -> bool {
    parse(source).err().is_none_or(|shown| shown.contains("--> job.hcl:"))
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn a_damaged_file_never_panics(source in mutated()) {
        prop_assert!(gives_a_job_or_shows_a_place(&source));
    }

    #[test]
    fn no_function_panics(call in call()) {
        prop_assert!(gives_a_job_or_shows_a_place(&in_config(&call)));
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn arithmetic_agrees_with_rust(a: i16, b: i16, c in 1_i64..1000) {
        let (a, b) = (i64::from(a), i64::from(b));
        prop_assert_eq!(evaluate(&format!("{a} - {b} * {c} - {a} % {c}")), a - b * c - a % c);
        prop_assert_eq!(evaluate(&format!("floor({a} / {c})")), a.div_euclid(c));
        prop_assert_eq!(evaluate(&format!("{a} < {b} == {b} >= {c} || !true")), (a < b) == (b >= c));
    }

    #[test]
    fn a_decimal_prints_as_it_was_written(number in "-?[1-9][0-9]{0,20}\\.[0-9]{0,20}[1-9]") {
        prop_assert_eq!(evaluate(&format!("\"x${{{number}}}\"")), format!("x{number}"));
    }

    #[test]
    fn decoding_undoes_encoding(value in data(), text in text()) {
        let (written, quoted) = (literal(value.clone()), literal(text.clone()));
        prop_assert_eq!(&evaluate(&written), &value);
        prop_assert_eq!(&evaluate(&format!("jsondecode(jsonencode({written}))")), &value);
        prop_assert_eq!(&evaluate(&format!("yamldecode(yamlencode([{written}, 1]))[0]")), &value);
        prop_assert_eq!(evaluate(&format!("base64decode(base64encode({quoted}))")), text);
    }

    #[test]
    fn joining_undoes_splitting(text in text(), separator in text()) {
        let (quoted, separator) = (literal(text.clone()), literal(separator));
        prop_assert_eq!(evaluate(&format!("join({separator}, split({separator}, {quoted}))")), text);
    }

    #[test]
    fn collections_obey_their_laws(a in numbers(), b in numbers(), size in 1..5) {
        let mut union = [a.clone(), b.clone()].concat();
        union.sort_unstable();
        union.dedup();
        prop_assert_eq!(evaluate(&format!("setunion({a:?}, {b:?})")), json!(union));
        prop_assert_eq!(evaluate(&format!("flatten(chunklist({a:?}, {size}))")), json!(a));
        prop_assert_eq!(evaluate(&format!("[for x in {a:?} : {{ k = x }}][*].k")), json!(a));
        prop_assert_eq!(evaluate(&format!("length(setproduct({a:?}, {b:?}))")), a.len() * b.len());
    }

    #[test]
    fn a_run_time_reference_stays_as_written(text in "(x?\\$\\{ ?(attr|NOMAD_A)(\\.[a-z][a-z_-]{0,3}){0,3} ?\\}){1,3}") {
        prop_assert_eq!(evaluate(&format!("\"{text}\"")), text);
    }
}
