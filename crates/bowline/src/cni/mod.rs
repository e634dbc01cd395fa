//! `bowline cni`.

mod install;
mod manual;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the networks in cni_config_dir, with their plugins and problems
    List(manual::Setup),
    /// Attach a namespace to a network, and print the result
    Add(manual::Args),
    /// Detach a namespace from a network
    Del(manual::Args),
    /// Ask a network's plugins whether an attachment is as they made it
    Check(manual::Args),
    /// Remove what a network still holds for namespaces that are gone
    Gc(manual::GcArgs),
    /// Install the built-in plugins in a folder, for other runtimes to use
    Install(install::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::List(setup) => manual::list(&setup),
        Command::Add(args) => manual::add(&args),
        Command::Del(args) => manual::del(&args),
        Command::Check(args) => manual::check(&args),
        Command::Gc(args) => manual::gc(&args),
        Command::Install(args) => install::run(&args),
    }
}
