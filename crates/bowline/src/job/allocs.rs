//! `bowline job allocs`.

use std::cmp::Reverse;

use anyhow::Result;
use api::view::AllocationStub;
use serde_json::Value;

use crate::client::Route;
use crate::deployment::find_job;
use crate::flags::Listing;
use crate::show::{self, Listed};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: String,
    /// Include the allocations of an earlier job that had the same id
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (client, id) = find_job(&args.listing.connection, &args.job)?;
    let route = Route::new(&["job", &id, "allocations"]).with("all", args.all);
    let mut allocs: Vec<Value> = client.get(route)?;
    allocs.sort_by_key(|alloc| Reverse(alloc["CreateIndex"].as_u64()));
    if args.listing.json {
        return show::print_json(&allocs);
    }
    let allocs: Vec<AllocationStub> = serde_json::from_value(allocs.into())?;
    Ok(say(match allocs.is_empty() {
        true => "No allocations placed".to_owned(),
        false => AllocationStub::table(&allocs, args.listing.style),
    })?)
}
