//! `bowline kv`, which follows `consul kv`.

use std::fs::File;
use std::io::{Read, stdin};

use anyhow::{Context, Result, ensure};
use api::view::KeyPair;
use base64::prelude::*;
use model::{Index, MAX_KEY_BYTES, MAX_VALUE_BYTES};
use serde::{Deserialize, Serialize};

use crate::client::{Client, Connection, Route};
use crate::show;
use crate::terminal::{self, say};

const MAX_INPUT_BYTES: u64 = 256 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a key
    Put(PutArgs),
    /// Print a key's value, or list keys
    Get(GetArgs),
    /// Delete a key, or all that start so
    Delete(DeleteArgs),
    /// Write the keys that "kv export" or "consul kv export" printed
    Import(ImportArgs),
    /// Print keys as JSON
    Export(ExportArgs),
}

#[derive(clap::Args)]
pub(crate) struct PutArgs {
    /// The key
    key: String,
    /// The value, @FILE, or - for standard input
    value: Option<String>,
    /// A number to keep with it
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    flags: u64,
    /// Write it only if this is its modify index; 0 means that it must not exist
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct GetArgs {
    /// The key, or the start of those to list
    #[arg(required_unless_present_any = ["recurse", "keys"])]
    key: Option<String>,
    /// Print every key that starts so, with its value
    #[arg(long)]
    recurse: bool,
    /// Print only names, each up to its next /
    #[arg(long, conflicts_with = "recurse")]
    keys: bool,
    /// Print JSON, with the indexes
    #[arg(long, conflicts_with = "keys")]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    /// The key
    key: String,
    /// Delete every key that starts so
    #[arg(long)]
    recurse: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct ImportArgs {
    /// The JSON, @FILE, or - for standard input
    data: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct ExportArgs {
    /// The start of the keys to print
    prefix: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// One entry of `consul kv export`.
#[derive(Serialize, Deserialize)]
struct Exported {
    key: String,
    #[serde(default)]
    flags: u64,
    /// In base64.
    value: String,
}

pub(crate) fn run(command: &Command) -> Result<()> {
    match command {
        Command::Put(args) => put(args),
        Command::Get(args) => get(args),
        Command::Delete(args) => delete(args),
        Command::Import(args) => import(args),
        Command::Export(args) => export(args),
    }
}

fn route(key: &str) -> Route {
    Route::new(&["kv", key.trim_start_matches('/')])
}

fn input(argument: &str) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = match argument.strip_prefix('@') {
        Some(path) => Box::new(File::open(path).with_context(|| format!("cannot read {path}"))?),
        None if argument == "-" => Box::new(stdin()),
        None => return Ok(argument.into()),
    };
    let mut bytes = Vec::new();
    let length = source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes);
    let length = length.with_context(|| format!("cannot read {argument}"))? as u64;
    ensure!(length <= MAX_INPUT_BYTES, "{argument} is larger than {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(bytes)
}

fn require_room(key: &str, value: &[u8]) -> Result<()> {
    let most = MAX_VALUE_BYTES >> 10;
    ensure!(value.len() <= MAX_VALUE_BYTES, "the value of {key:?} is larger than {most} KiB");
    Ok(())
}

fn put(args: &PutArgs) -> Result<()> {
    let (key, value) = (&args.key, input(args.value.as_deref().unwrap_or_default())?);
    require_room(key, &value)?;
    let route = route(key).with("flags", args.flags);
    let route = args.check_index.into_iter().fold(route, |route, index| route.with("cas", index));
    let is_written: bool = args.connection.client()?.put_bytes(route, value)?;
    ensure!(is_written, "{key:?} was not written: it has another modify index");
    Ok(say(format_args!("Success! Data written to: {key}"))?)
}

fn under(client: &Client, prefix: &str) -> Result<Vec<KeyPair>> {
    Ok(client.find(route(prefix).with("recurse", true))?.unwrap_or_default())
}

fn get(args: &GetArgs) -> Result<()> {
    let (client, key) = (args.connection.client()?, args.key.as_deref().unwrap_or_default());
    if args.keys {
        let names: Option<Vec<String>> =
            client.find(route(key).with("keys", true).with("separator", '/'))?;
        return Ok(names.iter().flatten().try_for_each(say)?);
    }
    let found = match args.recurse {
        true => under(&client, key)?,
        false => client.find(route(key))?.with_context(|| format!("No key exists at: {key}"))?,
    };
    if args.json {
        return show::print_json(&found);
    }
    for pair in found {
        let name = if args.recurse { format!("{}:", pair.key) } else { String::new() };
        let value = BASE64_STANDARD.decode(pair.value.unwrap_or_default())?;
        terminal::write(&[name.as_bytes(), &value, b"\n"].concat())?;
    }
    Ok(())
}

fn delete(DeleteArgs { key, recurse, connection }: &DeleteArgs) -> Result<()> {
    let (route, what) = match recurse {
        true => (route(key).with("recurse", true), "keys with prefix"),
        false => (route(key), "key"),
    };
    connection.client()?.delete::<bool>(route)?;
    Ok(say(format_args!("Success! Deleted {what}: {key}"))?)
}

/// All of it is checked before any is written.
fn import(args: &ImportArgs) -> Result<()> {
    let data = input(&args.data)?;
    let json = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&data);
    let entries: Vec<Exported> = serde_json::from_slice(json)
        .context("cannot read the keys, which should be as \"kv export\" prints them")?;
    let decode = |Exported { key, flags, value }| {
        let length = key.trim_start_matches('/').len();
        let is_key = (1..=MAX_KEY_BYTES).contains(&length) && !key.contains(char::is_control);
        ensure!(is_key, "{key:?} cannot be a key");
        let value = BASE64_STANDARD.decode(value).ok();
        let value = value.with_context(|| format!("the value of {key:?} is not in base64"))?;
        require_room(&key, &value).map(|()| (key, flags, value))
    };
    let entries: Vec<_> = entries.into_iter().map(decode).collect::<Result<_>>()?;
    let client = args.connection.client()?;
    for (key, flags, value) in entries {
        client.put_bytes::<bool>(route(&key).with("flags", flags), value)?;
        say(format_args!("Imported: {key}"))?;
    }
    Ok(())
}

fn export(args: &ExportArgs) -> Result<()> {
    let found = under(&args.connection.client()?, args.prefix.as_deref().unwrap_or_default())?;
    let entry = |KeyPair { key, flags, value, .. }| Exported {
        key,
        flags,
        value: value.unwrap_or_default(),
    };
    show::print_json(&found.into_iter().map(entry).collect::<Vec<_>>())
}
