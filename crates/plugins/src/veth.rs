//! An attachment's veth pair.

use cni::{Call, Success};
use netlink::Errno;
use netlink::route::{self, Link, Routing, Veth};

use crate::doomed::{Doomed, first_error};
use crate::{Error, Host, ipam, is_host_veth, masquerade, names, reference, sandbox};

/// Makes the pair, both ends down, and removes it again if `wire` fails.
pub(crate) fn with_new<T>(
    routing: &mut Routing,
    call: &Call,
    veth: &Veth,
    wire: impl FnOnce(&mut Routing) -> Result<T, Error>,
) -> Result<T, Error> {
    match routing.add_veth(veth) {
        Err(error) if error.errno == Errno::EXIST && routing.link(veth.name)?.is_none() => {
            return Err(Error::InterfaceExists(veth.peer_name.to_owned()));
        }
        outcome => outcome?,
    }
    let labelled_and_wired = || {
        names::label(routing, veth.name, call)?;
        wire(routing)
    };
    labelled_and_wired()
        .map_err(|error| error.after_undoing(route::delete_link(veth.name).map_err(Error::from)))
}

/// Removes the pair, whether these plugins or the reference ones made it.
pub(crate) fn remove(call: &Call) -> Result<(), Error> {
    let mut routing = Routing::open()?;
    let own = routing.link(&names::veth_name(call.network(), call.attachment))?;
    match own.map_or_else(|| made_by_reference(&mut routing, call), |own| Ok(Some(own)))? {
        Some(link) => Ok(route::delete_link(&link.name)?),
        None => Ok(()),
    }
}

/// An ADD that failed because another network holds the interface's name is followed by a DEL,
/// which must leave that interface alone. So a result, the bridge or a lease must vouch for it.
fn made_by_reference(routing: &mut Routing, call: &Call) -> Result<Option<Link>, Error> {
    let previous = call.previous().ok().flatten().unwrap_or_default();
    if let Some(name) = previous.host_interfaces().find(|name| reference::is_veth(name)) {
        return Ok(routing.link(name)?);
    }
    let Some(namespace) = sandbox::open(call)? else { return Ok(None) };
    let mut inside = namespace.run(Routing::open)??;
    let Some(end) = inside.link(&call.attachment.ifname)? else { return Ok(None) };
    let Some(link) = host_end(routing, &end)?.filter(|it| reference::is_veth(&it.name)) else {
        return Ok(None);
    };
    let bridge = link.master.map(|index| routing.link_at(index)).transpose()?.flatten();
    if bridge.is_some_and(|bridge| call.get("bridge").is_some_and(|name| *name == bridge.name)) {
        return Ok(Some(link));
    }
    let leases = call.ipam()?.map(|ipam| ipam.leases(call)).transpose()?.unwrap_or_default();
    let mut addresses = inside.addresses(netlink::Family::V4)?;
    addresses.extend(inside.addresses(netlink::Family::V6)?);
    // Scope 0 is global. With none, the link is of layer 2 or its ADD was cut short.
    addresses.retain(|address| address.link == end.index && address.scope == 0);
    let leased = addresses.iter().any(|address| leases.contains(&address.net.addr()));
    Ok((leased || addresses.is_empty()).then_some(link))
}

/// The other end of a container's interface, if that is a veth on the host.
pub(crate) fn host_end(routing: &mut Routing, inside: &Link) -> Result<Option<Link>, Error> {
    let is_veth = |link: &Link| link.kind.as_deref() == Some("veth");
    let Some(index) = inside.peer.filter(|_| is_veth(inside)) else { return Ok(None) };
    Ok(routing.link_at(index)?.filter(|link| is_veth(link) && link.peer == Some(inside.index)))
}

/// Gives the host's end, which must be up and in the result. Its MAC is not compared, since udev
/// changes those that the reference plugins leave to the kernel.
pub(crate) fn check(routing: &mut Routing, inside: &Link, result: &Success) -> Result<Link, Error> {
    let listed = |link: &Link| result.host_interfaces().any(|name| name == link.name);
    let link = host_end(routing, inside)?.filter(listed).ok_or_else(|| {
        Error::Changed(format!("{} no longer leads to the host's veth", inside.name))
    })?;
    Error::expect(link.up, || format!("interface {} is down", link.name))?;
    Ok(link)
}

/// Removes the pairs of attachments that are no longer valid, with their leases and rules.
pub(crate) fn gc(host: &Host, call: &Call) -> Result<(), Error> {
    let doomed = Doomed::by_gc(call)?;
    first_error([collect(&doomed).and_then(|()| ipam::gc(call)), masquerade::remove(host, &doomed)])
}

fn collect(doomed: &Doomed) -> Result<(), Error> {
    // A link that was missed would lose its lease.
    let links = Routing::open()?.every_link()?;
    let orphans = links.iter().filter(|link| is_host_veth(&link.name) && doomed.owns(&link.alias));
    first_error(orphans.map(|link| Ok(route::delete_link(&link.name)?)))
}

/// The host's side of an attachment, as a chained plugin finds it in the previous result.
pub(crate) struct HostSide<'a> {
    /// The interface by which the host reaches the container.
    pub(crate) facing: &'a str,
    /// The interface that ends with the container, if one is listed.
    pub(crate) own: Option<&'a str>,
}

impl<'a> HostSide<'a> {
    pub(crate) fn of(routing: &mut Routing, result: &'a Success) -> Result<Option<Self>, Error> {
        let Some(first) = result.host_interfaces().next() else { return Ok(None) };
        if !routing.link(first)?.is_some_and(|link| link.is_bridge()) {
            return Ok(Some(Self { facing: first, own: Some(first) }));
        }
        Ok(Some(Self::on_bridge(first, result)))
    }

    pub(crate) fn on_bridge(bridge: &'a str, result: &'a Success) -> Self {
        let is_vlan = |name: &&str| name.strip_prefix(bridge).is_some_and(|it| it.starts_with('.'));
        let facing = result.host_interfaces().find(is_vlan).unwrap_or(bridge);
        Self { facing, own: result.host_interfaces().nth(1) }
    }

    /// Whether other attachments use the facing interface too.
    pub(crate) fn is_shared(&self) -> bool {
        self.own != Some(self.facing)
    }
}

/// 0 leaves it to the kernel, which refuses a wrong one without saying what is wrong.
pub(crate) fn validate_mtu(mtu: u32) -> Result<(), Error> {
    match mtu {
        0 | 68..=65535 => Ok(()),
        _ => Err(Error::Config(format!("mtu is {mtu}; it must be from 68 to 65535"))),
    }
}
