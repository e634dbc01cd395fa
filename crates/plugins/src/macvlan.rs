//! The macvlan plugin: gives a container a MAC of its own on one of the host's links.

use std::os::fd::AsFd;
use std::sync::Arc;

use cni::{Added, Call, Dns, Plugin, PluginError, Success};
use linux::netns::Namespace;
use netlink::Family;
use netlink::route::{self, Link, Mac, MacvlanMode, Routing};
use serde::Deserialize;

use crate::container::{self, Manners};
use crate::{Error, Host, ipam, names, sandbox};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    master: Option<String>,
    mode: Option<String>,
    mtu: u32,
    mac: Option<String>,
    linkincontainer: bool,
    bcqueuelen: u32,
    dns: Dns,
    runtimeconfig: RuntimeConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeConfig {
    mac: Option<String>,
}

impl Config {
    fn mode(&self) -> Result<MacvlanMode, Error> {
        match self.mode.as_deref() {
            None | Some("bridge") => Ok(MacvlanMode::Bridge),
            Some("private") => Ok(MacvlanMode::Private),
            Some("vepa") => Ok(MacvlanMode::Vepa),
            Some("passthru") => Ok(MacvlanMode::Passthru),
            Some(other) => Err(Error::Config(format!(
                "mode is {other:?}, not bridge, private, vepa or passthru"
            ))),
        }
    }

    fn mac(&self, call: &Call) -> Result<Option<Mac>, Error> {
        let variable = sandbox::args(call)?.get("MAC").copied();
        let text = self.runtimeconfig.mac.as_deref().or(variable).or(self.mac.as_deref());
        text.map(sandbox::parse_mac).transpose()
    }

    /// A connection to the namespace that the master is in.
    fn beside_master(&self, namespace: &Namespace) -> Result<Routing, Error> {
        Ok(if self.linkincontainer { namespace.run(Routing::open)? } else { Routing::open() }?)
    }

    fn master(&self, routing: &mut Routing) -> Result<Link, Error> {
        let found = match &self.master {
            Some(name) if cni::is_interface_name(name) => routing.link(name)?,
            Some(_) => None,
            None => {
                let route =
                    routing.default_route(Family::V4)?.or(routing.default_route(Family::V6)?);
                route.map_or(Ok(None), |route| routing.link_at(route.link))?
            }
        };
        let master = found.ok_or_else(|| {
            let lack = self.master.as_ref().map_or("default route".into(), |it| format!("{it:?}"));
            Error::NoMaster(lack)
        })?;
        if self.mtu > master.mtu {
            let Link { name, mtu, .. } = master;
            return Err(Error::Config(format!("mtu must be at most that of {name}, {mtu}")));
        }
        Ok(master)
    }
}

pub(crate) struct Macvlan(pub(crate) Arc<Host>);

impl Plugin for Macvlan {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(attach(call)?)
    }

    /// Reads no configuration, so that it works after the master has gone.
    fn del(&self, call: &Call) -> Result<(), PluginError> {
        // While the link may exist, its address must stay leased.
        remove(call)?;
        Ok(ipam::release(&self.0, call)?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(examine(call)?)
    }

    /// The links are inside namespaces, and end with them.
    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(ipam::gc(call)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        readiness(call).map_err(Error::unavailable)
    }
}

fn attach(call: &Call) -> Result<Added, Error> {
    let (config, namespace) = (call.parse::<Config>()?, sandbox::require(call)?);
    let (mut routing, ifname) = (config.beside_master(&namespace)?, &call.attachment.ifname);
    let macvlan = route::Macvlan {
        // Older kernels refuse a name that the master's namespace has too, such as eth0.
        name: &names::veth_name(call.network(), call.attachment),
        parent: config.master(&mut routing)?.index,
        mode: config.mode()?,
        mac: config.mac(call)?,
        mtu: Some(config.mtu).filter(|mtu| *mtu != 0),
        broadcast_queue: Some(config.bcqueuelen).filter(|length| *length != 0),
        namespace: namespace.as_fd(),
    };
    let mut inside = namespace.run(Routing::open)??;
    if inside.link(ifname)?.is_some() {
        return Err(Error::InterfaceExists(ifname.clone()));
    }
    routing.add_macvlan(&macvlan)?;

    // The link comes before its addresses, since the dhcp plugin asks for them through it.
    let mut finish = || {
        names::label(&mut inside, macvlan.name, call)?;
        let link = inside.link(macvlan.name)?.ok_or_else(|| Error::Vanished(ifname.clone()))?;
        inside.rename(&link, ifname)?;
        ipam::with_lease(call, |Added { mut result, warnings }| {
            result.ips.iter_mut().for_each(|ip| ip.interface = Some(0));
            let configured = namespace.run(|| configure(&mut inside, ifname, &result))?;
            let mac = configured.map_err(|error| error.after_undoing(remove(call)))?;
            result.interfaces = vec![sandbox::interface(call, ifname, mac)];
            result.dns = config.dns.clone();
            Ok(Added { result, warnings })
        })
    };
    finish().map_err(|error| error.after_undoing(remove(call)))
}

/// Runs inside the namespace.
fn configure(routing: &mut Routing, name: &str, result: &Success) -> Result<Mac, Error> {
    let link = container::raise(routing, name, result, Manners::default())?;
    container::add_routes(routing, link.index, result)?;
    let mac = link.mac.ok_or_else(|| Error::Vanished(name.to_owned()))?;
    routing.announce(name, mac)?;
    Ok(mac)
}

/// Under either of its names. The reference plugin's links have no label.
fn remove(call: &Call) -> Result<(), Error> {
    let Some(namespace) = sandbox::open(call)? else { return Ok(()) };
    namespace.run(|| {
        let mut routing = Routing::open()?;
        for name in [&names::veth_name(call.network(), call.attachment), &call.attachment.ifname] {
            let is_own =
                |link: Link| link.kind.as_deref() == Some("macvlan") && names::may_own(call, &link);
            if routing.link(name)?.is_some_and(is_own) {
                route::delete_link(name)?;
            }
        }
        Ok(())
    })?
}

fn examine(call: &Call) -> Result<(), Error> {
    let (config, result) = (call.parse::<Config>()?, container::expected(call)?);
    ipam::check(call)?;
    let (link, namespace) = (container::check(call, &result)?, sandbox::require(call)?);
    let (name, mode) = (&link.name, config.mode()?);
    Error::expect(link.up, || format!("interface {name} is down"))?;
    let same_mode = namespace.run(Routing::open)??.macvlan_mode(&link)? == Some(mode);
    Error::expect(same_mode, || format!("{name} is not a macvlan in the configured mode"))?;
    // The default route may since have moved to another interface.
    let Some(master) = &config.master else { return Ok(()) };
    let found = config.beside_master(&namespace)?.link(master)?;
    let is_parent = found.is_some_and(|master| Some(master.index) == link.peer);
    Error::expect(is_parent, || format!("{name} is not on {master}"))
}

fn readiness(call: &Call) -> Result<(), Error> {
    let config: Config = call.parse()?;
    config.mode()?;
    if !config.linkincontainer {
        config.master(&mut Routing::open()?)?;
    }
    ipam::status(call)
}
