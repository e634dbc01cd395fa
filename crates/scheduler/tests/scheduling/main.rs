//! The scheduler, driven as a server drives it.
#![allow(clippy::unwrap_used)]

mod absence;
mod audit;
mod audit_faults;
mod build;
mod checker;
mod constraints;
mod cores;
mod drains;
mod edits;
mod failures;
mod machines;
mod placement;
mod ports;
mod preferences;
mod properties;
mod simulation;
mod system;
mod world;
