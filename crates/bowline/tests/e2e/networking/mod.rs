//! Real packets to and from allocations.

mod crowds;
mod host_networks;
mod names;
mod reach;
mod sharing;
