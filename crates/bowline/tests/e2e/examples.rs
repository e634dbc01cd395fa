//! Every file in `examples/`, under `bowline up`.

use std::fs;

use rustix::process::Signal;
use testkit::{Host, isolated, require, wait_until};

use crate::harness::{Background, Snapshot, bowline, command};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

#[test]
fn each_example_runs_answers_and_leaves_nothing() {
    isolated(|host| {
        require("curl", "curl");
        let files: Vec<_> = fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path()).collect();
        assert!(!files.is_empty());
        for file in files {
            let before = Snapshot::take(host);
            run(host, file.to_str().unwrap());
            before.assert_restored(host);
        }
    });
}

fn run(host: &Host, file: &str) {
    let job = &bowline(host, &["job", "run", "-output", file]).succeeds().json()["Job"];
    let mut up = Background::start(host, &mut command(host, &["up", file]));
    let id = job["ID"].as_str().expect("an id");
    let ending = if job["Type"] == "batch" {
        "is complete"
    } else {
        for group in job["TaskGroups"].as_array().expect("groups") {
            let name = group["Name"].as_str().expect("a name");
            let line = up.wait_for_line(&format!("{id}.{name}[0] is running"));
            if let Some((_, url)) = line.split_once("\"http\" at ") {
                let ask = format!("curl --silent --fail --noproxy '*' --max-time 5 {url} || true");
                wait_until(url, || !host.sh(&ask).is_empty());
            }
        }
        up.signal(Signal::INT);
        "has stopped"
    };
    assert_eq!(up.wait().succeeds().prints(&format!("{id} {ending}")).stderr, "", "{file}");
}
