//! The order of calls, and what each plugin is given.

mod cache;
#[path = "../../examples/attach.rs"]
mod example;
mod files;
mod programs;
mod results;

use std::sync::{Arc, Mutex};

use bowline_cni::{
    Added, Attachment, Call, Code, Interface, NetworkList, Plugin, PluginError, Runtime, Success,
};
use serde_json::{Value, json};

type Calls = Arc<Mutex<Vec<(String, Value)>>>;

/// Notes each call, adds an interface named by `id`, and fails the commands in `fails`.
struct Scripted(Calls);

impl Scripted {
    fn note(&self, command: &str, call: &Call) -> Result<String, PluginError> {
        let config: Value = call.parse()?;
        call.args(&["IP"])?;
        let id = config["id"].as_str().unwrap_or_default();
        let entry = (format!("{command} {id}"), json!(call.config));
        self.0.lock().expect("the list of calls").push(entry);
        match config["fails"].as_str() {
            Some(fails) if fails.contains(command) => {
                Err(PluginError::new(Code::OTHER, format!("{id} cannot {command}")))
            }
            _ => Ok(id.to_owned()),
        }
    }
}

impl Plugin for Scripted {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let name = self.note("ADD", call)?;
        let mut result = call.previous()?.unwrap_or_default();
        result.interfaces.push(Interface { name: name.clone(), ..Interface::default() });
        Ok(Added { result, warnings: vec![name] })
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        self.note("DEL", call).map(drop)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        self.note("CHECK", call).map(drop)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        call.valid_attachments()?;
        self.note("GC", call).map(drop)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        self.note("STATUS", call).map(drop)
    }
}

struct Trial {
    runtime: Runtime,
    calls: Calls,
    list: NetworkList,
    attachment: Attachment,
}

impl Trial {
    fn of(plugins: Value) -> Self {
        let calls = Calls::default();
        let list = json!({"cniVersion": "1.0.0", "name": "net", "plugins": plugins});
        let attachment = json!({
            "container_id": "c1", "ifname": "eth0", "args": [],
            "capability_args": {"mac": "02:00:00:00:00:01", "ips": ["10.0.0.2"]},
        });
        Self {
            runtime: Runtime::default().with("test", Scripted(Arc::clone(&calls))),
            calls,
            list: serde_json::from_value(list).expect("a list"),
            attachment: serde_json::from_value(attachment).expect("an attachment"),
        }
    }

    fn refusal(&self) -> String {
        self.runtime.add(&self.list, &self.attachment).expect_err("a refusal").to_string()
    }

    fn calls(&self) -> (Vec<String>, Vec<Value>) {
        self.calls.lock().expect("the list of calls").iter().cloned().unzip()
    }
}

#[test]
fn add_runs_forwards_and_del_backwards_with_the_final_result() {
    let trial = Trial::of(json!([
        {"type": "test", "ID": "a", "name": "ignored", "capabilities": {"mac": true, "ips": false}},
        {"type": "test", "id": "b", "unknown": [1]},
    ]));
    let Added { result, warnings } = trial.runtime.add(&trial.list, &trial.attachment).unwrap();
    trial.runtime.del(&trial.list, &trial.attachment, Some(&result)).unwrap();

    let (order, configs) = trial.calls();
    assert_eq!(order, ["ADD a", "ADD b", "DEL b", "DEL a"]);
    assert_eq!(warnings, ["a", "b"]);
    let first = json!({
        "type": "test", "ID": "a", "name": "net", "cniVersion": "1.0.0",
        "runtimeConfig": {"mac": "02:00:00:00:00:01"},
    });
    let second = json!({
        "type": "test", "id": "b", "unknown": [1], "name": "net", "cniVersion": "1.0.0",
        "prevResult": {"cniVersion": "1.0.0", "interfaces": [{"name": "a"}]},
    });
    assert_eq!(configs[..2], [first, second]);
    assert_eq!(configs[3]["prevResult"], result.to_json(bowline_cni::Version::V1_0_0).unwrap());
}

#[test]
fn a_failed_add_is_undone_through_every_plugin_that_ran() {
    let trial = Trial::of(json!([
        {"type": "test", "id": "a"},
        {"type": "test", "id": "b", "fails": "ADD DEL"},
        {"type": "test", "id": "c"},
    ]));
    let expected = "plugin test: b cannot ADD; undoing it failed too: plugin test: b cannot DEL";
    assert_eq!(trial.refusal(), expected);
    assert_eq!(trial.calls().0, ["ADD a", "ADD b", "DEL b", "DEL a"]);
}

