//! The `sidecar_service` block, with its upstreams.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use model::{DEFAULT, Port, Proxy, Text, Upstream};

use super::{Site, warn_of_envoys};
use crate::convert::field::{Field, given};
use crate::job as wire;

const MAX_UPSTREAMS: usize = 200;

impl Site<'_> {
    pub(super) fn read_proxy(
        &mut self,
        service: String,
        sidecar: &wire::SidecarService,
        checks: &[wire::Check],
        at_service: &Field,
    ) -> Proxy {
        let at = at_service.key("Connect").key("SidecarService");
        let wire::SidecarService {
            tags,
            port,
            proxy,
            disable_default_tcp_check: _it_has_none,
            meta,
        } = sidecar;
        for (is_set, key, what) in
            [(!tags.is_empty(), "Tags", "tags"), (!meta.is_empty(), "Meta", "meta")]
        {
            if is_set {
                let message =
                    format!("a sidecar's `{what}` have no effect: it is not listed in the catalog");
                at.key(key).warn(message, "Remove them.".to_owned());
            }
        }
        let port = match port.as_str() {
            "" => self.add_port(format!("{}{service}", model::PROXY_PREFIX)),
            label => self.port(label, &at.key("Port")),
        };
        let at = at.key("Proxy");
        let wire::Proxy {
            local_service_address,
            local_service_port,
            expose,
            expose_config,
            upstreams,
            transparent_proxy,
            config,
        } = &proxy.clone().unwrap_or_default();
        if transparent_proxy.is_some() {
            at.key("TransparentProxy").refuse("`transparent_proxy`", "Use `upstreams`.");
        }
        if !config.is_empty() {
            warn_of_envoys("proxy.config", &at.key("Config"));
        }
        let upstreams = at.key("Upstreams").items("upstreams", upstreams, MAX_UPSTREAMS);
        let mut proxy = Proxy {
            service,
            service_port: self.group.services[self.position].port.clone(),
            port,
            local_address: address(local_service_address, &at.key("LocalServiceAddress")),
            local_port: number(
                "local_service_port",
                *local_service_port,
                &at.key("LocalServicePort"),
            ),
            upstreams: upstreams.iter().filter_map(|(it, at)| self.read_upstream(it, at)).collect(),
            exposed: Vec::new(),
        };
        self.warn_of_shared_port(&proxy, &at.key("Upstreams"));
        proxy.exposed = self.read_exposed([expose, expose_config], &at);
        self.expose_checks(&mut proxy, checks, at_service);
        if !proxy.takes_calls() && proxy.exposed.iter().any(|path| path.local_port.is_none()) {
            at_service.error("an exposed path leads nowhere: the service has no `port`", None);
        }
        proxy
    }

    /// The proxy listens first, so the service could not, and its callers would reach the upstream.
    fn warn_of_shared_port(&self, proxy: &Proxy, at: &Field) {
        let inside = |port: &Text| match self.group.network.ports.get(port.raw()) {
            Some(port) => port.to.or(port.fixed),
            None => port.raw().parse().ok(),
        };
        let own = proxy.local_port.or_else(|| proxy.service_port.as_ref().and_then(inside));
        for (position, Upstream { service, listen, .. }) in proxy.upstreams.iter().enumerate() {
            let is_there = listen.ip().is_unspecified() || listen.ip() == proxy.local_address;
            if is_there && Some(listen.port()) == own {
                let (name, port) = (&proxy.service, listen.port());
                at.item(position).key("LocalBindPort").warn(
                    format!(
                        "{port} is also the port of {name:?} itself, whose callers would reach \
                         {service:?} under its name"
                    ),
                    "Choose another `local_bind_port`.".to_owned(),
                );
            }
        }
    }

    /// A dynamic one, unless the group has it already.
    pub(super) fn add_port(&mut self, label: String) -> String {
        let port =
            Port { fixed: None, to: None, host_network: DEFAULT.into(), ignore_collision: false };
        self.group.network.ports.entry(label.clone()).or_insert(port);
        label
    }

    pub(super) fn port(&self, label: &str, at: &Field) -> String {
        let ports = &self.group.network.ports;
        if !ports.contains_key(label) {
            let cure = diagnostic::did_you_mean(label, ports.keys().map(String::as_str))
                .unwrap_or_else(|| "Give the label of a port in its `network`.".to_owned());
            at.error(format!("the group has no port {label:?}"), cure);
        }
        label.to_owned()
    }

    fn read_upstream(&mut self, upstream: &wire::Upstream, at: &Field) -> Option<Upstream> {
        let wire::Upstream {
            destination_name,
            destination_namespace: namespace,
            destination_peer: peer,
            destination_partition: partition,
            destination_type: kind,
            local_bind_port,
            datacenter,
            local_bind_address,
            local_bind_socket_path: socket_path,
            local_bind_socket_mode: socket_mode,
            mesh_gateway,
            config,
        } = upstream;
        let (remove, use_port) = ("Remove it: there is one mesh.", "Use `local_bind_port`.");
        let is_other = |text: &str, usual: &str| !text.is_empty() && text != usual;
        at.refuse_used(&[
            (is_other(namespace, DEFAULT), "DestinationNamespace", "destination_namespace", remove),
            (is_other(partition, DEFAULT), "DestinationPartition", "destination_partition", remove),
            (!peer.is_empty(), "DestinationPeer", "destination_peer", remove),
            (is_other(kind, "service"), "DestinationType", "destination_type", "Name a service."),
            (!socket_path.is_empty(), "LocalBindSocketPath", "local_bind_socket_path", use_port),
            (!socket_mode.is_empty(), "LocalBindSocketMode", "local_bind_socket_mode", use_port),
        ]);
        if given(mesh_gateway).is_some_and(|gateway| gateway.mode != "none") {
            let message = "`mesh_gateway` has no effect: proxies reach each other directly";
            at.key("MeshGateway").warn(message, "Remove it.".to_owned());
        }
        if !config.is_empty() {
            warn_of_envoys("upstreams.config", &at.key("Config"));
        }
        let at_port = at.key("LocalBindPort");
        let port = at_port.number("local_bind_port", *local_bind_port, 1..=u16::MAX);
        let listen =
            SocketAddr::new(address(local_bind_address, &at.key("LocalBindAddress")), port);
        let collides = |other: &SocketAddr| {
            let is_wide = other.ip().is_unspecified() || listen.ip().is_unspecified();
            other.port() == port && (is_wide || *other == listen)
        };
        if self.listeners.iter().any(collides) {
            at_port.error(format!("two upstreams of the group listen on {listen}"), None);
        }
        self.listeners.insert(listen);
        Some(Upstream {
            service: self.fixed_name(&destination_name.into(), &at.key("DestinationName"))?,
            listen,
            datacenter: (!datacenter.is_empty()).then(|| datacenter.clone()),
        })
    }
}

