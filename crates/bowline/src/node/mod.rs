//! `bowline node`.

mod drain;
pub(crate) mod status;

use anyhow::Result;

use crate::partition;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show a node, or list them all
    Status(status::Args),
    /// Move a node's allocations elsewhere, and give it no more
    Drain(drain::DrainArgs),
    /// Say whether a node may be given new allocations
    Eligibility(drain::EligibilityArgs),
    /// Forget a node that is not connected, and give up its allocations at once
    Purge(drain::Target),
    /// Create, examine and delete node pools
    #[command(subcommand)]
    Pool(partition::PoolCommand),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Status(args) => status::run(&args),
        Command::Drain(args) => drain::drain(&args),
        Command::Eligibility(args) => drain::eligibility(&args),
        Command::Purge(target) => drain::purge(&target),
        Command::Pool(command) => partition::pool(command),
    }
}
