//! A minimal runtime, which neither keeps results nor rolls back.

use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use testkit::{Echo, HOST_IP, Host, ask, endpoint, in_namespace, is_silent, require};

use crate::harness::Outcome;

pub(super) const LEASES: &str = "/var/lib/cni/networks/net";
/// Where each container listens.
pub(super) const PORT: u16 = 80;

/// A network, and the folder of plugins that serves it.
#[derive(Clone)]
pub(super) struct Chain<'a> {
    host: &'a Host,
    pub(super) folder: PathBuf,
    pub(super) name: &'static str,
    pub(super) version: &'static str,
    pub(super) plugins: Vec<Value>,
}

pub(super) struct Container {
    pub(super) id: String,
    pub(super) netns: String,
    pub(super) args: &'static str,
    pub(super) runtime_config: Value,
    pub(super) result: Value,
    _server: Echo,
}

impl<'a> Chain<'a> {
    /// A list like that of Nomad's bridge mode, served by links to the binary.
    pub(super) fn new(host: &'a Host) -> Self {
        let folder = host.dir().join("plugins");
        if fs::create_dir(&folder).is_ok() {
            for kind in plugins::kinds() {
                symlink(env!("CARGO_BIN_EXE_bowline"), folder.join(kind)).expect("make a link");
            }
        }
        let ipam = json!({"type": "host-local", "subnet": "10.88.0.0/24"});
        let plugins = vec![
            json!({"type": "loopback"}),
            json!({
                "type": "bridge", "bridge": "br0", "isDefaultGateway": true, "ipMasq": true,
                "hairpinMode": true, "ipam": ipam,
            }),
            json!({"type": "firewall", "backend": "iptables"}),
            json!({"type": "portmap"}),
        ];
        Self { host, folder, name: "net", version: "1.0.0", plugins }
    }

    /// The same network, served by the reference plugins.
    pub(super) fn by_reference(&self) -> Self {
        require("iptables", "iptables");
        Self { folder: testkit::reference_plugins(), ..self.clone() }
    }

    /// A second network, on a bridge of its own.
    pub(super) fn sibling(&self) -> Self {
        let sibling = Self { name: "other", ..self.clone() };
        sibling
            .with("bridge", json!({"bridge": "br1"}))
            .with_ipam(json!({"subnet": "10.99.0.0/24"}))
    }

    pub(super) fn with(mut self, kind: &str, keys: Value) -> Self {
        let at = self.position(kind);
        merge(&mut self.plugins[at], keys);
        self
    }

    pub(super) fn with_ipam(mut self, keys: Value) -> Self {
        let at = self.position("bridge");
        merge(&mut self.plugins[at]["ipam"], keys);
        self
    }

    pub(super) fn dual_stack(self) -> Self {
        self.with_ipam(json!({"ranges": [[{"subnet": "fd00:88::/64"}]]}))
    }

    pub(super) fn position(&self, kind: &str) -> usize {
        self.plugins.iter().position(|it| it["type"] == kind).expect("a plugin of the list")
    }

    /// A container that is attached, and publishes these ports of the host.
    #[track_caller]
    pub(super) fn start(&self, id: &str, ports: &[u16]) -> Container {
        let mut container = Container::new(self.host, id, ports);
        self.add(&mut container, self.plugins.len());
        container
    }

    /// Runs ADD through the first `count` plugins.
    #[track_caller]
    pub(super) fn add(&self, container: &mut Container, count: usize) {
        for plugin in &self.plugins[..count] {
            container.result = self.call("ADD", kind(plugin), container).succeeds().json();
        }
    }

    #[track_caller]
    pub(super) fn del(&self, container: &Container) {
        for plugin in self.plugins.iter().rev() {
            self.call("DEL", kind(plugin), container).succeeds();
        }
    }

    #[track_caller]
    pub(super) fn check(&self, container: &Container) {
        for plugin in &self.plugins {
            self.call("CHECK", kind(plugin), container).succeeds();
        }
    }

    #[track_caller]
    pub(super) fn gc(&self, valid: &[&Container]) {
        let valid = valid.iter().map(|it| json!({"containerID": it.id, "ifname": "eth0"}));
        let keys = json!({"cni.dev/valid-attachments": valid.collect::<Vec<_>>()});
        for plugin in &self.plugins {
            self.network_call("GC", kind(plugin), keys.clone()).succeeds();
        }
    }

    /// For the commands that concern no container.
    pub(super) fn network_call(&self, command: &str, kind: &str, mut keys: Value) -> Outcome {
        keys["cniVersion"] = json!("1.1.0");
        self.run(&mut Command::new(self.folder.join(kind)), command, kind, keys)
    }

