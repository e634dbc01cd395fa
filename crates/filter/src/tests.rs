use serde_json::json;

use super::*;

fn verdict(text: &str) -> Result<bool, Error> {
    let job = json!({
        "Name": "web", "Priority": 50, "Stop": false, "Periodic": null, "Datacenters": ["a", "b"],
        "Meta": {"team": "x", "a.b/c": "é"}, "SubmitTime": 1_798_611_759_738_297_862_u64,
        "Update": {"Canary": 1}, "TaskGroups": [{"Name": "g", "Ports": [80, 443]}, {"Name": "h", "Ports": null}],
    });
    text.parse::<Filter>()?.passes(&job)
}

#[test]
fn each_operator_tells_true_from_false() {
    for (yes, no) in [
        ("Name == web", r#"Name == "we""#),
        (r#"Name!="x""#, "Name != `web`"),
        (r#"Priority == "50""#, "Priority == -50"),
        ("Priority == 50.0", "Priority == 50.5"),
        ("SubmitTime == 1798611759738297862", "SubmitTime == 1798611759738297863"),
        ("Stop == F", "Stop == true"),
        ("e in Name", "e not in Name"),
        ("Datacenters contains b", "Datacenters not contains a"),
        ("team in Meta", "x in Meta"),
        ("443 in TaskGroups.0.Ports", "443 in TaskGroups.7.Ports"),
        (r#"Name matches "^w.b$""#, r"Name not matches `\w+`"),
        ("Periodic is nil", "Update is nil"),
        ("Meta is not empty", "Periodic is not empty"),
        ("Meta.absent != x", "Meta.absent == x"),
        ("Periodic.Enabled != true", "Periodic.Enabled == false"),
        (r#"Meta["a.b/c"] == "\u00e9""#, r#""/Meta/a.b~1c" != "é""#),
        ("any TaskGroups as g { g.Name == h }", "all TaskGroups as g { g.Name == h }"),
        ("any TaskGroups as i, g { i == 1 and g.Name == h }", "any TaskGroups as i, _ { i == 2 }"),
        ("any Meta as k { k == team }", "any Meta as _, v { v == team }"),
        ("any TaskGroups as g { any g.Ports as g { g == 80 } }", "any Periodic as p { p == 1 }"),
        (
            "Stop == true and Name == x or Name == web",
            "Stop == true and (Name == x or Name == web)",
        ),
        ("not Name == web or Name == web", "not (Name == web or Name == x)"),
    ] {
        assert_eq!((verdict(yes), verdict(no)), (Ok(true), Ok(false)), "{yes} | {no}");
    }
}

#[test]
fn a_mistake_is_named_and_never_passes_for_an_answer() {
    let loops = format!("{}Stop == true{}", "any Meta as k { ".repeat(5), "}".repeat(5));
    for (text, expected) in [
        ("Nmae != x", r#"Nmae: there is no field "Nmae". Did you mean "Name"?"#),
        ("Update.Canry != 1", r#"there is no field "Canry""#),
        ("TaskGroups.Name == g", "use `any`"),
        ("Name.x == g", "a string has no field"),
        ("Priority == high", r#"it is a number, and "high" is not"#),
        ("Datacenters == a", "it is a list"),
        ("Priority matches `5`", "`matches` does not apply to a number"),
        ("any Name as c { c == w }", "do not apply to a string"),
        ("Priority > 3", "at character 10: expected ==, !="),
        ("Name == web Stop", "at character 13: expected `and`, `or` or the end"),
        (r#""web" == Name"#, "stands where a field should"),
        (r#"Name == "web"#, "not closed"),
        ("Name matches `(`", "the pattern"),
        ("Name matches `(a{999}){999}`", "size limit"),
        (&"(".repeat(4000), "nested more than 32"),
        (&"not ".repeat(2000), "limit of 4096 bytes"),
        (&loops, "nested more than 4"),
    ] {
        let error = verdict(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn no_part_of_an_expression_causes_a_panic() {
    let text =
        r#"not (all Meta as k, v { "é" in v }) or Meta["é"].x matches `é` and "/é" is not nil"#;
    let cuts: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
    let pieces = cuts.iter().flat_map(|from| {
        cuts.iter().filter(move |to| from <= to).map(|to| [&text[..*from], &text[*to..]].concat())
    });
    let (read, refused): (Vec<_>, Vec<_>) = pieces.partition(|piece| verdict(piece).is_ok());
    assert!(read.len() > 100 && refused.len() > 100);
}

#[test]
fn the_work_on_all_items_together_has_a_limit() {
    let item = json!({"Text": "x".repeat(MAX_STEPS / 100), "List": vec![0; 30]});
    let search: Filter = "y in Text".parse().unwrap();
    assert_eq!((0..200).position(|_| search.passes(&item) == Err(Error::TooCostly)), Some(99));
    let heavy: Filter = "Text matches `(y{80}){80}`".parse().unwrap();
    assert_eq!(heavy.passes(&item), Err(Error::TooCostly));
    let loops: Filter = "any List as a { any List as b { y in Text } }".parse().unwrap();
    assert_eq!(loops.passes(&item), Err(Error::TooCostly));
}
