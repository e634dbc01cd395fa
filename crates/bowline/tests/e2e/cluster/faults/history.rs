//! Every change that etcd made, as etcd's own command line tells it, and what must hold after each.

use std::collections::{BTreeMap, BTreeSet};

use model::{AllocId, Allocation, ClientStatus};
use serde_json::Value;
use testkit::{Etcd, Host, wait_until};

use crate::harness::{Background, peer};

const END: &str = "/bowline/end-of-test";

pub(super) struct History(Background);

#[derive(Default)]
struct Replay {
    /// The keys of the living servers, oldest first.
    servers: Vec<String>,
    writers: BTreeSet<String>,
    commits: u64,
    open: BTreeMap<AllocId, Allocation>,
    placed: BTreeSet<AllocId>,
}

impl History {
    pub(super) fn record(host: &Host, etcd: &Etcd) -> Self {
        let endpoints = etcd.endpoints().join(",");
        // A watch ends when its member loses the quorum. The next starts after the last event.
        let script = format!(
            r#"revision=1
            while :; do
              etcdctl --endpoints {endpoints} watch --prefix /bowline/ --rev $revision -w json | tee part
              last=$(grep -o '"mod_revision":[0-9]*' part | tail -1 | cut -d: -f2)
              revision=$((${{last:-$((revision - 1))}} + 1))
            done"#
        );
        let mut command = peer(host, "/bin/sh".as_ref(), ["-c", &script]);
        let programs = testkit::etcd("etcdctl").with_file_name("");
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        Self(Background::start(host, &mut command))
    }

    /// Gives a line on how much was checked.
    #[track_caller]
    pub(super) fn assert_sound(mut self, etcd: &Etcd) -> String {
        wait_until("etcd", || etcd.ctl(&["put", END, "1"]).status.success());
        self.0.wait_for_line(&encode(END));
        let mut replay = Replay::default();
        for line in self.0.stdout().lines().take_while(|line| !line.contains(&encode(END))) {
            let answer: Value = serde_json::from_str(line).expect("JSON from etcdctl");
            for event in answer["Events"].as_array().into_iter().flatten() {
                replay.apply(decode(&event["kv"]["key"]), decode(&event["kv"]["value"]));
            }
        }
        let Replay { commits, writers, placed, .. } = replay;
        assert!(writers.len() > 3 && placed.len() > 20, "too little happened");
        format!("{commits} commits by {} leaders, {} allocations", writers.len(), placed.len())
    }
}

impl Replay {
    /// A deletion has no value.
    fn apply(&mut self, key: String, value: String) {
        let json = || serde_json::from_str::<Value>(&value).expect("JSON");
        if key.starts_with("/bowline/servers/") {
            self.servers.retain(|known| *known != key);
            self.servers.extend((!value.is_empty()).then_some(key));
        } else if key == "/bowline/head" && json()["index"] != 0 {
            self.commits += 1;
            let writer =
                format!("/bowline/servers/{:016x}", json()["writer"].as_i64().expect("a lease"));
            assert_eq!(Some(&writer), self.servers.first(), "a deposed leader wrote {value}");
            assert_eq!(json()["index"], self.commits, "a commit is missing, or there twice");
            self.writers.insert(writer);
            self.assert_nothing_is_shared();
        } else if let Some((_, id)) = key.split_once("/allocation/") {
            self.open.remove(&id.parse().expect("an id"));
            let record = (!value.is_empty()).then(|| json()["allocation"].clone());
            let found =
                record.map(|it| serde_json::from_value::<Allocation>(it).expect("a record"));
            self.placed.extend(found.iter().map(|it| it.id));
            self.open.extend(found.filter(Allocation::is_live).map(|it| (it.id, it)));
        }
    }

    fn assert_nothing_is_shared(&self) {
        let (mut ports, mut addresses) = (BTreeSet::new(), BTreeSet::new());
        for allocation in self.open.values() {
            for port in allocation.grant.ports.values() {
                let is_new = ports.insert((allocation.node_id, port.host_port));
                assert!(is_new, "a port was given twice: {allocation:?}");
            }
            let status = Some(&allocation.status).filter(|it| it.client == ClientStatus::Running);
            let address = status.and_then(|it| it.address.as_ref()?.main());
            let is_new = address.is_none_or(|address| addresses.insert(address));
            assert!(is_new, "an address was given twice: {allocation:?}");
        }
    }
}

fn encode(text: &str) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text)
}

fn decode(text: &Value) -> String {
    let text = text.as_str().unwrap_or_default();
    let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).expect("base64");
    String::from_utf8(bytes).expect("text")
}
