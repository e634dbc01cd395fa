//! The built-in CNI plugins. Internal to Bowline.
//!
//! They take the reference plugins' configuration keys, and refuse by name those that they cannot
//! honour. Keys of their own are in an object called `bowline`.

mod bandwidth;
mod bridge;
mod container;
mod doomed;
mod drop_in;
mod error;
mod firewall;
mod fixed;
mod host;
mod host_local;
mod ipam;
mod keys;
mod loopback;
mod macvlan;
mod masquerade;
mod names;
mod portmap;
mod program;
mod ptp;
mod reference;
mod sandbox;
mod tuning;
mod veth;

use std::sync::Arc;

pub use drop_in::{REFERENCE_VERSION, dispatch, kinds};
pub use error::Error;
pub use host::{BridgeSpec, Host, InUse, OtherAddresses, Tunnel, repair};
pub use keys::{RoutedSubnet, lease_folders, routed_subnets, unused_keys};
pub use names::is_host_veth;

/// A runtime with every built-in plugin, working on `host`.
pub fn runtime(host: &Arc<Host>) -> cni::Runtime {
    cni::Runtime::default()
        .with("loopback", loopback::Loopback)
        .with("bridge", bridge::Bridge(Arc::clone(host)))
        .with("host-local", host_local::HostLocal)
        .with("ptp", ptp::Ptp(Arc::clone(host)))
        .with("macvlan", macvlan::Macvlan(Arc::clone(host)))
        .with("static", fixed::Static)
        .with("tuning", tuning::Tuning)
        .with("bandwidth", bandwidth::Bandwidth)
        .with("firewall", firewall::Firewall(Arc::clone(host)))
        .with("portmap", portmap::Portmap(Arc::clone(host)))
}
