//! The container's side of a call.

use std::collections::BTreeMap;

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

/// `CNI_ARGS`. Every plugin of a list is given the same, so each accepts the others' keys.
pub(crate) fn args<'a>(call: &'a Call) -> Result<BTreeMap<&'a str, &'a str>, Error> {
    Ok(call.args(&["MAC", "IP", "GATEWAY"])?)
}

pub(crate) fn parse_mac(text: &str) -> Result<Mac, Error> {
    text.parse().map_err(|()| Error::Config(format!("{text:?} is not a MAC address")))
}

pub(crate) fn interface(call: &Call, name: &str, mac: Mac) -> Interface {
    let sandbox = call.attachment.netns.clone().unwrap_or_default().display().to_string();
    Interface { name: name.to_owned(), mac: mac.to_string(), sandbox, ..Interface::default() }
}
