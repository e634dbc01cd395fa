//! Several machines as one cluster.

mod discord;
mod faults;
mod formats;
mod joining;
mod leadership;
mod mishaps;
mod snapshots;
mod watching;

use testkit::eventually;

use crate::harness::cluster::Machine;

/// Which of `servers` leads, once one does.
#[track_caller]
fn leader_of(servers: &[Machine]) -> usize {
    eventually("a leader", || servers.iter().position(Machine::leads))
}
