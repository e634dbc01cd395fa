//! `bowline job init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::terminal::say;

const EXAMPLE: &str = include_str!("example.nomad.hcl");

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it; the default is example.nomad.hcl
    #[arg(default_value = "example.nomad.hcl")]
    file: PathBuf,
    /// Leave out the comments
    #[arg(long)]
    short: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let lines = EXAMPLE.split_inclusive('\n');
    let text: String = lines.filter(|line| !(args.short && line.trim().starts_with('#'))).collect();
    let name = args.file.display();
    match File::create_new(&args.file).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("Job file \"{name}\" already exists")
        }
        written => written.with_context(|| format!("cannot write {name}"))?,
    }
    Ok(say(format_args!("Example job file written to {name}"))?)
}
