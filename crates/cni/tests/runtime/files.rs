//! Configuration files, and their folder.

use std::fs;

use bowline_cni::{ConfigFile, NetworkList, Version};

#[test]
fn the_version_is_the_highest_that_both_sides_know() {
    for (keys, expected) in [
        ("", Version::V0_1_0),
        (r#""cniVersion": "","#, Version::V0_1_0),
        (r#""cniVersion": "0.4.0", "cniVersions": ["1.0.0", "7.0.0", "0.3.1"],"#, Version::V1_0_0),
        (r#""cniVersions": ["1.1.0"], "disableCheck": "TRUE","#, Version::V1_1_0),
    ] {
        let text = format!("\u{feff}{{{keys}\r\n\"name\": \"n\", \"type\": \"t\"}}");
        assert_eq!(NetworkList::parse(text.as_bytes()).unwrap().cni_version, expected, "{keys}");
    }
}

#[test]
fn a_refusal_gives_the_cause() {
    let named = |keys: &str| format!(r#"{{"name": "n", {keys}}}"#);
    for (text, cause) in [
        (String::new(), "it is empty"),
        ("{\"name\": \"n\",\n}".into(), "at line 2"),
        ("[".repeat(100_000), "not valid JSON"),
        ("{\0\"\0".into(), "save it as UTF-8"),
        ("[]".into(), "one JSON object"),
        (r#"{"type": "t"}"#.into(), "no \"name\""),
        (r#"{"name": "../n", "type": "t"}"#.into(), "cannot name a network"),
        (
            named(r#""cniVersion": "1.7.1", "type": "t""#),
            "\"1.7.1\", and this runtime speaks 0.1.0",
        ),
        (named(r#""cniVersion": 1.0, "type": "t""#), "cniVersion 1.0,"),
        (named(r#""plugin": []"#), "neither \"plugins\" nor \"type\""),
        (named(r#""plugins": []"#), "one or more"),
        (named(r#""plugins": [{"type": "t"}, {}]"#), "plugin 2 has no \"type\""),
        (named(r#""type": "t", "ipam": {"type": "../sh"}"#), "\"../sh\""),
        (named(r#""type": "t", "capabilities": {"mac": "true"}"#), "as true or false"),
        (named(r#""type": "t", "disableGC": "yes""#), "write true or false"),
    ] {
        let refusal = NetworkList::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn lists_come_first_and_take_plugins_from_their_own_folder() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("00.conf", r#"{"name": "a", "type": "shadowed"}"#),
        ("10.json", r#"{"name": "b", "type": "single"}"#),
        ("20.conflist", r#"{"name": "a", "plugins": [{"type": "first"}]}"#),
        ("a/2.conf", r#"{"type": "third"}"#),
        ("a/1.conf", r#"{"type": "second"}"#),
        (
            "30.conflist",
            r#"{"name": "c", "loadOnlyInlinedPlugins": true, "plugins": [{"type": "only"}]}"#,
        ),
        ("c/1.conf", r#"{"type": "left-out"}"#),
        ("40.conflist.bak", "not read"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let files = ConfigFile::load_folder(folder.path()).unwrap();
    let summary = |file: &ConfigFile| match &file.list {
        Ok(list) => list.plugin_types().join(" "),
        Err(error) => error.to_string().rsplit('/').next().unwrap().to_owned(),
    };
    let shadowed = "20.conflist has the same name and comes first; rename or remove one of them";
    assert_eq!(
        Vec::from_iter(files.iter().map(summary)),
        ["first second third", "only", shadowed, "single"]
    );
    assert!(ConfigFile::load_folder(&folder.path().join("absent")).unwrap().is_empty());
}
