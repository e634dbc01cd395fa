//! The bandwidth plugin: shapes a container's traffic on the host's end of its veth pair.
//!
//! Only what a link sends can be queued, so the container's own packets are sent on through an ifb.

mod limits;

use cni::{Added, Call, Interface, Plugin, PluginError, Success, Version};
use limits::Limits;
use netlink::Family;
use netlink::route::{self, Link, Routing, TokenBucket};

use crate::doomed::{Doomed, first_error};
use crate::host::sysctl;
use crate::{Error, names, reference, sandbox, veth};

const PREFIX: &str = "bwp";
const DIGITS: usize = 12;

pub(crate) struct Bandwidth;

impl Plugin for Bandwidth {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(shape(call)?.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(unshape(call)?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(check(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(collect_garbage(call)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        Limits::read(call).map(drop).map_err(Error::unavailable)
    }

    fn versions(&self) -> &'static [Version] {
        Version::V0_3_0.onwards()
    }
}

/// The reference plugin's name, so that either can remove what the other made. It leaves out the
/// container's interface, so the ifb of that name may be another attachment's.
fn own_ifb(call: &Call) -> String {
    let attachment = format!("{}{}", call.network(), call.attachment.container_id);
    format!("{PREFIX}{}", reference::digest(&attachment, DIGITS))
}

/// The host's end of the container's interface, if that is a veth.
fn host_end(routing: &mut Routing, call: &Call) -> Result<Option<Link>, Error> {
    let Some(namespace) = sandbox::open(call)? else { return Ok(None) };
    let inside = namespace.run(Routing::open)??.link(&call.attachment.ifname)?;
    inside.map_or(Ok(None), |inside| veth::host_end(routing, &inside))
}

fn shape(call: &Call) -> Result<Success, Error> {
    let limits = Limits::read(call)?;
    let unchained = || Error::Config("bandwidth must follow a plugin that makes a veth".into());
    let mut result = call.previous()?.ok_or_else(unchained)?;
    if limits.is_unlimited() {
        return Ok(result);
    }
    let mut routing = Routing::open()?;
    let veth = host_end(&mut routing, call)?.ok_or_else(unchained)?;
    if let Some(bucket) = limits.ingress {
        routing.add_token_bucket(veth.index, bucket)?;
    }
    if let Some(bucket) = limits.egress {
        let ifb = shape_egress(&mut routing, call, &veth, bucket);
        let Link { name, mac, .. } = ifb.map_err(|error| error.after_undoing(unshape(call)))?;
        let mac = mac.map(|mac| mac.to_string()).unwrap_or_default();
        result.interfaces.push(Interface { name, mac, ..Interface::default() });
    }
    Ok(result)
}

fn shape_egress(
    routing: &mut Routing,
    call: &Call,
    veth: &Link,
    bucket: TokenBucket,
) -> Result<Link, Error> {
    let name = own_ifb(call);
    // It outlives a namespace that went without DEL.
    if routing.link(&name)?.is_some_and(|old| names::may_own(call, &old)) {
        route::delete_link(&name)?;
    }
    routing.add_ifb(&name, veth.mtu)?;
    names::label(routing, &name, call)?;
    sysctl::write_if_present(&sysctl::key(Family::V6, &name, "disable_ipv6"), "1")?;
    let ifb = routing.link(&name)?.ok_or(Error::Vanished(name))?;
    routing.add_token_bucket(ifb.index, bucket)?;
    routing.add_redirect(veth.index, ifb.index)?;
    Ok(ifb)
}

/// Reads no configuration: a runtime need not offer the limits again on DEL.
fn unshape(call: &Call) -> Result<(), Error> {
    let mut routing = Routing::open()?;
    let ifb = routing.link(&own_ifb(call))?.filter(|ifb| names::may_own(call, ifb));
    if let Some(veth) = host_end(&mut routing, call)? {
        if routing.token_bucket(veth.index)?.is_some() {
            routing.delete_token_bucket(veth.index)?;
        }
        if let Some(ifb) = &ifb
            && routing.redirects(veth.index)?.contains(&ifb.index)
        {
            routing.delete_redirect(veth.index)?;
        }
    }
    Ok(ifb.map_or(Ok(()), |ifb| route::delete_link(&ifb.name))?)
}

fn check(call: &Call) -> Result<(), Error> {
    let limits = Limits::read(call)?;
    if limits.is_unlimited() {
        return Ok(());
    }
    let lost = |what| {
        Error::Changed(format!("the {what} of {} is gone or altered", call.attachment.ifname))
    };
    let mut routing = Routing::open()?;
    let veth = host_end(&mut routing, call)?.ok_or_else(|| lost("veth"))?;
    if let Some(bucket) = limits.ingress
        && !limits::matches(routing.token_bucket(veth.index)?, bucket)
    {
        return Err(lost("ingress limit"));
    }
    if let Some(bucket) = limits.egress {
        let ifb = routing.link(&own_ifb(call))?.ok_or_else(|| lost("egress limit"))?;
        let is_used = ifb.up && routing.redirects(veth.index)?.contains(&ifb.index);
        if !is_used || !limits::matches(routing.token_bucket(ifb.index)?, bucket) {
            return Err(lost("egress limit"));
        }
    }
    Ok(())
}

fn collect_garbage(call: &Call) -> Result<(), Error> {
    let (doomed, links) = (Doomed::by_gc(call)?, Routing::open()?.links()?);
    let orphans = links.iter().filter(|it| it.name.starts_with(PREFIX) && doomed.owns(&it.alias));
    first_error(orphans.map(|link| Ok(route::delete_link(&link.name)?)))
}
