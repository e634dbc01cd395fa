use serde_json::{Value, json};

use super::*;
use crate::view::FieldDiff;

const TASK: &str = "/TaskGroups/0/Tasks/0";

fn job(edits: &[(&str, Value)]) -> Job {
    let task = json!({
        "Name": "t", "Driver": "exec", "Config": {"command": "x", "args": ["a"]},
        "Env": {"V": "1"}, "KillTimeout": 1, "Services": [],
    });
    let network = json!({"Mode": "bridge", "DynamicPorts": [{"Label": "http", "HostNetwork": ""}]});
    let group = json!({"Name": "g", "Count": 2, "Networks": [network], "Tasks": [task]});
    let mut job = json!({"ID": "web", "Datacenters": ["a", "b"], "TaskGroups": [group]});
    for (pointer, value) in edits {
        *job.pointer_mut(pointer).unwrap() = value.clone();
    }
    crate::convert::to_model(&crate::job::from_json(job).unwrap()).unwrap().job
}

fn edited(pointer: &str, value: Value) -> (GroupDiff, Vec<String>) {
    let (old, new) = (job(&[]), job(&[(pointer, value)]));
    let fields = replacing_fields((&old, &old.groups[0]), (&new, &new.groups[0]));
    (diff(Some(&old), &new).task_groups.remove(0), fields)
}

fn changes(fields: &[FieldDiff]) -> Vec<String> {
    let changed = fields.iter().filter(|field| field.r#type != DiffType::None);
    changed.map(|field| format!("{}: {} => {}", field.name, field.old, field.new)).collect()
}

#[test]
fn the_same_job_in_another_order_has_no_difference() {
    let reordered = job(&[("/Datacenters", json!(["b", "a"]))]);
    let diff = diff(Some(&job(&[])), &reordered);
    assert_eq!(
        (diff.r#type, diff.task_groups[0].tasks[0].r#type),
        (DiffType::None, DiffType::None)
    );
}

#[test]
fn all_of_a_new_job_is_added() {
    let diff = diff(None, &job(&[]));
    let group = &diff.task_groups[0];
    assert_eq!((diff.r#type, group.r#type), (DiffType::Added, DiffType::Added));
    assert_eq!(group.tasks[0].annotations, ["forces create"]);
}

#[test]
fn a_moved_port_is_named() {
    let (group, fields) =
        edited("/TaskGroups/0/Networks/0/DynamicPorts/0/HostNetwork", json!("public"));
    let port = &group.objects[0].objects[0];
    assert_eq!((port.name.as_str(), port.r#type), ("Dynamic Port", DiffType::Edited));
    assert_eq!(changes(&port.fields), ["HostNetwork: default => public"]);
    assert_eq!(fields, [r#"network.port["http"].host_network"#]);
}

#[test]
fn a_task_says_what_its_edit_forces() {
    let (group, fields) = edited(&format!("{TASK}/Env/V"), json!("2"));
    assert_eq!(changes(&group.tasks[0].fields), ["Env[V]: 1 => 2"]);
    assert_eq!(group.tasks[0].annotations, ["forces create/destroy update"]);
    assert_eq!(fields, [r#"task["t"].env["V"]"#]);

    let (group, fields) = edited(&format!("{TASK}/KillTimeout"), json!(2));
    assert_eq!(group.tasks[0].annotations, ["forces in-place update"]);
    assert_eq!(fields, [""; 0]);
}

#[test]
fn config_is_compared_item_by_item() {
    let (group, fields) = edited(&format!("{TASK}/Config/args"), json!(["a", "b"]));
    assert_eq!(changes(&group.tasks[0].objects[0].fields), ["args[1]:  => b"]);
    assert_eq!(fields, [r#"task["t"].config.args"#]);
    assert_eq!(edited(&format!("{TASK}/Driver"), json!("raw_exec")).1, [r#"task["t"].driver"#]);
}

#[test]
fn a_count_says_which_way_it_goes() {
    let annotation =
        |count: u32| edited("/TaskGroups/0/Count", json!(count)).0.fields[0].annotations.clone();
    assert_eq!([annotation(10), annotation(1)], [["forces create"], ["forces destroy"]]);
}

#[test]
fn an_edit_shows_in_the_first_of_two_namesakes_and_in_the_order_of_arguments() {
    let with = |args: [&str; 2]| {
        let second = 1_000_000_000;
        let check = |args: &[&str]| json!({"Type": "script", "Command": "x", "Args": args, "Interval": second, "Timeout": second});
        let services = json!([{"Name": "s", "Checks": [check(&args), check(&[])]}]);
        job(&[(&format!("{TASK}/Services"), services)])
    };
    let diff = diff(Some(&with(["a", "b"])), &with(["b", "a"]));
    let checks = &diff.task_groups[0].tasks[0].objects[0].objects;
    assert_eq!(checks.len(), 1);
    assert_eq!(changes(&checks[0].fields), ["Args[0]: a => b", "Args[1]: b => a"]);
}
