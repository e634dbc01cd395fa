//! An interface plugin's dealings with its address manager.

use std::net::IpAddr;

use cni::{Added, Call};
use netlink::conntrack::Flows;

use crate::doomed::first_error;
use crate::{Error, Host, reference};

/// Gives `attach` the leased addresses, which are none without an address manager, and frees them
/// if it fails. It must then have removed its own link.
pub(crate) fn with_lease(
    call: &Call,
    attach: impl FnOnce(Added) -> Result<Added, Error>,
) -> Result<Added, Error> {
    let Some(ipam) = call.ipam()? else { return attach(Added::default()) };
    attach(ipam.add(call)?)
        .map_err(|error| error.after_undoing(ipam.del(call).map_err(Error::from)))
}

/// Frees the addresses, and what would pass to their next holder. The link must be gone, so that
/// the container can start no more flows.
pub(crate) fn release(host: &Host, call: &Call) -> Result<(), Error> {
    let Some(ipam) = call.ipam()? else { return Ok(()) };
    // A previous result may be stale, and its addresses another's by now, so the leases decide.
    let leases: Vec<IpAddr> = ipam.leases(call)?;
    let flows: Vec<_> = leases.iter().copied().flat_map(Flows::involving).collect();
    first_error([
        host.conntrack.forget(&flows).map_err(Error::from),
        reference::remove_firewall(host, &leases),
        ipam.del(call).map_err(Error::from),
    ])
}

pub(crate) fn check(call: &Call) -> Result<(), Error> {
    Ok(call.ipam()?.map_or(Ok(()), |ipam| ipam.check(call))?)
}

pub(crate) fn gc(call: &Call) -> Result<(), Error> {
    Ok(call.ipam()?.map_or(Ok(()), |ipam| ipam.gc(call))?)
}

pub(crate) fn status(call: &Call) -> Result<(), Error> {
    Ok(call.ipam()?.map_or(Ok(()), |ipam| ipam.status(call))?)
}
