//! Names derived from an attachment, so that DEL needs no record to find what ADD made.
//! Running workloads carry these: they must never change.

use std::net::IpAddr;

use cni::Call;
use netlink::route::{Link, Mac, Routing};

const VETH: &str = "veth";
const DIGITS: usize = 11;
/// The kernel keeps no longer alias.
const LONGEST_ALIAS: usize = 255;

/// The host's end of an attachment's veth pair.
pub(crate) fn veth_name(network: &str, attachment: &cni::Attachment) -> String {
    let number = hash(owner(network, attachment).as_bytes()) >> (64 - 4 * DIGITS);
    format!("{VETH}{number:0DIGITS$x}")
}

/// The bridge's end of the pair that holds a VLAN's gateway.
pub(crate) fn vlan_port(gateway: &str) -> String {
    format!("vlan{:08x}", hash(gateway.as_bytes()) >> 32)
}

/// Whether `veth_name` could have made this name. Other programs use fewer digits.
pub fn is_host_veth(name: &str) -> bool {
    name.strip_prefix(VETH)
        .is_some_and(|rest| rest.len() == DIGITS && rest.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// No part can contain a slash or a space.
pub(crate) fn owner(network: &str, attachment: &cni::Attachment) -> String {
    format!("{network}/{}/{}", attachment.container_id, attachment.ifname)
}

/// Notes a link's owner on it. Its name is a hash, from which GC could not tell.
pub(crate) fn label(routing: &mut Routing, link: &str, call: &Call) -> Result<(), netlink::Error> {
    let owner = owner(call.network(), call.attachment);
    if owner.len() > LONGEST_ALIAS { Ok(()) } else { routing.set_alias(link, &owner) }
}

/// Whether the link has this attachment's [`label`], or none, as the reference plugins leave it.
pub(crate) fn may_own(call: &Call, link: &Link) -> bool {
    link.alias.is_empty() || link.alias == owner(call.network(), call.attachment)
}

/// An address always gets the same MAC, so what neighbours remember of its last holder stays true.
pub(crate) fn mac_for(address: IpAddr) -> Mac {
    local_mac(hash(&netlink::octets(address)))
}

pub(crate) fn random_mac() -> Mac {
    local_mac(fastrand::u64(..))
}

fn local_mac(bits: u64) -> Mac {
    let [a, b, c, d, e, f, ..] = bits.to_be_bytes();
    Mac([a & 0xfc | 0x02, b, c, d, e, f])
}

/// FNV-1a, then stirred so that the last bytes reach the high bits.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325, step);
    (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_names_stay_what_they_were() {
        let attachment = cni::Attachment {
            container_id: "web".into(),
            netns: None,
            ifname: "eth0".into(),
            args: Vec::new(),
            capability_args: cni::Object::new(),
        };
        assert_eq!(veth_name("nomad", &attachment), "vethf1588649e77");
        assert!(is_host_veth("vethf1588649e77") && !is_host_veth("veth1a2b3c4d"));
        assert_eq!(mac_for([172, 26, 64, 2].into()).to_string(), "22:8e:76:90:c9:70");
    }
}
