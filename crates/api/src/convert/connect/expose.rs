//! The paths that a sidecar serves without TLS: those of its `expose` block, and those of checks.

use model::{ExposedPath, Probe, Proxy, Text};

use super::Site;
use super::proxy::number;
use crate::convert::field::Field;
use crate::job as wire;

const MAX_PATHS: usize = 100;
const GRPC_HEALTH: &str = "/grpc.health.v1.Health/Check";

impl Site<'_> {
    /// `blocks` are the two spellings of one, and `at` is the proxy.
    pub(super) fn read_exposed(
        &self,
        blocks: [&Option<wire::Expose>; 2],
        at: &Field,
    ) -> Vec<ExposedPath> {
        let mut exposed = Vec::new();
        for (key, block) in ["Expose", "ExposeConfig"].into_iter().zip(blocks) {
            let Some(wire::Expose { paths, path }) = block else { continue };
            for (list, paths) in [("Paths", paths), ("Path", path)] {
                for (path, at) in at.key(key).key(list).items("exposed paths", paths, MAX_PATHS) {
                    add(&mut exposed, self.read_path(path, &at), &at);
                }
            }
        }
        exposed
    }

    fn read_path(&self, path: &wire::ExposePath, at: &Field) -> ExposedPath {
        let wire::ExposePath { path, protocol, local_path_port, listener_port } = path;
        let protocol = protocol.to_ascii_lowercase();
        if !["", "http", "http2"].contains(&protocol.as_str()) {
            at.key("Protocol").unknown("protocol", &protocol, ["http", "http2"].into_iter());
        }
        if !path.starts_with('/') || path.contains('?') {
            at.key("Path").error("an exposed `path` starts with \"/\", and has no query", None);
        }
        ExposedPath {
            path: path.into(),
            port: self.port(listener_port, &at.key("ListenerPort")),
            local_port: number("local_path_port", *local_path_port, &at.key("LocalPathPort")),
            is_http2: protocol == "http2",
        }
    }

    /// `at` is the service.
    pub(super) fn expose_checks(&mut self, proxy: &mut Proxy, checks: &[wire::Check], at: &Field) {
        for (position, _) in checks.iter().enumerate().filter(|(_, check)| check.expose) {
            let at = at.key("Checks").item(position).key("Expose");
            if let Some(path) = self.expose_check(&proxy.service, position, &at) {
                add(&mut proxy.exposed, path, &at);
            }
        }
    }

    /// Points the check at a port of the proxy's: its own, if it names one, or else a new one.
    fn expose_check(&mut self, name: &str, position: usize, at: &Field) -> Option<ExposedPath> {
        let service = &self.group.services[self.position];
        let check = service.checks.get(position)?;
        let (path, is_http2) = match &check.probe {
            Probe::Http { tls: None, request } => (request.path.raw().split('?').next()?, false),
            Probe::Grpc { tls: None, .. } => (GRPC_HEALTH, true),
            probe => {
                let cure = "Only http and grpc checks without TLS have a path that can be exposed. \
                            Publish the service's port instead.";
                at.refuse(&format!("`expose` on this {} check", probe.kind()), cure);
                return None;
            }
        };
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(path)).into();
        let own = check.port.as_ref().filter(|_| check.port != service.port);
        let own = own.map(|port| port.raw().to_owned());
        let local_port = own.as_ref().and_then(|number| number.parse().ok());
        let port = match own.filter(|_| local_port.is_none()) {
            Some(label) => self.port(&label, at),
            None if is_http2 => self.add_port(format!("connect-grpc-{name}")),
            None => self.add_port(format!("connect-expose-{name}")),
        };
        self.group.services[self.position].checks[position].port = Some(Text::from(&port));
        Some(ExposedPath { path, port, local_port, is_http2 })
    }
}

fn add(exposed: &mut Vec<ExposedPath>, new: ExposedPath, at: &Field) {
    let ExposedPath { path, port, local_port, is_http2 } = &new;
    let sharing = || exposed.iter().filter(|other| other.port == *port);
    let cure = || "Give one of them a port of its own.".to_owned();
    if sharing().any(|other| other.is_http2 != *is_http2) {
        at.error(format!("the port {port:?} cannot expose both HTTP/1 and HTTP/2"), cure());
    } else if sharing().any(|other| other.path == *path && other.local_port != *local_port) {
        at.error(format!("the port {port:?} cannot lead {:?} to two places", path.raw()), cure());
    }
    exposed.push(new);
}

pub(super) fn write(exposed: &ExposedPath) -> wire::ExposePath {
    let ExposedPath { path, port, local_port, is_http2 } = exposed;
    wire::ExposePath {
        path: path.to_string(),
        protocol: if *is_http2 { "http2" } else { "http" }.to_owned(),
        local_path_port: local_port.unwrap_or(0).into(),
        listener_port: port.clone(),
    }
}
