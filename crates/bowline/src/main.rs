//! The `bowline` program: its command line, and the wiring of an agent.

mod access;
mod agent;
mod alloc;
mod cli;
mod client;
mod cni;
mod deployment;
mod doctor;
mod eval;
mod flags;
mod intention;
mod job;
mod kv;
mod node;
mod operator;
mod partition;
mod service;
mod show;
mod status;
mod system;
mod terminal;
mod up;
mod var;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Every installed plugin and every task's shim is this program too, and must start quickly.
    if let Some(code) = plugins::dispatch() {
        return code;
    }
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    linux::nss::use_built_in_services();
    if let Some(code) =
        shim::dispatch().or_else(artifacts::dispatch).or_else(mesh::dispatch).or_else(dns::dispatch)
    {
        return code;
    }
    cli::run(std::env::args_os().skip(1))
}
