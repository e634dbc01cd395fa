//! Flags that many commands share.

use crate::client::Connection;
use crate::show::Style;

/// For a command that shows something with no ids or times in it.
#[derive(clap::Args)]
pub(crate) struct Showing {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

/// For a command that shows ids or times.
#[derive(clap::Args)]
pub(crate) struct Listing {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) style: Style,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

/// For a command that changes something, and follows what comes of that.
#[derive(clap::Args)]
pub(crate) struct Following {
    /// Return as soon as the change is stored, without following what comes of it
    #[arg(long)]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) style: Style,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

/// The value of a flag such as `-meta`.
pub(crate) fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}
