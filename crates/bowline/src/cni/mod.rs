//! `bowline cni`.

mod install;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install the built-in plugins in a folder, for other runtimes to use
    Install(install::Args),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Install(args) => install::run(&args),
    }
}
