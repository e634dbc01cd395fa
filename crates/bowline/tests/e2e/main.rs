//! Stories that drive the real binary, each on a throw-away host.

mod cli;
mod harness;
mod up;
