//! `var`, and where its secrets end up.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use testkit::isolated;

use crate::harness::{Agent, Outcome, command};

#[test]
fn a_variable_is_replaced_only_on_purpose() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let put = |more: &[&str]| agent.cli(&[&["var", "put"], more].concat());
        host.write("cert.pem", "two\nlines\n");
        let first = put(&["app/db", "pass=hunter2", "cert=@cert.pem"]).succeeds().json();
        assert_eq!(first["Items"], json!({"pass": "hunter2", "cert": "two\nlines\n"}));
        let index = format!("-check-index={}", first["ModifyIndex"]);

        put(&["app/db", "pass=new"]).exits(1).complains(&index).never_says("hunter2");
        let second = put(&[&index, "app/db", "pass=a=b"]).succeeds().json();
        assert_eq!(second["CreateIndex"], first["CreateIndex"]);
        assert_eq!(agent.cli(&["var", "get", "-item=pass", "app/db"]).stdout, "a=b");
        agent.cli(&["var", "purge", &index, "app/db"]).exits(1).complains("conflict");

        // What `get` prints, `put` reads.
        for format in ["-out=hcl", "-out=json"] {
            let printed = agent.cli(&["var", "get", format, "app/db"]).succeeds().stdout;
            let put = &mut command(host, &["var", "put", "-", "more=\"${x}\n"]);
            let items = Outcome::of(host, put, &printed).succeeds().json()["Items"].take();
            assert_eq!(items, json!({"pass": "a=b", "more": "\"${x}\n"}));
        }
        put(&["-force", "other", "k=v"]).succeeds();
        assert_eq!(agent.cli(&["var", "list", "-out=terse", "ap"]).stdout, "app/db\n");
        agent.cli(&["var", "purge", "app/db"]).succeeds();
        agent.cli(&["var", "get", "app/db"]).exits(1).complains("not found");
    });
}

#[test]
fn bad_variables_are_refused_and_namespaces_keep_theirs_apart() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let large = format!("k={}", "x".repeat(64 << 10));
        for (arguments, complaint) in [
            (["a.b", "k=v"], "invalid path"),
            (["nomad/other", "k=v"], "below \"nomad\""),
            (["a", &large], "the limit is 65536"),
            (["a", "hunter2"], "argument 2"),
        ] {
            let refused = agent.cli(&[&["var", "put"], &arguments[..]].concat());
            refused.exits(1).complains(complaint).never_says("hunter2");
        }
        let lock = agent.request("PUT", "/v1/var/a?lock-acquire", &[], r#"{"Items":{"k":"v"}}"#);
        assert!(lock.status == 400 && lock.body.contains("locks"), "{lock:?}");

        let put = ["var", "put", "-namespace=team", "a", "k=v"];
        agent.cli(&put).exits(1).complains("namespace \"team\" not found");
        agent.cli(&["namespace", "apply", "team"]).succeeds();
        agent.cli(&put).succeeds();
        assert_eq!(agent.get("/v1/vars"), json!([]));
        assert_eq!(agent.get("/v1/vars?namespace=*")[0]["Namespace"], "team");
        agent.cli(&["namespace", "delete", "team"]).exits(1).complains("variable \"a\"");
    });
}

#[test]
fn the_store_is_useless_without_its_key() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.cli(&["var", "put", "app/db", "pass=hunter2"]).succeeds();
        agent.end(Signal::KILL).never_says("hunter2");
        assert_eq!(host.sh("grep -rq app/db data; grep -rl hunter2 data || true"), "");
        assert_eq!(host.sh("stat -c %a data/server/bowline.key").trim(), "600");

        let path = host.dir().join("data/server/bowline.key");
        let key = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        agent.launch();
        agent.process().wait().exits(1).complains("bowline.key");
        fs::write(&path, json!({"version": 1, "key": "A".repeat(43) + "="}).to_string()).unwrap();
        agent.launch();
        agent.process().wait().exits(1).complains("does not open the variable app/db");

        fs::write(&path, key).unwrap();
        agent.start_again();
        assert_eq!(agent.get("/v1/var/app/db")["Items"]["pass"], "hunter2");
    });
}

#[test]
fn nomads_own_command_works() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let var = |args: &[&str]| agent.nomad(&[&["var"], args].concat());
        var(&["put", "app/db", "user=ann"]).succeeds();
        var(&["put", "app/db", "user=bob"]).exits(1).complains("Check-and-Set conflict");
        var(&["put", "-force", "app/db", "user=bob"]).succeeds();
        var(&["get", "-item=user", "app/db"]).succeeds().prints("bob");
        var(&["list", "-out=terse"]).succeeds().prints("app/db");
        var(&["purge", "app/db"]).succeeds();
        var(&["get", "app/db"]).exits(1).complains("not found");
    });
}
