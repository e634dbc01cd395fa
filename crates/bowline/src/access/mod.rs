//! `bowline acl`.

mod policy;
mod token;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create the first management token
    Bootstrap(token::BootstrapArgs),
    /// Say what tokens may do
    #[command(subcommand)]
    Policy(policy::Command),
    /// Create, examine and delete tokens
    #[command(subcommand)]
    Token(token::Command),
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Bootstrap(args) => token::bootstrap(&args),
        Command::Policy(command) => policy::run(command),
        Command::Token(command) => token::run(command),
    }
}
