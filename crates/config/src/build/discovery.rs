//! The two ports on which the agent stands in for Consul.

use super::Reader;
use crate::consul::ConsulApi;
use crate::http;

const API: (&str, u16) = ("ports.consul", 8500);
const DNS: (&str, u16) = ("ports.dns", 8600);

pub(super) fn consul_api(reader: &mut Reader) -> ConsulApi {
    warn_of_external_consul(reader);
    let listen = reader.template("addresses.consul", http::parse_listen);
    let port = port(reader, API);
    if let Some(origin) = reader.merged.origin("addresses.consul").filter(|_| port.is_none()) {
        let cure = Some("Set ports { consul = ... }.".to_owned());
        reader.report.unused("addresses.consul", "Consul's API has no port", origin, cure);
    }
    ConsulApi { port, listen }
}

pub(super) fn dns_port(reader: &mut Reader) -> Option<u16> {
    port(reader, DNS)
}

/// An external Consul may start after the agent, so finding its port free proves nothing.
fn port(reader: &mut Reader, (key, usual): (&str, u16)) -> Option<u16> {
    match reader.merged.limit(key) {
        Some(_) => reader.port(key),
        None => (!reader.merged.is_on("consul")).then_some(usual),
    }
}

fn warn_of_external_consul(reader: &mut Reader) {
    let Some(origin) = reader.merged.origin("consul") else { return };
    let mut message = "Bowline registers nothing in an external Consul, and reads nothing from \
                       one: templates, the mesh and names under .consul on the bridge use its own \
                       catalog and keys"
        .to_owned();
    let left = [API, DNS].into_iter().filter(|(key, _)| reader.merged.limit(key).is_none());
    let left: Vec<_> = left.map(|(_, port)| format!("port {port}")).collect();
    let mut cure = None;
    if !left.is_empty() {
        message += &format!(
            ". It leaves {} to that Consul, so a program that asks there does not see Bowline's \
             services",
            left.join(" and ")
        );
        cure = Some(
            "Remove the `consul` block to have Bowline answer there, or give it other ports with \
             ports { consul = 18500, dns = 18600 }."
                .to_owned(),
        );
    }
    reader.report.warn(|| origin.discreet_warning(message).help(cure));
}
