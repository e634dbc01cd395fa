//! The plugins as executables, under another runtime.

mod chain;
mod faults;
mod install;
mod keys;
mod kills;
mod swap;
mod verbs;
