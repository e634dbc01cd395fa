//! The host's network interfaces, as the caller found them.

use ipnet::IpNet;

/// Pass these in the kernel's order, by index: templates see them in that order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub flags: InterfaceFlags,
    /// Each with its prefix length, as in `192.0.2.10/24`.
    pub addresses: Vec<IpNet>,
    /// Whether the preferred default route leaves by this interface.
    pub is_default: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InterfaceFlags {
    pub up: bool,
    pub broadcast: bool,
    pub loopback: bool,
    pub point_to_point: bool,
    pub multicast: bool,
}
