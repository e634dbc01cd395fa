//! `bowline service`.

use std::collections::BTreeSet;

use anyhow::Result;
use api::view::{ServiceList, ServiceRegistration};

use crate::client::{Paging, Route};
use crate::flags::{Listing, Showing};
use crate::show::{self, pairs, row, table};
use crate::terminal::say;

const NONE: &str = "No service registrations found";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the services in the catalog
    List(Showing),
    /// Show where a service's instances are, and how well
    Info(InfoArgs),
}

#[derive(clap::Args)]
pub(crate) struct InfoArgs {
    /// The service's name
    service: String,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn run(command: &Command) -> Result<()> {
    match command {
        Command::List(args) => list(args),
        Command::Info(args) => info(args),
    }
}

fn tags(tags: &[String]) -> String {
    format!("[{}]", tags.join(","))
}

fn list(args: &Showing) -> Result<()> {
    let lists: Vec<ServiceList> = args.connection.client()?.get(Route::new(&["services"]))?;
    if args.json {
        return show::print_json(&lists);
    }
    let all = lists.iter().flat_map(|list| list.services.iter().map(move |it| (list, it)));
    Ok(say(match lists.len() {
        0 => NONE.to_owned(),
        1 => {
            let rows = all.map(|(_, it)| row![it.service_name, tags(&it.tags)]);
            table(&["Service Name", "Tags"], rows)
        }
        _ => {
            let rows = all.map(|(list, it)| row![it.service_name, list.namespace, tags(&it.tags)]);
            table(&["Service Name", "Namespace", "Tags"], rows)
        }
    })?)
}

fn info(args: &InfoArgs) -> Result<()> {
    let route = Route::new(&["service", &args.service]);
    args.paging.list(&args.listing.connection.client()?, route, |found| print(args, found))
}

fn print(args: &InfoArgs, found: Vec<ServiceRegistration>) -> Result<()> {
    if args.listing.json {
        return show::print_json(&found);
    }
    let address = |it: &ServiceRegistration| match it.port {
        0 => it.address.clone(),
        port => model::host_and_port(&it.address, port),
    };
    let has_namespaces = found.iter().map(|it| &it.namespace).collect::<BTreeSet<_>>().len() > 1;
    Ok(say(if found.is_empty() {
        NONE.to_owned()
    } else if args.listing.style.verbose || has_namespaces {
        let describe = |it: &ServiceRegistration| {
            pairs([
                row!["ID", it.id],
                row!["Service Name", it.service_name],
                row!["Namespace", it.namespace],
                row!["Job ID", it.job_id],
                row!["Alloc ID", it.alloc_id],
                row!["Node ID", it.node_id],
                row!["Datacenter", it.datacenter],
                row!["Address", address(it)],
                row!["Tags", tags(&it.tags)],
                row!["Health", it.health],
            ])
        };
        found.iter().map(describe).collect::<Vec<_>>().join("\n\n")
    } else {
        let rows = found.iter().map(|it| {
            let (node, alloc) =
                (args.listing.style.id(&it.node_id), args.listing.style.id(&it.alloc_id));
            row![it.job_id, address(it), tags(&it.tags), node, alloc, it.health]
        });
        table(&["Job ID", "Address", "Tags", "Node ID", "Alloc ID", "Health"], rows)
    })?)
}
