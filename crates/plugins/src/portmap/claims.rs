//! Who holds a port, and whether they still live.

use std::collections::BTreeSet;

use netlink::nft::Element;
use netlink::octets;
use netlink::route::Routing;

use super::VIA;
use super::mapping::Mapping;
use crate::Error;
use crate::host::edit::Edit;
use crate::host::layout::{self, PUBLISHING};

/// Whether nothing claims any of the ports, or leads to the container's address.
pub(super) fn is_clear(edit: &mut Edit, mappings: &[Mapping]) -> Result<bool, Error> {
    for mapping in mappings {
        let family = mapping.family();
        if !rivals(edit, mapping).is_empty()
            || edit.has(layout::wildcard_ports(family), &mapping.port_key())?
            || (mapping.host_ip.is_some() && edit.has(mapping.set(), &mapping.key())?)
            || edit.has(layout::targets(family), &octets(mapping.target.ip()))?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Refuses a port that a live attachment holds. Removes all of an attachment whose link is gone,
/// if it holds one of the ports or leads to the address that is now ours.
pub(super) fn clear_the_way(
    edit: &mut Edit,
    routing: &mut Routing,
    mappings: &[Mapping],
    comment: &str,
) -> Result<(), Error> {
    let mut lives = |holder: &str| -> Result<bool, Error> {
        let Some((_, link)) = holder.split_once(VIA) else { return Ok(false) };
        // An attachment with no interface on the host cannot be shown to be dead.
        Ok(holder != comment && (!cni::is_interface_name(link) || routing.link(link)?.is_some()))
    };
    let mut dead = BTreeSet::new();
    for mapping in mappings {
        for holder in rivals(edit, mapping) {
            if lives(&holder)? {
                let holder = holder.split(VIA).next().unwrap_or_default().to_owned();
                return Err(Error::PortHeld { port: mapping.to_string(), holder });
            }
            dead.insert(holder);
        }
    }
    for mapping in mappings {
        if let Some(earlier) =
            edit.get(layout::targets(mapping.family()), &octets(mapping.target.ip()))
            && !lives(&earlier.comment)?
        {
            dead.insert(earlier.comment.clone());
        }
    }
    if !dead.is_empty() {
        remove_all(edit, |comment| dead.contains(comment));
    }
    Ok(())
}

/// The comments of the elements that claim any of a mapping's traffic.
fn rivals(edit: &Edit, mapping: &Mapping) -> Vec<String> {
    let (family, port) = (mapping.family(), mapping.port_key());
    let mut found: Vec<_> = edit.get(layout::wildcard_ports(family), &port).into_iter().collect();
    match mapping.host_ip {
        Some(_) => found.extend(edit.get(layout::ports(family), &mapping.key())),
        None => {
            found.extend(edit.elements(layout::ports(family)).filter(|it| it.key.ends_with(&port)))
        }
    }
    found.into_iter().map(|element| element.comment.clone()).collect()
}

pub(super) fn remove_all(edit: &mut Edit, picks: impl Fn(&str) -> bool) -> Vec<Element> {
    let picked = |element: &Element| !element.comment.is_empty() && picks(&element.comment);
    layout::attachment_sets().chain([PUBLISHING]).flat_map(|set| edit.remove(set, picked)).collect()
}
