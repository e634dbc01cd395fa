//! `bowline alloc checks`, and the same in brief for `alloc status`.

use std::collections::BTreeMap;

use anyhow::Result;
use api::view::{AllocationStub, CheckResult};

use crate::client::{self, Client, Route};
use crate::flags::Listing;
use crate::show::{self, pairs, row, section, table, units};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one
    allocation: String,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn fetch(
    client: &Client,
    id: &str,
) -> Result<BTreeMap<String, CheckResult>, client::Error> {
    client.get(Route::new(&["client", "allocation", id, "checks"]))
}

fn in_order(results: BTreeMap<String, CheckResult>) -> Vec<CheckResult> {
    let mut results: Vec<_> = results.into_values().collect();
    results.sort_by(|a, b| (&a.service, &a.check).cmp(&(&b.service, &b.check)));
    results
}

fn task(result: &CheckResult) -> &str {
    if result.task.is_empty() { "(group)" } else { &result.task }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.listing.connection.client()?;
    let results = fetch(&client, &client.one::<AllocationStub>(&args.allocation)?.id)?;
    if args.listing.json {
        return show::print_json(&results);
    }
    say(format_args!("Status of {} Service Checks", results.len()))?;
    for it in in_order(results) {
        let mut rows = vec![
            row!["ID", args.listing.style.id(&it.id)],
            row!["Name", it.check],
            row!["Group", it.group],
            row!["Task", task(&it)],
            row!["Service", it.service],
            row!["Status", it.status],
        ];
        rows.extend((it.status_code != 0).then(|| row!["StatusCode", it.status_code]));
        rows.extend([
            row!["Mode", it.mode],
            row!["Timestamp", units::date(it.timestamp.saturating_mul(1_000_000_000))],
            row!["Output", it.output],
        ]);
        say(format_args!("\n{}", pairs(rows)))?;
    }
    Ok(())
}

/// Empty if it has none, or its node cannot be asked.
pub(super) fn summary(client: &Client, id: &str) -> String {
    let results = in_order(fetch(client, id).unwrap_or_default());
    if results.is_empty() {
        return String::new();
    }
    let rows = results.iter().map(|it| {
        let output = if it.status == "success" { "" } else { &it.output };
        row![it.service, task(it), it.check, it.mode, it.status, output]
    });
    section(
        "Service Checks:",
        &table(&["Service", "Task", "Name", "Mode", "Status", "Output"], rows),
    )
}
