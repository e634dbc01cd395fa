//! `bowline eval status` and `bowline eval list`.

use std::process::ExitCode;

use anyhow::Result;
use api::view::Evaluation;
use model::{EvalStatus, Word};
use serde_json::Value;

use crate::client::{Paging, Route};
use crate::flags::Listing;
use crate::job::progress::Progress;
use crate::show::{self, Listed, Style, pairs, placement, row, section, units};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show an evaluation, and what it could not place
    Status(StatusArgs),
    /// List evaluations
    List(ListArgs),
}

#[derive(clap::Args)]
pub(crate) struct StatusArgs {
    /// An evaluation's id, or the start of one
    evaluation: String,
    /// Follow it until it has run, as "job run" does
    #[arg(long, conflicts_with = "json")]
    monitor: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// List only those of this job
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// List only those in this status
    #[arg(long, value_parser = EvalStatus::words().collect::<Vec<_>>())]
    status: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    listing: Listing,
}

pub(crate) fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status(args),
        Command::List(args) => list(args).map(|()| ExitCode::SUCCESS),
    }
}

fn status(args: &StatusArgs) -> Result<ExitCode> {
    let client = args.listing.connection.client()?;
    let eval: Evaluation = client.one(&args.evaluation)?;
    if args.monitor {
        return Ok(Progress { client: &client, style: args.listing.style }
            .follow_evaluation(&eval.id)?
            .code);
    }
    let route = Route::new(&["evaluation", &eval.id]);
    if args.listing.json {
        show::print_json(&client.get::<Value>(route)?)?;
    } else {
        say(describe(&eval, args.listing.style))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn list(args: &ListArgs) -> Result<()> {
    let route = Route::new(&["evaluations"])
        .with("reverse", true)
        .with("job", args.job.as_deref().unwrap_or_default())
        .with("status", args.status.as_deref().unwrap_or_default());
    args.paging.list(&args.listing.connection.client()?, route, |evals: Vec<Value>| {
        if args.listing.json {
            return show::print_json(&evals);
        }
        let evals: Vec<Evaluation> = serde_json::from_value(evals.into())?;
        Ok(say(if evals.is_empty() {
            "No evals found".to_owned()
        } else {
            Evaluation::table(&evals, args.listing.style)
        })?)
    })
}

pub(crate) fn describe(eval: &Evaluation, style: Style) -> String {
    let description = [&eval.status_description, &eval.status].into_iter().find(|s| !s.is_empty());
    let mut rows = vec![
        row!["ID", style.id(&eval.id)],
        row!["Create Time", style.moment(eval.create_time)],
        row!["Modify Time", style.moment(eval.modify_time)],
        row!["Status", eval.status],
        row!["Status Description", description.map_or("", String::as_str)],
        row!["Type", eval.r#type],
        row!["TriggeredBy", eval.triggered_by],
        row!["Job ID", eval.job_id],
        row!["Namespace", eval.namespace],
        row!["Priority", eval.priority],
        row!["Placement Failures", !eval.failed_groups.is_empty()],
        row!["Previous Eval", style.id(&eval.previous_eval)],
        row!["Blocked Eval", style.id(&eval.blocked_eval)],
    ];
    if eval.wait_until.is_some_and(|time| time.as_second() > 0) {
        rows.push(row!["Wait Until", units::optional_date(eval.wait_until)]);
    }
    match placement::failures(&eval.failed_groups).join("\n\n") {
        none if none.is_empty() => pairs(rows),
        failures => pairs(rows) + &section("Failed Placements", &failures),
    }
}
