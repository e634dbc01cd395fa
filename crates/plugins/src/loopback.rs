//! The loopback plugin: raises `lo`.

use cni::{Added, Call, IpConfig, Plugin, PluginError, Success};
use netlink::Family;
use netlink::route::{Mac, Routing};

use crate::{Error, sandbox};

const NAME: &str = "lo";

pub(crate) struct Loopback;

impl Plugin for Loopback {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(raise(call)?.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(lower(call)?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(examine(call)?)
    }

    /// All that it changes ends with the namespace.
    fn gc(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }

    fn status(&self, _call: &Call) -> Result<(), PluginError> {
        Routing::open().map(drop).map_err(|error| Error::from(error).unavailable())
    }
}

fn raise(call: &Call) -> Result<Success, Error> {
    let mut inside = sandbox::require(call)?.run(Routing::open)??;
    inside.set_up(NAME, true)?;
    if let Some(previous) = call.previous()? {
        return Ok(previous);
    }
    let mut ips = Vec::new();
    for family in Family::BOTH {
        let nets = inside.addresses(family)?.into_iter().map(|address| address.net);
        let own = nets.filter(|net| net.addr().is_loopback());
        ips.extend(own.map(|address| IpConfig { address, gateway: None, interface: Some(0) }));
    }
    let lo = sandbox::interface(call, NAME, Mac([0; 6]));
    Ok(Success { interfaces: vec![lo], ips, ..Success::default() })
}

fn examine(call: &Call) -> Result<(), Error> {
    let link = sandbox::require(call)?.run(Routing::open)??.link(NAME)?;
    Error::expect(link.is_some_and(|link| link.up), || format!("interface {NAME} is down"))
}

fn lower(call: &Call) -> Result<(), Error> {
    if let Some(namespace) = sandbox::open(call)? {
        namespace.run(Routing::open)??.set_up(NAME, false)?;
    }
    Ok(())
}
