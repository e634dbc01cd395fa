//! `bowline namespace` and `bowline node pool`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use api::view::{JobStub, NodeStub, Partition};
use model::PartitionKind::{self, Namespace, NodePool};

use crate::client::{Client, Connection, Paging, Route};
use crate::flags::Showing;
use crate::job;
use crate::show::{self, Listed, Style, pairs, row, section, table};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum NamespaceCommand {
    /// Create or update a namespace
    Apply(ApplyArgs),
    /// List namespaces
    List(Paged<Showing>),
    /// Show a namespace
    Status(OneArgs),
    /// Print a namespace as JSON
    Inspect(OneArgs),
    /// Delete a namespace in which nothing runs
    Delete(DeleteArgs),
}

#[derive(clap::Subcommand)]
pub(crate) enum PoolCommand {
    /// Create or update a node pool
    Apply(ApplyArgs),
    /// List node pools
    List(Paged<Showing>),
    /// Show a node pool
    Info(OneArgs),
    /// Delete a node pool that has no nodes, and in which nothing runs
    Delete(DeleteArgs),
    /// List a pool's nodes
    Nodes(Paged<OneArgs>),
    /// List a pool's jobs
    Jobs(Paged<OneArgs>),
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    /// A name, or a specification file; - is standard input
    input: String,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The input is a file of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct OneArgs {
    /// A name, or the start of one
    name: String,
    #[command(flatten)]
    list: Showing,
}

#[derive(clap::Args)]
pub(crate) struct Paged<T: clap::Args> {
    #[command(flatten)]
    args: T,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    /// The whole name
    name: String,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn namespace(command: NamespaceCommand) -> Result<()> {
    match command {
        NamespaceCommand::Apply(args) => apply(Namespace, &args),
        NamespaceCommand::List(args) => list(Namespace, &args),
        NamespaceCommand::Status(args) => describe(Namespace, &args, args.list.json),
        NamespaceCommand::Inspect(args) => describe(Namespace, &args, true),
        NamespaceCommand::Delete(args) => delete(Namespace, &args),
    }
}

pub(crate) fn pool(command: PoolCommand) -> Result<()> {
    match command {
        PoolCommand::Apply(args) => apply(NodePool, &args),
        PoolCommand::List(args) => list(NodePool, &args),
        PoolCommand::Info(args) => describe(NodePool, &args, args.list.json),
        PoolCommand::Delete(args) => delete(NodePool, &args),
        PoolCommand::Nodes(args) => members(&args, "nodes", NodeStub::table),
        PoolCommand::Jobs(args) => members::<JobStub>(&args, "jobs", job::status::list),
    }
}

pub(crate) fn put(client: &Client, kind: PartitionKind, partition: &Partition) -> Result<()> {
    let sent = client.put(route(kind, &partition.name), partition);
    sent.with_context(|| format!("cannot apply the {kind} {:?}", partition.name))
}

fn route(kind: PartitionKind, name: &str) -> Route {
    match kind {
        Namespace => Route::new(&["namespace", name]),
        NodePool => Route::new(&["node", "pool", name]),
    }
}

fn list_route(kind: PartitionKind) -> Route {
    Route::new(if kind == Namespace { &["namespaces"] } else { &["node", "pools"] })
}

fn find(client: &Client, kind: PartitionKind, prefix: &str) -> Result<Partition> {
    let mut found: Vec<Partition> = client.get(list_route(kind))?;
    let is_exact = found.iter().any(|each| each.name == prefix);
    found.retain(|each| each.name == prefix || (!is_exact && each.name.starts_with(prefix)));
    if found.len() > 1 {
        bail!("Prefix matched multiple {kind}s\n\n{}", listing(&found));
    }
    found.pop().with_context(|| format!("No {kind} with prefix {prefix:?} found"))
}

fn apply(kind: PartitionKind, args: &ApplyArgs) -> Result<()> {
    let (client, input) = (args.connection.client()?, &args.input);
    let is_file = args.json || input == "-" || input.contains(['.', '/']);
    let mut partition = if is_file || Path::new(input).is_file() {
        let text = jobspec::read(Path::new(input))?;
        specified(kind, &text).with_context(|| format!("cannot read {input}"))?
    } else {
        let all: Vec<Partition> = client.get(list_route(kind))?;
        let known = all.into_iter().find(|each| each.name == *input);
        known.unwrap_or_else(|| Partition { name: input.clone(), ..Partition::default() })
    };
    partition.description = args.description.clone().unwrap_or(partition.description);
    put(&client, kind, &partition)?;
    Ok(say(format_args!("Successfully applied {kind} {:?}!", partition.name))?)
}

/// Reads HCL or JSON. A node pool's fields may stand in a block, `node_pool "NAME"`.
fn specified(kind: PartitionKind, text: &str) -> Result<Partition> {
    let mut partition = Partition::default();
    for (path, value) in config::read_fields(text).map_err(|fault| anyhow!(fault))? {
        let mut path = &path[..];
        if let [block, name, rest @ ..] = path
            && (kind, block.as_str()) == (NodePool, "node_pool")
        {
            if !partition.name.is_empty() && partition.name != *name {
                bail!("it has more than one node pool");
            }
            (partition.name, path) = (name.clone(), rest);
        }
        let Some((key, inner)) = path.split_first() else { continue };
        match (key.to_lowercase().as_str(), inner) {
            ("name", []) => partition.name = value,
            ("description", []) => partition.description = value,
            ("meta", [key]) => _ = partition.meta.insert(key.clone(), value),
            ("createindex" | "modifyindex" | "hash", []) => {}
            _ if value.is_empty() => {}
            _ => bail!("`{}` is not supported by this version of Bowline", path.join(".")),
        }
    }
    anyhow::ensure!(!partition.name.is_empty(), "it does not name the {kind}");
    Ok(partition)
}

fn listing(all: &[Partition]) -> String {
    table(&["Name", "Description"], all.iter().map(|each| row![each.name, each.description]))
}

fn list(kind: PartitionKind, Paged { args, paging }: &Paged<Showing>) -> Result<()> {
    paging.list(&args.connection.client()?, list_route(kind), |all| {
        if args.json { show::print_json(&all) } else { Ok(say(listing(&all))?) }
    })
}

fn describe(kind: PartitionKind, args: &OneArgs, json: bool) -> Result<()> {
    let found = find(&args.list.connection.client()?, kind, &args.name)?;
    if json {
        return show::print_json(&found);
    }
    let mut text = pairs([row!["Name", found.name], row!["Description", found.description]]);
    if !found.meta.is_empty() {
        text += &section("Metadata", &pairs(found.meta.iter().map(|(key, it)| row![key, it])));
    }
    Ok(say(text)?)
}

fn delete(kind: PartitionKind, args: &DeleteArgs) -> Result<()> {
    args.connection.client()?.delete::<()>(route(kind, &args.name))?;
    Ok(say(format_args!("Successfully deleted {kind} {:?}!", args.name))?)
}

fn members<T: serde::de::DeserializeOwned + serde::Serialize>(
    Paged { args, paging }: &Paged<OneArgs>,
    what: &str,
    table: fn(&[T], Style) -> String,
) -> Result<()> {
    let client = args.list.connection.client()?;
    let pool = find(&client, NodePool, &args.name)?.name;
    paging.list(&client, Route::new(&["node", "pool", &pool, what]), |found| {
        if args.list.json {
            show::print_json(&found)
        } else {
            Ok(say(table(&found, Style::default()))?)
        }
    })
}
