//! The built-in CNI plugins. Internal to Bowline.
//!
//! They take the reference plugins' configuration keys, and refuse by name those that they cannot
//! honour. Keys of their own are in an object called `bowline`.

mod bridge;
mod container;
mod doomed;
mod drop_in;
mod error;
mod firewall;
mod host;
mod host_local;
mod ipam;
mod loopback;
mod masquerade;
mod names;
mod portmap;
mod reference;
mod sandbox;
mod veth;

use std::sync::Arc;

pub use drop_in::{REFERENCE_VERSION, dispatch, kinds};
pub use error::Error;
pub use host::{BridgeSpec, Host, InUse, OtherAddresses};
pub use names::{is_host_veth, veth_name};

/// A runtime with every built-in plugin, working on `host`.
pub fn runtime(host: &Arc<Host>) -> cni::Runtime {
    cni::Runtime::default()
        .with("loopback", loopback::Loopback)
        .with("bridge", bridge::Bridge(Arc::clone(host)))
        .with("host-local", host_local::HostLocal::default())
        .with("firewall", firewall::Firewall(Arc::clone(host)))
        .with("portmap", portmap::Portmap(Arc::clone(host)))
}
