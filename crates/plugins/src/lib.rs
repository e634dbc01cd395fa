//! The built-in CNI plugins. Internal to Bowline.
//!
//! They take the reference plugins' configuration keys, and refuse by name those that they cannot
//! honour. Keys of their own are in an object called `bowline`.

mod bridge;
mod error;
mod firewall;
mod host;
mod host_local;
mod loopback;
mod names;
mod portmap;
mod sandbox;

use std::sync::Arc;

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