#[test]
fn del_carries_on_and_gives_every_failure() {
    let trial = Trial::of(json!([
        {"type": "test", "id": "a", "fails": "DEL"},
        {"type": "gone"},
    ]));
    let message = trial.runtime.del(&trial.list, &trial.attachment, None).unwrap_err().to_string();
    assert!(message.contains("\"gone\" is not built in") && message.contains("a cannot DEL"));
}

#[test]
fn nothing_runs_when_a_plugin_is_missing_or_a_name_is_bad() {
    let mut trial =
        Trial::of(json!([{"type": "test"}, {"type": "test", "ipam": {"type": "dhcp"}}]));
    trial.runtime = trial.runtime.with_path(["/a", "/b"]);
    assert_eq!(trial.refusal(), "plugin \"dhcp\" is not in /a or /b; install it as /a/dhcp");
    trial.attachment.args = vec![("A".into(), "b;C=d".into())];
    assert!(trial.refusal().contains("not a valid pair of CNI_ARGS"));
    trial.list.name = "../etc".into();
    assert!(trial.refusal().contains("not a valid network name"));
    assert!(trial.calls().0.is_empty());
}

#[test]
fn later_commands_are_sent_only_in_versions_that_have_them() {
    use bowline_cni::Version::*;
    for (version, expected) in
        [(V0_3_1, &[][..]), (V0_4_0, &["CHECK a"]), (V1_1_0, &["CHECK a", "GC a", "STATUS a"])]
    {
        let mut trial = Trial::of(json!([{"type": "test", "id": "a"}]));
        trial.list.cni_version = version;
        let Trial { runtime, list, attachment, .. } = &trial;
        let check = runtime.check(list, attachment, &Success::default()).unwrap();
        let gc = runtime.gc(list, |_| Vec::new()).unwrap();
        let skipped = [check, gc, runtime.status(list).unwrap()].concat();
        assert_eq!(trial.calls().0, expected);
        assert_eq!(skipped.len(), 3 - expected.len());
    }
}

#[test]
fn a_network_can_turn_check_and_gc_off() {
    let mut trial = Trial::of(json!([{"type": "test", "id": "a", "fails": "CHECK GC"}]));
    trial.list.cni_version = bowline_cni::Version::V1_1_0;
    let check = |it: &Trial| it.runtime.check(&it.list, &it.attachment, &Success::default());
    let gc = |it: &Trial| it.runtime.gc(&it.list, |_| Vec::new());
    assert_eq!(check(&trial).unwrap_err().to_string(), "plugin test: a cannot CHECK");
    assert!(gc(&trial).is_err());
    (trial.list.disable_check, trial.list.disable_gc) = (true, true);
    assert!(check(&trial).is_ok() && gc(&trial).is_ok());
}

#[test]
fn a_plugin_that_reads_arguments_refuses_unknown_ones_unless_told_not_to() {
    for (args, complaint) in [
        (&[("IP", "10.0.0.2")][..], None),
        (&[("ip", "10.0.0.2")], Some("unknown key \"ip\"")),
        (&[("POD", "a"), ("IgnoreUnknown", "True")], None),
        (&[("IgnoreUnknown", "1"), ("A", "b=c")], Some("invalid pair \"A=b=c\"")),
    ] {
        let mut trial = Trial::of(json!([{"type": "test"}]));
        trial.attachment.args =
            args.iter().map(|(key, it)| ((*key).into(), (*it).into())).collect();
        match complaint {
            Some(complaint) => assert!(trial.refusal().contains(complaint)),
            None => assert!(trial.runtime.add(&trial.list, &trial.attachment).is_ok()),
        }
    }
}

#[test]
fn a_containers_addresses_are_those_on_its_interface_or_on_none() {
    let result: Success = serde_json::from_value(json!({
        "interfaces": [{"name": "eth0"}, {"name": "eth0", "sandbox": "/run/netns/c1"}],
        "ips": [
            {"address": "10.0.0.1/24", "interface": 0},
            {"address": "10.0.0.2/24", "interface": 1},
            {"address": "10.0.0.3/24", "interface": -1},
            {"address": "10.0.0.4/24", "interface": 7},
        ],
    }))
    .unwrap();
    let found: Vec<_> = result.addresses("eth0").map(|address| address.to_string()).collect();
    assert_eq!(found, ["10.0.0.2", "10.0.0.3", "10.0.0.4"]);
}

#[test]
fn the_example_runs() {
    example::main().unwrap();
}
