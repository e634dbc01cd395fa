//! Real packets to and from allocations.

mod host_networks;
mod names;
mod reach;
mod sharing;
