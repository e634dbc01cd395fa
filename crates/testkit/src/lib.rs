//! Test hosts made of namespaces. Internal to Bowline.
//!
//! A test that touches the kernel wraps its body in [`isolated`].

mod etcd;
mod host;
mod isolation;
mod packets;
mod peers;
mod wait;

pub use etcd::Etcd;
pub use host::{HOST_IP, HOST_IP2, HOST_IPV6, Host, PEER_IP, PEER_IPV6, require};
pub use isolation::{isolated, setting};
pub use packets::{Answer, Echo, ask, ask_tcp, endpoint, in_namespace, is_silent};
pub use peers::{
    cnitool, consul, containerd, ctr, docker, etcd, kubelet, nomad, reference_plugins, traefik,
};
pub use wait::{eventually, wait_until};
