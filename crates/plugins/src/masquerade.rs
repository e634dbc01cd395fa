//! `ipMasq`. It goes by the interface that a packet comes from, not by its address.

use cni::Call;
use netlink::route::{Link, Routing};

use crate::doomed::{Doomed, first_error};
use crate::host::layout::{MASQUERADED, POINT_TO_POINT};
use crate::reference::{self, Feature};
use crate::{Error, Host, names};

/// Either name is taken, since the effect is the same.
pub(crate) fn validate_backend(key: &str, backend: Option<&str>) -> Result<(), Error> {
    match backend {
        None | Some("iptables" | "nftables") => Ok(()),
        Some(other) => Err(Error::Config(format!("{key} is {other:?}, not iptables or nftables"))),
    }
}

/// For a link that many attachments share, such as a bridge, or else that only `owner` has.
pub(crate) fn add(host: &Host, link: &str, owner: Option<&Call>) -> Result<(), Error> {
    let owner = owner.map(|call| names::owner(call.network(), call.attachment));
    host.rules.edit_links(|edit| {
        edit.add_link(MASQUERADED, link, owner.as_deref());
        if owner.is_some() {
            edit.add_link(POINT_TO_POINT, link, owner.as_deref());
        }
        Ok(())
    })
}

/// For a bridge whose network does not ask for it, or no longer. While the bridge has ports, which
/// may count on it, this only gives a warning.
pub(crate) fn end(
    host: &Host,
    routing: &mut Routing,
    bridge: &Link,
    facing: &str,
) -> Result<Option<String>, Error> {
    let acts = host.rules.edit_sets(&[MASQUERADED], |edit| Ok(edit.acts_on(MASQUERADED, facing)));
    // Such a network works without nftables.
    if !acts.unwrap_or(false) {
        return Ok(None);
    }
    if routing.has_port(bridge, |port| port.name.starts_with("veth"))? {
        return Ok(Some(format!(
            "ipMasq is off, but {facing} stays masqueraded for the containers that are on it; stop \
             them all, or use another bridge"
        )));
    }
    host.rules.edit_sets(&[MASQUERADED], |edit| {
        edit.remove_link(MASQUERADED, facing);
        Ok(None)
    })
}

pub(crate) fn remove(host: &Host, doomed: &Doomed) -> Result<(), Error> {
    first_error([
        host.rules.remove_links(&[MASQUERADED, POINT_TO_POINT], doomed),
        reference::remove(host, Feature::Masquerade, doomed),
    ])
}

pub(crate) fn check(host: &Host, call: &Call, link: &str) -> Result<(), Error> {
    let holds = host.rules.edit_links(|edit| Ok(edit.acts_on(MASQUERADED, link)))?
        || reference::made(host, Feature::Masquerade, call)?;
    Error::expect(holds, || format!("the rules that masquerade {link} are missing"))
}
