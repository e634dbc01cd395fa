//! `bowline deployment`, and the `job` commands that are about deployments.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::{Context, Result};
use api::view::{
    Deployment, DeploymentUpdateResponse, FailRequest, JobStub, PauseRequest, PromoteRequest,
};
use serde::Serialize;
use serde_json::Value;

use crate::client::{Client, Connection, Paging, Route};
use crate::flags::{Following, Listing};
use crate::job::progress::Progress;
use crate::job::rollout;
use crate::show::{self, Listed, Style, deployment::describe};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List deployments
    List {
        #[command(flatten)]
        paging: Paging,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show a deployment
    Status {
        /// A deployment's id, or the start of one
        deployment: String,
        /// Follow it until it is over, as "job run" does
        #[arg(long, conflicts_with = "json")]
        monitor: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Let a deployment go on past its healthy canaries
    Promote {
        /// A deployment's id, or the start of one
        deployment: String,
        #[command(flatten)]
        promotion: Promotion,
    },
    /// End a deployment as failed; with auto_revert, the job is rolled back
    Fail(Order),
    /// Hold a deployment where it is
    Pause(Order),
    /// Let a paused deployment go on
    Resume(Order),
}

#[derive(clap::Args)]
pub(crate) struct Order {
    /// A deployment's id, or the start of one
    deployment: String,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub(crate) struct Promotion {
    /// Promote only this group; may be repeated
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub(crate) struct OfJobArgs {
    /// A job's id, or the start of one
    job: String,
    /// Show only the newest, in full
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub(crate) struct PromoteJobArgs {
    /// A job's id, or the start of one
    job: String,
    #[command(flatten)]
    promotion: Promotion,
}

pub(crate) fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::List { paging, listing } => {
            let route = Route::new(&["deployments"]).with("reverse", true);
            paging.list(&listing.connection.client()?, route, |all| list(all, &listing))?;
        }
        Command::Status { deployment, monitor, listing } => {
            let (client, found) = find(&listing.connection, &deployment)?;
            if monitor {
                return rollout::follow(
                    &Progress { client: &client, style: listing.style },
                    &found,
                );
            }
            show_one(&client, &found, &listing)?;
        }
        Command::Promote { deployment, promotion } => {
            let (client, found) = find(&promotion.following.connection, &deployment)?;
            return promote(&client, &found, promotion);
        }
        Command::Fail(order) => return fail(&order),
        Command::Pause(order) => _ = pause(&order, true)?,
        Command::Resume(order) => {
            let (client, evaluation) = pause(&order, false)?;
            return rollout::follow_change(&order.following, &client, &evaluation);
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn of_job(args: &OfJobArgs) -> Result<()> {
    let (client, job) = find_job(&args.listing.connection, &args.job)?;
    if args.latest {
        return show_one(&client, &latest(&client, &job)?, &args.listing);
    }
    list(client.get(Route::new(&["job", &job, "deployments"]))?, &args.listing)
}

pub(crate) fn promote_job(args: PromoteJobArgs) -> Result<ExitCode> {
    let (client, job) = find_job(&args.promotion.following.connection, &args.job)?;
    promote(&client, &latest(&client, &job)?, args.promotion)
}

/// The job's whole id, and a client for its namespace.
pub(crate) fn find_job(connection: &Connection, prefix: &str) -> Result<(Client, String)> {
    let client = connection.client()?;
    let job: JobStub = client.one(prefix)?;
    Ok((client.within(&job.namespace), job.id))
}

fn find(connection: &Connection, prefix: &str) -> Result<(Client, Deployment)> {
    let client = connection.client()?;
    let found: Deployment = client.one(prefix)?;
    Ok((client.within(&found.namespace), found))
}

fn latest(client: &Client, job: &str) -> Result<Deployment> {
    let found: Option<Deployment> = client.get(Route::new(&["job", job, "deployment"]))?;
    found.with_context(|| format!("job {job:?} has no deployments"))
}

fn list(mut all: Vec<Value>, listing: &Listing) -> Result<()> {
    all.sort_by_key(|each| Reverse(each["CreateIndex"].as_u64()));
    if listing.json {
        return show::print_json(&all);
    }
    let all: Vec<Deployment> = serde_json::from_value(all.into())?;
    Ok(say(match all.is_empty() {
        true => "No deployments found".to_owned(),
        false => Deployment::table(&all, listing.style),
    })?)
}

fn show_one(client: &Client, found: &Deployment, listing: &Listing) -> Result<()> {
    if listing.json {
        return show::print_json(&client.get::<Value>(Route::new(&["deployment", &found.id]))?);
    }
    Ok(say(describe(found, listing.style))?)
}

fn send(
    client: &Client,
    verb: &str,
    id: &str,
    request: &impl Serialize,
) -> Result<DeploymentUpdateResponse> {
    let answer = client.put(Route::new(&["deployment", verb, id]), request);
    answer.with_context(|| format!("cannot change deployment {:?}", Style::default().id(id)))
}

fn promote(client: &Client, found: &Deployment, promotion: Promotion) -> Result<ExitCode> {
    let Promotion { group: groups, following } = promotion;
    let (deployment_id, all) = (found.id.clone(), groups.is_empty());
    let request = PromoteRequest { deployment_id, all, groups, promoted_at: 0 };
    let answer = send(client, "promote", &found.id, &request)?;
    say(format_args!("Deployment {:?} promoted", found.id))?;
    rollout::follow_change(&following, client, &answer.eval_id)
}

fn fail(order: &Order) -> Result<ExitCode> {
    let (client, Deployment { id, .. }) = find(&order.following.connection, &order.deployment)?;
    let answer = send(&client, "fail", &id, &FailRequest { deployment_id: id.clone() })?;
    let Some(version) = answer.reverted_job_version else {
        say(format_args!("Deployment {id:?} failed"))?;
        return Ok(ExitCode::SUCCESS);
    };
    say(format_args!("Deployment {id:?} failed. Auto-reverted to job version {version}."))?;
    rollout::follow_change(&order.following, &client, &answer.eval_id)
}

/// Gives the evaluation's id.
fn pause(order: &Order, pause: bool) -> Result<(Client, String)> {
    let (client, Deployment { id, .. }) = find(&order.following.connection, &order.deployment)?;
    let answer = send(&client, "pause", &id, &PauseRequest { deployment_id: id.clone(), pause })?;
    say(format_args!("Deployment {id:?} {}", if pause { "paused" } else { "resumed" }))?;
    Ok((client, answer.eval_id))
}
