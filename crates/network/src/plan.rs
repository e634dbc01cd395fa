//! From a request to the CNI list that serves it.

use std::path::{Path, PathBuf};

use cni::{NetworkList, Object};
use serde_json::{Value, json};

use crate::record::{NamespaceOwner, VERSION};
use crate::{Error, Intent, Mode, Network, PortMapping, Request, Settings, survey};

/// With Nomad's network name and lease folder, no address is handed out twice beside it.
pub(crate) const NETWORK: &str = "nomad";
pub(crate) const LEASES: &str = "/run/cni";
pub(crate) const NAMESPACES: &str = "/run/netns";
pub(crate) const INTERFACE: &str = "eth0";
pub(crate) const PORT_MAPPINGS: &str = "portMappings";
const LONGEST_ID: usize = 96;

/// What serves a mode today.
pub(crate) struct Chosen {
    pub(crate) list: NetworkList,
    pub(crate) sources: cni::Sources,
    pub(crate) path: Vec<PathBuf>,
    configured: bool,
}

impl Network {
    /// Decides what to make. It has no effect, and reads only the CNI folders.
    pub fn plan(&self, request: Request) -> Result<Intent, Error> {
        let Request { alloc_id, mode, mut ports, args } = request;
        if !cni::is_identifier(&alloc_id) || alloc_id.len() > LONGEST_ID {
            return Err(Error::BadId(alloc_id));
        }
        ports.retain(|_| mode != Mode::None);
        let lacks_ipv6 = mode == Mode::Bridge && self.settings.subnet_ipv6.is_none();
        if let Some(port) = ports.iter().find(|it| it.host_ip.is_ipv6() && lacks_ipv6) {
            return Err(Error::NeedsIpv6 { address: port.host_ip, port: port.host_port });
        }
        let namespace = Path::new(NAMESPACES).join(&alloc_id);
        let mappings: Vec<_> = ports.iter().flat_map(mappings).collect();
        let arguments = cni::Attachment {
            container_id: alloc_id,
            netns: Some(namespace.clone()),
            ifname: INTERFACE.into(),
            args,
            capability_args: object(json!({PORT_MAPPINGS: mappings})),
        };
        Ok(Intent { ports, ..self.intent(self.choose(&mode)?, namespace, arguments) })
    }

    pub(crate) fn intent(
        &self,
        chosen: Chosen,
        namespace: PathBuf,
        arguments: cni::Attachment,
    ) -> Intent {
        Intent {
            version: VERSION,
            boot_id: self.boot_id.clone(),
            namespace_owner: NamespaceOwner::Agent,
            namespace,
            list: chosen.list,
            arguments,
            implementations: chosen.sources,
            configured: chosen.configured,
            plugin_path: chosen.path,
            ports: Vec::new(),
        }
    }

    pub(crate) fn choose(&self, mode: &Mode) -> Result<Chosen, Error> {
        let (settings, loopback) = (&self.settings, json!({"type": "loopback"}));
        let (name, plugins) = match mode {
            Mode::Cni(name) => return self.choose_configured(name),
            Mode::None => ("none", vec![loopback]),
            Mode::Bridge => {
                let bridge = bridge(settings, &self.ranges()?, &self.overlay_routes()?);
                (NETWORK, vec![loopback, bridge, firewall(), portmap(settings)])
            }
        };
        let list = NetworkList {
            cni_version: cni::Version::V1_1_0,
            name: name.into(),
            plugins: plugins.into_iter().map(object).collect(),
            disable_check: false,
            disable_gc: false,
        };
        Ok(Chosen {
            sources: self.runtime.resolve(&list)?,
            list,
            path: Vec::new(),
            configured: false,
        })
    }

    fn choose_configured(&self, name: &str) -> Result<Chosen, Error> {
        let unusable = |why| Error::Unusable { network: name.to_owned(), why };
        let files = self.config_files()?;
        let Some(file) = files.iter().find(|file| file.name.as_deref() == Some(name)) else {
            let problem =
                |file: &cni::ConfigFile| file.list.as_ref().err().map(ToString::to_string);
            let files = files
                .iter()
                .map(|it| (&*it.path, it.name.as_deref(), problem(it).unwrap_or_default()));
            return Err(unusable(survey::absence(&self.cni_config_dir(), files)));
        };
        let in_file = |why: String| unusable(format!("{}: {why}", file.path.display()));
        let list = file.list.as_ref().map_err(|error| in_file(error.to_string()))?.clone();
        let path = self.cni_path();
        let sources = self.runtime.clone().with_path(&path).resolve(&list);
        let sources = sources.map_err(|error| in_file(survey::explain(&error)))?;
        Ok(Chosen { list, sources, path, configured: true })
    }
}

fn bridge(settings: &Settings, ranges: &[Value], routes: &[Value]) -> Value {
    let mut ipam = json!({"type": "host-local", "ranges": ranges, "dataDir": LEASES});
    if !routes.is_empty() {
        ipam["routes"] = json!(routes);
    }
    json!({
        "type": "bridge",
        "bridge": settings.bridge_name,
        "isDefaultGateway": true,
        "ipMasq": true,
        "hairpinMode": settings.hairpin,
        "ipam": ipam,
        "bowline": {"uplinkMtu": true, "keepAddresses": true},
    })
}

fn firewall() -> Value {
    json!({"type": "firewall", "bowline": {"publishedOnly": true}})
}

fn portmap(settings: &Settings) -> Value {
    json!({
        "type": "portmap",
        "capabilities": {PORT_MAPPINGS: true},
        "snat": true,
        "bowline": {"blockHairpin": !settings.hairpin},
    })
}

/// Makes a list of bridge mode what it would have been with hairpin on.
pub(crate) fn allow_hairpin(list: &mut NetworkList) {
    for plugin in &mut list.plugins {
        plugin.entry("hairpinMode").and_modify(|mode| *mode = json!(true));
        if let Some(Value::Object(extras)) = plugin.get_mut("bowline") {
            extras.remove("blockHairpin");
        }
    }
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
