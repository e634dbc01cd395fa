//! Which capabilities a task gets.

use model::Capability;
use rustix::thread::CapabilitySet;

const DEFAULT: CapabilitySet = CapabilitySet::AUDIT_WRITE
    .union(CapabilitySet::CHOWN)
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::MKNOD)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SYS_CHROOT);

#[derive(Debug, thiserror::Error)]
#[error(
    "cap_add asks for \"{0}\", which this node does not allow; add it to allow_caps in the agent's plugin \"exec\" block"
)]
pub struct NotAllowed(pub(crate) Capability);

/// The allowed defaults, less `drop`, plus `add`, as a bit mask. Naming a capability in either
/// list outweighs "all" in the other.
pub(crate) fn granted(
    allow: Option<&[Capability]>,
    add: &[Capability],
    drop: &[Capability],
) -> Result<u64, NotAllowed> {
    let allowed = allow.map_or(DEFAULT.bits(), mask);
    if let Some(refused) = add.iter().find(|it| mask(&[**it]) & !allowed != 0) {
        return Err(NotAllowed(*refused));
    }
    let named = |list: &[Capability]| {
        list.iter().filter(|it| **it != Capability::All).fold(0, |bits, it| bits | mask(&[*it]))
    };
    let base = match (add.contains(&Capability::All), drop.contains(&Capability::All)) {
        (true, _) => allowed,
        (false, true) => 0,
        (false, false) => DEFAULT.bits() & allowed,
    };
    Ok(base & !named(drop) | named(add))
}

fn mask(list: &[Capability]) -> u64 {
    list.iter().fold(0, |bits, capability| match *capability {
        Capability::All => u64::MAX,
        Capability::One(number) => bits | 1_u64.checked_shl(number.into()).unwrap_or(0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(allow: Option<&str>, add: &str, drop: &str) -> Result<u64, String> {
        let list = |names: &str| -> Vec<_> {
            names.split_whitespace().map(|name| Capability::from_name(name).unwrap()).collect()
        };
        granted(allow.map(list).as_deref(), &list(add), &list(drop)).map_err(|it| it.0.to_string())
    }

    #[test]
    fn the_defaults_are_cut_down_by_the_node_and_by_the_job() {
        assert_eq!(grant(None, "", ""), Ok(0xa804_05fb));
        assert_eq!(grant(None, "", "chown"), Ok(0xa804_05fa));
        assert_eq!(grant(None, "chown", "all"), Ok(1));
        assert_eq!(grant(Some("chown net_raw"), "", ""), Ok(1));
    }

    #[test]
    fn only_what_the_node_allows_can_be_added() {
        assert_eq!(grant(None, "net_raw", ""), Err("net_raw".into()));
        assert_eq!(grant(None, "all", ""), Err("all".into()));
        assert_eq!(grant(Some("chown net_raw"), "net_raw", ""), Ok(0x2001));
        assert_eq!(grant(Some("all"), "all", "chown"), Ok(!1));
    }
}
