//! The agent: its configuration, its state, and its safe defaults.

mod configuration;
mod restarts;
mod safety;
