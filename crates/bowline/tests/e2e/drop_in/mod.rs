//! The plugins as executables, under another runtime.

mod chain;
mod differential;
mod faults;
mod install;
mod keys;
mod kills;
mod lists;
mod macvlan;
mod ptp;
mod runtimes;
mod swap;
mod verbs;
