//! Where a proxy listens, and where it finds its upstreams.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use mesh::{Endpoint, Exposed, Inbound, Listeners};
use model::{
    AllocAddress, Catalog, CheckStatus, Grant, Instance, NetworkMode, NodeId, Proxy, ProxyAddress,
    Service, Upstream,
};

use crate::environment::Scope;
use crate::record::Wanted;

pub(super) fn listeners(proxy: &Proxy, grant: &Grant, scope: &Scope) -> Result<Listeners, String> {
    let inside = |port: &str| {
        let number = grant.ports.get(port).map(|it| it.inner()).or_else(|| port.parse().ok());
        number.ok_or_else(|| format!("the group has no port {port:?}"))
    };
    let of_service = proxy.service_port.as_ref().map(|port| inside(&scope.resolve_strictly(port)?));
    let local_port = proxy.local_port.or(of_service.transpose()?);
    let local = |port| SocketAddr::new(proxy.local_address, port);
    let mut exposed: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in &proxy.exposed {
        let service = local(path.local_port.or(local_port).ok_or("the service has no port")?);
        let is_http2 = path.is_http2;
        let entry = Exposed { path: scope.resolve_strictly(&path.path)?, service, is_http2 };
        exposed.entry(inside(&path.port)?).or_default().push(entry);
    }
    let upstream =
        |it: &Upstream| mesh::Upstream { listen: it.listen, service: it.service.clone() };
    let port = inside(&proxy.port)?;
    Ok(Listeners {
        inbound: local_port.map(|to| Inbound { port, service: local(to) }),
        upstreams: proxy.upstreams.iter().map(upstream).collect(),
        exposed,
    })
}

/// For the catalog, if the group's `service` has a proxy that takes calls.
pub(in crate::allocation) fn address_of(
    service: &Service,
    wanted: &Wanted,
    own: Option<&AllocAddress>,
) -> Option<ProxyAddress> {
    let shape = &wanted.spec.replace;
    let mut proxies = shape.tasks.values().filter_map(|task| task.driver.proxy());
    let proxy = proxies.find(|proxy| service.has_proxy(proxy) && proxy.takes_calls())?;
    let port = wanted.assigned.grant.ports.get(&proxy.port)?;
    Some(ProxyAddress {
        network: shape.network.mode.clone(),
        published: SocketAddr::new(port.host_ip, port.host_port),
        own: own.and_then(AllocAddress::main).map(|ip| SocketAddr::new(ip, port.inner())),
    })
}

/// `node` and `network` are the proxy's own.
pub(super) fn endpoints(
    proxy: &Proxy,
    catalog: &Catalog,
    node: NodeId,
    network: &NetworkMode,
) -> BTreeMap<SocketAddr, Vec<Endpoint>> {
    let endpoint = |instance: &Instance| {
        let service = &instance.service;
        let ProxyAddress { network: theirs, published, own } = service.proxy.as_ref()?;
        let weight = match service.health() {
            CheckStatus::Passing => service.weights.passing,
            CheckStatus::Warning => service.weights.warning,
            CheckStatus::Critical | CheckStatus::Pending => return None,
        };
        // Whether a `cni/NAME` network maps ports, or has routes, shows only by trying.
        let addresses = match (instance.node == node, theirs) {
            (true, theirs) if theirs == network => [*own, Some(*published)],
            // Every node's bridge has the same addresses.
            (false, NetworkMode::Bridge) => [Some(*published), None],
            _ => [Some(*published), *own],
        };
        Some(Endpoint { addresses: addresses.into_iter().flatten().collect(), weight })
    };
    let of_upstream = |Upstream { service, listen, datacenter }: &Upstream| {
        let is_meant = |it: &&Instance| {
            it.service.name == *service
                && datacenter.as_ref().is_none_or(|name| *name == it.service.datacenter)
        };
        (*listen, catalog.instances().filter(is_meant).filter_map(endpoint).collect())
    };
    proxy.upstreams.iter().map(of_upstream).collect()
}

/// Explains each upstream that has none of `endpoints`.
pub(super) fn absences(
    proxy: &Proxy,
    catalog: &Catalog,
    endpoints: &BTreeMap<SocketAddr, Vec<Endpoint>>,
) -> BTreeMap<SocketAddr, String> {
    let lacking = |it: &&Upstream| endpoints.get(&it.listen).is_none_or(Vec::is_empty);
    proxy.upstreams.iter().filter(lacking).map(|it| (it.listen, absence(it, catalog))).collect()
}

fn absence(Upstream { service, datacenter, .. }: &Upstream, catalog: &Catalog) -> String {
    let seen = || catalog.instances().filter(|it| it.is_global());
    let named = || seen().filter(|it| it.service.name == *service);
    let mut joined = named().filter(|it| it.service.proxy.is_some()).peekable();
    if named().next().is_none() {
        let members = seen().filter(|it| it.service.proxy.is_some());
        let names: BTreeSet<_> = members.map(|it| it.service.name.as_str()).collect();
        let cure = diagnostic::did_you_mean(service, names);
        let cure = cure.unwrap_or_else(|| "See `bowline service list`".to_owned());
        return format!("no running service has that name. {cure}");
    }
    if joined.peek().is_none() {
        return "it is not in the mesh. Give it a `port`, and `connect { sidecar_service {} }`"
            .to_owned();
    }
    match joined.find(|it| datacenter.as_ref().is_none_or(|name| *name == it.service.datacenter)) {
        Some(ill) => {
            format!("its checks do not pass. See `bowline alloc checks {}`", ill.alloc.short())
        }
        None => format!("none is in datacenter {:?}", datacenter.as_deref().unwrap_or_default()),
    }
}
