//! Sandboxes on a real kernel. `ip`, `nft`, `iptables` and `conntrack` are the judges.

mod firewalls;
mod harness;
mod lifecycle;
mod machine;
mod nat;
mod overlay;
mod ports;
