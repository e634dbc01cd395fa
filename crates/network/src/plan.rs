//! From a request to the CNI list that serves it.

use std::path::Path;

use cni::{NetworkList, Object};
use serde_json::{Value, json};

use crate::record::{Implementation, NamespaceOwner, VERSION};
use crate::{Error, Intent, Mode, PortMapping, Request, Settings};

/// With Nomad's network name and lease folder, no address is handed out twice beside it.
pub(crate) const NETWORK: &str = "nomad";
pub(crate) const LEASES: &str = "/run/cni";
const NAMESPACES: &str = "/run/netns";
const INTERFACE: &str = "eth0";
const LONGEST_ID: usize = 96;

pub(crate) fn plan(settings: &Settings, boot_id: &str, request: Request) -> Result<Intent, Error> {
    let Request { alloc_id, mode, mut ports } = request;
    if !cni::is_identifier(&alloc_id) || alloc_id.len() > LONGEST_ID {
        return Err(Error::BadId(alloc_id));
    }
    ports.retain(|_| mode == Mode::Bridge);
    if let Some(port) =
        ports.iter().find(|it| it.host_ip.is_ipv6() && settings.subnet_ipv6.is_none())
    {
        return Err(Error::NeedsIpv6 { address: port.host_ip, port: port.host_port });
    }
    let loopback = json!({"type": "loopback"});
    let (name, plugins) = match mode {
        Mode::None => ("none", vec![loopback]),
        Mode::Bridge => (NETWORK, vec![loopback, bridge(settings), firewall(), portmap(settings)]),
    };
    let list = NetworkList {
        cni_version: cni::VERSION.into(),
        name: name.into(),
        plugins: plugins.into_iter().map(object).collect(),
    };
    let namespace = Path::new(NAMESPACES).join(&alloc_id);
    let mappings: Vec<_> = ports.iter().flat_map(mappings).collect();
    Ok(Intent {
        version: VERSION,
        boot_id: boot_id.to_owned(),
        namespace_owner: NamespaceOwner::Agent,
        arguments: cni::Attachment {
            container_id: alloc_id,
            netns: Some(namespace.clone()),
            ifname: INTERFACE.into(),
            args: Vec::new(),
            capability_args: object(json!({"portMappings": mappings})),
        },
        namespace,
        implementations: list
            .plugin_types()
            .map(|it| (it.into(), Implementation::BuiltIn))
            .collect(),
        list,
        ports,
    })
}

fn bridge(settings: &Settings) -> Value {
    let ranges: Vec<_> = settings.subnets().map(|subnet| json!([{"subnet": subnet}])).collect();
    json!({
        "type": "bridge",
        "bridge": settings.bridge_name,
        "isDefaultGateway": true,
        "ipMasq": true,
        "hairpinMode": settings.hairpin,
        "ipam": {"type": "host-local", "ranges": ranges, "dataDir": LEASES},
        "bowline": {"uplinkMtu": true, "keepAddresses": true},
    })
}

fn firewall() -> Value {
    json!({"type": "firewall", "bowline": {"publishedOnly": true}})
}

fn portmap(settings: &Settings) -> Value {
    json!({
        "type": "portmap",
        "capabilities": {"portMappings": true},
        "snat": true,
        "bowline": {"blockHairpin": !settings.hairpin},
    })
}

fn mappings(port: &PortMapping) -> [Value; 2] {
    let host_ip = if port.everywhere { String::new() } else { port.host_ip.to_string() };
    ["tcp", "udp"].map(|protocol| {
        json!({
            "hostIP": host_ip,
            "hostPort": port.host_port,
            "containerPort": port.container_port,
            "protocol": protocol,
        })
    })
}

fn object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}
