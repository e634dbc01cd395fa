//! Configuration as an operator writes it, through the crate's public API.

mod addresses;
mod cluster;
mod discovery;
mod harness;
mod keys;
mod merging;
mod networks;
mod overlay;
mod security;
mod syntax;
mod templates;
mod values;
