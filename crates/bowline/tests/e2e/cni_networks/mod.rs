//! `mode = "cni/NAME"`, and `bowline cni`.

mod addresses;
mod by_hand;
mod discovery;
mod jobs;
mod mistakes;
mod teardown;

use std::fs;

use serde_json::{Value, json};
use testkit::Host;

use crate::harness::story::{WAITS, client, network};
use crate::harness::{Agent, NO_RETRY, shell_job};

/// Neither folder exists until something is put there.
pub(crate) const FOLDERS: &str = "cni_path = \"cni/bin:cni/more\"\ncni_config_dir = \"cni/net.d\"";
const LEASES: &str = "/var/lib/cni/networks/lan";

pub(crate) fn agent(host: &Host) -> Agent<'_> {
    Agent::start(host, &format!("log_level = \"debug\"\n{}", client(FOLDERS)))
}

/// Defines the network `lan`.
pub(crate) fn define(host: &Host, version: &str, plugins: Value) {
    let list = json!({"cniVersion": version, "name": "lan", "plugins": plugins});
    host.write("cni/net.d/10-lan.conflist", list.to_string());
}

/// Installs a script. `arms` are those of a `case` on the command; any other command succeeds.
/// It has its input in `$input`, and notes each call on an attachment for [`calls`].
pub(crate) fn install(host: &Host, name: &str, arms: &str) {
    let calls = host.dir().join("calls");
    let script = format!(
        r#"#!/bin/sh
input=$(cat)
case $CNI_COMMAND in ADD | DEL | CHECK) echo "$CNI_COMMAND {name}" >> {calls:?} ;; esac
case $CNI_COMMAND in
{arms}
'') echo "CNI {name} plugin v2.3.4" >&2 ;;
VERSION) echo '{{"supportedVersions": ["0.4.0", "1.0.0", "1.1.0"]}}' ;;
ADD) echo '{{"ips": [{{"address": "10.5.0.7/24"}}]}}' ;;
esac
"#
    );
    let (draft, folder) = (host.write("draft", script), host.dir().join("cni/bin"));
    host.sh(&format!("chmod +x {draft:?}; mkdir -p {folder:?}; mv {draft:?} {folder:?}/{name}"));
}

pub(crate) fn calls(host: &Host) -> Vec<String> {
    let calls = fs::read_to_string(host.dir().join("calls")).unwrap_or_default();
    calls.lines().map(String::from).collect()
}

pub(crate) fn bridge(subnet: &str) -> Value {
    let ipam = json!({"type": "host-local", "subnet": subnet});
    json!({"type": "bridge", "bridge": "lan0", "isDefaultGateway": true, "ipam": ipam})
}

pub(crate) fn portmap() -> Value {
    json!({"type": "portmap", "capabilities": {"portMappings": true}})
}

pub(crate) fn leases(host: &Host) -> String {
    host.sh(&format!("ls {LEASES} | grep '^[0-9f]' | xargs")).trim().to_owned()
}

/// A service on `lan`, whose first failure is final.
pub(crate) fn job(id: &str, network_body: &str) -> String {
    shell_job(id, &format!("{}{NO_RETRY}", network("cni/lan", network_body)), WAITS)
}
