//! `bowline job history`, `revert`, `start` and `scale`: a job's versions, and new ones made from them.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use api::view::{JobVersions, RegisterResponse, RevertRequest, ScaleRequest, ScaleStatus};

use super::rollout;
use crate::client::{Client, Connection, Route};
use crate::deployment::find_job;
use crate::flags::Following;
use crate::show::diff::job_diff;
use crate::show::{self, pairs, row, units};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: String,
    /// Show how each version differs from the one before it
    #[arg(long = "p", conflicts_with = "json")]
    patches: bool,
    /// With -p, compare with this version instead
    #[arg(long, value_name = "NUMBER", requires = "patches")]
    diff_version: Option<u64>,
    /// Show only this version
    #[arg(long, value_name = "NUMBER")]
    version: Option<u64>,
    /// Print the whole jobs, as JSON
    #[arg(long, alias = "full")]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct RevertArgs {
    /// A job's id, or the start of one
    job: String,
    /// The version to go back to; "job history" lists them
    version: u64,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub(crate) struct StartArgs {
    /// A job's id, or the start of one
    job: String,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub(crate) struct ScaleArgs {
    /// A job's id, or the start of one
    job: String,
    /// The group, which a job with only one need not name; then its new count
    #[arg(required = true, num_args = 1..=2, value_name = "[GROUP] COUNT")]
    target: Vec<String>,
    /// Scale it only if the stored job has this modify index
    #[arg(long, value_name = "INDEX")]
    check_index: Option<u64>,
    #[command(flatten)]
    following: Following,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (client, id) = find_job(&args.connection, &args.job)?;
    let mut route = Route::new(&["job", &id, "versions"]).with("diffs", args.patches);
    if let Some(number) = args.diff_version {
        route = route.with("diff_version", number);
    }
    let JobVersions { versions, diffs } = client.get(route)?;
    let mut shown: Vec<_> = versions.iter().enumerate().collect();
    if let Some(number) = args.version {
        shown.retain(|(_, job)| job.version == Some(number));
        ensure!(!shown.is_empty(), "job {id:?} has no version {number}");
    }
    match (&shown[..], args.version) {
        ([(_, job)], Some(_)) if args.json => return show::print_json(job),
        _ if args.json => return show::print_json(&versions),
        _ => {}
    }
    let entries = shown.into_iter().map(|(position, job)| {
        let overview = pairs([
            row!["Version", job.version.unwrap_or_default()],
            row!["Stable", job.stable.unwrap_or_default()],
            row!["Submit Date", units::date(job.submit_time.unwrap_or_default())],
        ]);
        match diffs.get(position) {
            Some(diff) => format!("{overview}\nDiff        =\n{}", job_diff(diff, false)),
            None => overview,
        }
    });
    Ok(say(entries.collect::<Vec<_>>().join("\n\n"))?)
}

pub(crate) fn revert(args: &RevertArgs) -> Result<ExitCode> {
    let (client, id) = find_job(&args.following.connection, &args.job)?;
    let request = RevertRequest {
        job_id: id.clone(),
        job_version: args.version,
        enforce_prior_version: None,
    };
    let answer = client.put::<RegisterResponse>(Route::new(&["job", &id, "revert"]), &request);
    let answer = answer.with_context(|| format!("cannot revert job {id:?}"))?;
    let done = format!("Job {id:?} reverted to version {}", args.version);
    conclude(&done, &args.following, &client, &answer)
}

/// A stop is a version of its own, so this reverts to the one before it.
pub(crate) fn start(args: &StartArgs) -> Result<ExitCode> {
    let (client, id) = find_job(&args.following.connection, &args.job)?;
    let JobVersions { versions, .. } = client.get(Route::new(&["job", &id, "versions"]))?;
    let running = versions.iter().find(|job| job.stop != Some(true)).and_then(|job| job.version);
    let job_version = running
        .with_context(|| format!("every kept version of job {id:?} is stopped; run its file"))?;
    let newest = versions.first().and_then(|job| job.version);
    if newest == running {
        say(format_args!("Job {id:?} is not stopped"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let request = RevertRequest { job_id: id.clone(), job_version, enforce_prior_version: newest };
    let answer = client.put::<RegisterResponse>(Route::new(&["job", &id, "revert"]), &request);
    let answer = answer.with_context(|| format!("cannot start job {id:?}"))?;
    conclude(&format!("Job {id:?} started"), &args.following, &client, &answer)
}

pub(crate) fn scale(args: &ScaleArgs) -> Result<ExitCode> {
    let (group, count) = match &args.target[..] {
        [count] => (None, count),
        [group, count] => (Some(group.clone()), count),
        _ => bail!("give a job, perhaps a group, and a count"),
    };
    let count: u32 = (count.parse().ok())
        .with_context(|| format!("the count {count:?} is not a whole number of 0 or more"))?;
    let (client, id) = find_job(&args.following.connection, &args.job)?;
    let route = Route::new(&["job", &id, "scale"]);
    let groups = Vec::from_iter(client.get::<ScaleStatus>(route.clone())?.task_groups.into_keys());
    let group = match (group, &groups[..]) {
        (Some(group), _) => group,
        (None, [only]) => only.clone(),
        (None, _) => bail!("name one of the job's groups: {}", groups.join(", ")),
    };
    let request = ScaleRequest {
        count: Some(count.into()),
        target: [("Job".into(), id.clone()), ("Group".into(), group.clone())].into(),
        job_modify_index: args.check_index.unwrap_or_default(),
        ..ScaleRequest::default()
    };
    let answer = client.put::<RegisterResponse>(route, &request);
    let answer = answer.with_context(|| format!("cannot scale job {id:?}"))?;
    let done = format!("Group {group:?} of job {id:?} scaled to {count}");
    conclude(&done, &args.following, &client, &answer)
}

/// A job that only launches others gets no evaluation, so there is nothing to follow.
fn conclude(
    done: &str,
    following: &Following,
    client: &Client,
    answer: &RegisterResponse,
) -> Result<ExitCode> {
    if answer.eval_id.is_empty() {
        say(format_args!("{done}. Jobs that it has launched already are unchanged."))?;
    }
    rollout::follow_change(following, client, &answer.eval_id)
}