fn address(text: &str, at: &Field) -> IpAddr {
    if !["", "localhost"].contains(&text) {
        match text.parse() {
            Ok(address) => return address,
            Err(_) => at.error(format!("{text:?} is not an IP address"), None),
        }
    }
    Ipv4Addr::LOCALHOST.into()
}

pub(super) fn number(what: &str, port: i64, at: &Field) -> Option<u16> {
    (port != 0).then(|| at.number(what, port, 1..=u16::MAX))
}

pub(super) fn write(proxy: &Proxy) -> wire::SidecarService {
    let upstream = |Upstream { service, listen, datacenter }: &Upstream| wire::Upstream {
        destination_name: service.clone(),
        local_bind_address: listen.ip().to_string(),
        local_bind_port: listen.port().into(),
        datacenter: datacenter.clone().unwrap_or_default(),
        ..Default::default()
    };
    let paths: Vec<_> = proxy.exposed.iter().map(super::expose::write).collect();
    wire::SidecarService {
        port: proxy.port.clone(),
        proxy: Some(wire::Proxy {
            local_service_address: proxy.local_address.to_string(),
            local_service_port: proxy.local_port.unwrap_or(0).into(),
            upstreams: proxy.upstreams.iter().map(upstream).collect(),
            expose: (!paths.is_empty()).then(|| wire::Expose { paths, path: Vec::new() }),
            ..Default::default()
        }),
        ..Default::default()
    }
}
