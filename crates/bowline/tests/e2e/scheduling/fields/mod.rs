//! Each leaf of a job that uses every field is edited alone, and held to `table.txt`.

mod leaves;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use api::convert::{Accepted, Problem, to_model};
use model::{AllocSpec, classify};
use serde_json::{Value, json};
use testkit::isolated;

use crate::harness::{Agent, call};
use table::{FOLDER, Row, place, rest, rows};

fn read(job: &Value) -> Result<Accepted, Vec<Problem>> {
    to_model(&api::job::from_json(job.clone()).expect("a job"))
}

/// The agent says whether it takes the edit, and the scheduler's own comparison what it then does.
fn effect(old: &Accepted, after: &Value) -> Result<&'static str, String> {
    let route = format!("/v1/job/{}/plan", after["ID"].as_str().expect("an id"));
    let answer = call("PUT", &route, &json!({"Job": after, "Diff": true}));
    if answer.status != 200 {
        return Err(answer.body);
    }
    let new = read(after).expect("the agent took it");
    let groups = old.job.groups.iter().zip(&new.job.groups);
    let pairs: Vec<_> =
        groups.map(|(was, is)| (classify(&old.job, was), classify(&new.job, is))).collect();
    let differs = |how: fn(&AllocSpec, &AllocSpec) -> bool| {
        pairs.iter().any(|((was, _), (is, _))| how(was, is))
    };
    Ok(match answer.json()["Diff"]["Type"].as_str().expect("a diff") {
        "Added" => "another job",
        "None" if old.job != new.job => "missing from the diff",
        "None" if new.warnings.len() > old.warnings.len() => "warns",
        "None" => "nothing",
        _ if differs(|was, is| was.replace != is.replace) => "replaces",
        _ if differs(|was, is| was != is) => "in place",
        _ if pairs.iter().any(|((_, was), (_, is))| was != is) => "server only",
        _ => "stored to no effect",
    })
}

fn fault(row: &Row, found: Result<&str, String>) -> Option<String> {
    let refusal = if row.note.is_empty() { "is not supported" } else { &row.note };
    let is_right = match &found {
        Ok(effect) => *effect == row.effect,
        Err(why) => row.effect == "refused" && why.contains(refusal),
    };
    (!is_right).then(|| format!("{}: {found:?}, not {:?}", row.pointer, row.effect))
}

/// A driver's keys are in no type, but it lists them when it meets one that is like none.
fn config_keys(job: &Value, block: &str) -> Vec<String> {
    let mut job = job.clone();
    *place(&mut job, &format!("{block}/zzzzzzzzzzzzzzzz")) = json!(1);
    let help = read(&job).expect_err("an unknown key").remove(0).help.expect("advice");
    let listed = help.strip_prefix("Use one of: ").expect("a list of keys").trim_end_matches('.');
    listed.split(", ").map(|key| format!("{block}/{key}")).collect()
}

#[test]
fn each_edit_does_what_the_table_says() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["namespace", "apply", "other"]).succeeds();
        agent.cli(&["node", "pool", "apply", "other"]).succeeds();
        let (rows, leaves) = (rows(), leaves::leaves());
        let register = |name: &str| {
            let file = format!("{FOLDER}/{name}.nomad.hcl");
            let request = agent.cli(&["job", "run", "-output", &file]).succeeds().json();
            call("PUT", "/v1/jobs", &request).json();
            (request["Job"].clone(), read(&request["Job"]).unwrap())
        };
        let names = BTreeSet::from_iter(rows.iter().map(|row| &row.job));
        let jobs = BTreeMap::from_iter(names.into_iter().map(|name| (name, register(name))));
        let judge = |row: &Row| {
            let (job, accepted) = &jobs[&row.job];
            fault(row, effect(accepted, &row.edit(job, &leaves)))
        };
        let mut faults: Vec<_> = rows.iter().filter_map(judge).collect();

        let configs = rows.iter().filter(|row| row.block.contains("/Config"));
        for (job, block) in BTreeSet::from_iter(configs.map(|row| (&row.job, &row.block))) {
            let mut keys = config_keys(&jobs[job].0, block);
            keys.retain(|key| rows.iter().all(|row| rest(&row.pointer, key).is_none()));
            faults.extend(keys.iter().map(|key| format!("{key} has no row")));
        }
        drop(agent);
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}

#[test]
fn every_leaf_of_the_specification_has_a_row() {
    let rows = rows();
    let has_row = |leaf: &str| {
        rows.iter().any(|row| rest(leaf, &row.pointer).is_some_and(|rest| rest.is_empty()))
    };
    let leaves = leaves::leaves().into_iter().map(|(leaf, _)| leaf);
    let missing: Vec<_> = leaves.filter(|leaf| !has_row(leaf)).collect();
    assert!(missing.is_empty(), "add these to table.txt: {missing:#?}");
}

#[test]
fn every_edit_in_place_names_the_story_that_shows_it_at_work() {
    let tests = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let tests = String::from_utf8(tests.stdout).unwrap();
    for row in rows().iter().filter(|row| row.effect == "in place") {
        let is_told = tests.contains(&format!("::{}: test", row.note));
        assert!(is_told, "{} names no story: {:?}", row.pointer, row.note);
    }
}
