//! The container's side of a call.

use cni::{Call, Interface};
use linux::netns::Namespace;
use netlink::route::Mac;

use crate::Error;

/// The container's namespace, if it still exists. The host's own is never taken for one.
pub(crate) fn open(call: &Call) -> Result<Option<Namespace>, Error> {
    let Some(path) = &call.attachment.netns else { return Ok(None) };
    match Namespace::open(path)? {
        Some(namespace) if !namespace.is_current()? => Ok(Some(namespace)),
        _ => Ok(None),
    }
}

pub(crate) fn require(call: &Call) -> Result<Namespace, Error> {
    let path = || call.attachment.netns.clone().unwrap_or_default();
    open(call)?.ok_or_else(|| Error::NotASandbox(path()))
}

pub(crate) fn interface(call: &Call, name: &str, mac: Mac) -> Interface {
    let sandbox = call.attachment.netns.clone().unwrap_or_default().display().to_string();
    Interface { name: name.to_owned(), mac: mac.to_string(), sandbox, ..Interface::default() }
}
