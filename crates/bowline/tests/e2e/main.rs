//! Stories that drive the real binary, each on a throw-away host.

mod access;
mod agent;
mod api;
mod artifacts;
mod bad_input;
mod cli;
mod cluster;
mod cni_networks;
mod connect;
mod deployments;
mod dns;
mod docker;
mod drop_in;
mod harness;
mod kinds;
mod networking;
mod nodes;
mod nomad_cli;
mod overlay;
mod recovery;
mod repair;
mod scheduling;
mod services;
mod tasks;
mod templates;
mod up;