    pub(super) fn call(&self, command: &str, kind: &str, container: &Container) -> Outcome {
        self.call_as(Command::new(self.folder.join(kind)), command, kind, container)
    }

    /// The same under `strace`, which writes to the file `trace`.
    pub(super) fn traced(
        &self,
        options: &[&str],
        command: &str,
        kind: &str,
        of: &Container,
    ) -> Outcome {
        let mut strace = Command::new(require("strace", "strace"));
        strace.args(["-f", "-qq", "-o", "trace"]).args(options).arg(self.folder.join(kind));
        self.call_as(strace, command, kind, of)
    }

    fn call_as(&self, mut program: Command, command: &str, kind: &str, of: &Container) -> Outcome {
        program.env("CNI_CONTAINERID", &of.id).env("CNI_NETNS", &of.netns);
        program.env("CNI_IFNAME", "eth0").env("CNI_ARGS", of.args);
        let keys = json!({"prevResult": of.result, "runtimeConfig": of.runtime_config});
        self.run(&mut program, command, kind, keys)
    }

    fn run(&self, program: &mut Command, command: &str, kind: &str, keys: Value) -> Outcome {
        let mut config = self.plugins[self.position(kind)].clone();
        merge(&mut config, json!({"cniVersion": self.version, "name": self.name}));
        merge(&mut config, keys);
        // A test puts its own choice of programs in `bin`.
        let path = format!("{}/bin:{}", self.host.dir().display(), env::var("PATH").expect("PATH"));
        program.env("CNI_COMMAND", command).env("CNI_PATH", &self.folder).env("PATH", path);
        Outcome::of(self.host, program.current_dir(self.host.dir()), &config.to_string())
    }
}

impl Container {
    /// A namespace with a server that answers with the id. It is not yet attached.
    pub(super) fn new(host: &Host, id: &str, ports: &[u16]) -> Self {
        host.sh(&format!("ip netns add {id}"));
        // In go-cni's spelling.
        let mapping = |port, protocol| json!({"HostPort": port, "ContainerPort": PORT, "Protocol": protocol, "HostIP": ""});
        let mappings = ports.iter().flat_map(|port| ["tcp", "udp"].map(|it| mapping(port, it)));
        Self {
            id: id.to_owned(),
            netns: format!("/run/netns/{id}"),
            args: "",
            runtime_config: json!({"portMappings": mappings.collect::<Vec<_>>()}),
            result: Value::Null,
            _server: in_namespace(id, || Echo::start(id, PORT)),
        }
    }

    pub(super) fn addresses(&self) -> Vec<IpAddr> {
        let address = |ip: &Value| ip["address"].as_str()?.split('/').next()?.parse().ok();
        self.result["ips"].as_array().into_iter().flatten().filter_map(address).collect()
    }

    pub(super) fn endpoint(&self) -> SocketAddr {
        endpoint(self.addresses()[0], PORT)
    }

    pub(super) fn veth(&self) -> &str {
        self.result["interfaces"][1]["name"].as_str().expect("the host's end")
    }

    /// Who answers it there.
    #[track_caller]
    pub(super) fn asks(&self, server: SocketAddr) -> testkit::Answer {
        in_namespace(&self.id, || ask(server))
    }

    pub(super) fn cannot_reach(&self, server: SocketAddr) -> bool {
        in_namespace(&self.id, || is_silent(server))
    }
}

/// Who answers the peer on a port of the host.
#[track_caller]
pub(super) fn published(port: u16) -> String {
    in_namespace("peer", || ask(endpoint(HOST_IP, port))).label
}

/// Links, leases, and the rules of nftables and of legacy iptables.
pub(super) fn traces(host: &Host) -> String {
    require("nft", "nftables");
    host.sh(r"ip -brief link | awk '{ print $1 }'
        find /var/lib -type f ! -name lock ! -name 'last_reserved_ip.*' | sort
        nft --stateless list ruleset 2> /dev/null
        { iptables-legacy-save; ip6tables-legacy-save; } | sed '/^#/d; s/\[.*//'")
}

fn kind(plugin: &Value) -> &str {
    plugin["type"].as_str().expect("a type")
}

/// A null removes its key.
fn merge(object: &mut Value, keys: Value) {
    let object = object.as_object_mut().expect("an object");
    object.extend(keys.as_object().expect("an object").clone());
    object.retain(|_, value| !value.is_null());
}
