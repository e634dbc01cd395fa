//! The catalog, its checks, and what reads it.

mod addresses;
mod catalog;
mod checks;
mod consul;
mod in_place;
mod rollouts;
mod templates;
mod traefik;

use serde_json::Value;
use testkit::eventually;

use crate::harness::story::network;
use crate::harness::{Agent, Alloc, shell_job};

/// Serves the host's folder `www` on the port `http`.
const SERVES: &str = "exec busybox httpd -f -p $NOMAD_PORT_http -h $WWW";

/// A `service` block for the port `http`.
fn service(name: &str, body: &str) -> String {
    format!("service {{\n name = {name:?}\n port = \"http\"\n {body}\n}}\n")
}

/// A `check` block that runs every second.
fn check(name: &str, kind: &str, body: &str) -> String {
    let times = "interval = \"1s\"\n timeout = \"20s\"";
    format!("check {{\n name = {name:?}\n type = {kind:?}\n {times}\n {body}\n}}\n")
}

impl Agent<'_> {
    /// The job `web`, with the port `http` on the host. Its script finds a folder in `$WWW`.
    fn web(&self, group: &str, script: &str) -> String {
        let group = format!("{}{group}", network("host", "port \"http\" {}"));
        let www = self.host.write("www/index.html", "hello").with_file_name("");
        shell_job("web", &group, &format!("WWW={}; {script}", www.display()))
    }

    /// Waits until the service has exactly `N` instances.
    #[track_caller]
    fn instances<const N: usize>(&self, name: &str) -> [Value; N] {
        eventually(&format!("{N} instances of {name}"), || {
            self.get(&format!("/v1/service/{name}")).as_array()?.clone().try_into().ok()
        })
    }

    /// Waits until a service's only instance has this health.
    #[track_caller]
    fn await_health(&self, name: &str, health: &str) -> Value {
        eventually(&format!("{name} to be {health}"), || {
            let [instance] = self.instances(name);
            (instance["Health"] == health).then_some(instance)
        })
    }

    /// Waits for a check to have this status, and this text in its output.
    #[track_caller]
    fn await_check(&self, alloc: &Alloc, name: &str, status: &str, text: &str) -> Value {
        let route = format!("/v1/client/allocation/{}/checks", alloc.id);
        eventually(&format!("check {name} to be {status}, with {text:?}"), || {
            let results = self.get(&route);
            let result = results.as_object()?.values().find(|it| it["Check"] == name)?;
            let is_so = result["Status"] == status && result["Output"].as_str()?.contains(text);
            is_so.then(|| result.clone())
        })
    }
}
