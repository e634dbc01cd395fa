//! `bowline job dispatch` and `job periodic force`, and what the other commands say of children.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use api::job::Job;
use api::view::{DispatchRequest, DispatchResponse, JobStub, unix_nanos};
use model::{Payload, Periodic, Timestamp};

use super::progress::Progress;
use crate::client::{Client, Route, only};
use crate::flags::{Following, key_and_value};
use crate::show::{self, pairs, row, section, table, units};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct DispatchArgs {
    #[command(flatten)]
    launch: LaunchArgs,
    /// A file that holds the payload, or - for standard input
    payload: Option<PathBuf>,
    /// A value for one of the job's meta keys; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    meta: Vec<(String, String)>,
    /// Launch nothing if a child that was given this token is still known
    #[arg(long, value_name = "TOKEN")]
    idempotency_token: Option<String>,
    /// Text to put in the new job's id
    #[arg(long, value_name = "TEXT")]
    id_prefix_template: Option<String>,
    /// In place of the parent's priority
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u8).range(1..=100))]
    priority: Option<u8>,
}

#[derive(clap::Args)]
pub(crate) struct LaunchArgs {
    /// The parent job's id, or the start of it
    job: String,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Subcommand)]
pub(crate) enum PeriodicCommand {
    /// Launch a periodic job now
    Force(LaunchArgs),
}

pub(crate) fn dispatch(args: &DispatchArgs) -> Result<ExitCode> {
    let payload = args.payload.as_deref().map(read_payload).transpose()?.unwrap_or_default();
    let (client, id) = args.launch.parent(|job| job.parameterized_job)?;
    let request = DispatchRequest {
        job_id: id.clone(),
        payload: payload.base64().unwrap_or_default().to_owned(),
        meta: args.meta.iter().cloned().collect(),
        id_prefix_template: args.id_prefix_template.clone().unwrap_or_default(),
        priority: args.priority.unwrap_or(0),
    };
    let token = args.idempotency_token.iter();
    let route = Route::new(&["job", &id, "dispatch"]);
    let route = token.fold(route, |route, token| route.with("idempotency_token", token));
    let answer: DispatchResponse =
        client.put(route, &request).with_context(|| format!("cannot dispatch job {id:?}"))?;
    let mut rows = vec![row!["Dispatched Job ID", answer.dispatched_job_id]];
    if !answer.eval_id.is_empty() {
        rows.push(row!["Evaluation ID", args.launch.following.style.id(&answer.eval_id)]);
    }
    say(pairs(rows))?;
    args.launch.follow(&client, &answer.eval_id)
}

fn read_payload(path: &Path) -> Result<Payload> {
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(Payload::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    Ok(Payload::of(&read().with_context(|| format!("cannot read {}", path.display()))?)?)
}

pub(crate) fn periodic(PeriodicCommand::Force(args): &PeriodicCommand) -> Result<ExitCode> {
    let (client, id) = args.parent(|job| job.periodic)?;
    let answer = client.put(Route::new(&["job", &id, "periodic", "force"]), &());
    let answer: DispatchResponse = answer.with_context(|| format!("cannot launch job {id:?}"))?;
    if args.following.detach {
        say(format_args!("Force periodic successful\nEvaluation ID: {}", answer.eval_id))?;
    }
    args.follow(&client, &answer.eval_id)
}

impl LaunchArgs {
    /// Of several matches, only parents count. A lone one is left for the agent to refuse.
    fn parent(&self, is_wanted: fn(&JobStub) -> bool) -> Result<(Client, String)> {
        let client = self.following.connection.client()?;
        let mut found: Vec<JobStub> = client.matching(&self.job)?;
        if found.iter().any(is_wanted) {
            found.retain(is_wanted);
        }
        let job = only(found, &self.job)?;
        Ok((client.within(&job.namespace), job.id))
    }

    fn follow(&self, client: &Client, eval_id: &str) -> Result<ExitCode> {
        if self.following.detach || eval_id.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        Ok(Progress { client, style: self.following.style }.follow_evaluation(eval_id)?.code)
    }
}

/// Such as `2027-01-01T03:00:00Z (5h2m0s from now)`.
pub(super) fn launch_time(time: Timestamp) -> String {
    let seconds = (time.as_second() - Timestamp::now().as_second()).max(0).unsigned_abs();
    let wait = model::format_duration(std::time::Duration::from_secs(seconds));
    format!("{} ({wait} from now)", units::date(unix_nanos(time)))
}

pub(super) fn next_launch(schedule: &Periodic) -> String {
    schedule.next(Timestamp::now()).map_or_else(|| "none".to_owned(), launch_time)
}

/// What `job status` shows of a parent, in place of a summary and allocations.
pub(super) fn describe(client: &Client, stub: &JobStub) -> Result<String> {
    let job: Job = client.get(Route::new(&["job", &stub.id]))?;
    let mut text = String::new();
    if let Some(periodic) = job.periodic {
        let schedule = Periodic {
            enabled: periodic.enabled.unwrap_or(true) && !stub.stop && !stub.parameterized_job,
            crons: periodic
                .spec
                .into_iter()
                .filter(|it| !it.is_empty())
                .chain(periodic.specs)
                .collect(),
            time_zone: periodic.time_zone.unwrap_or_else(|| "UTC".to_owned()),
            prohibit_overlap: periodic.prohibit_overlap.unwrap_or(false),
        };
        let rows = [
            row!["Schedule", format!("{} ({})", schedule.crons.join("; "), schedule.time_zone)],
            row!["Next Periodic Launch", next_launch(&schedule)],
        ];
        text += &section("Periodic Job", &pairs(rows));
    }
    let mut titles = ["Children Job Summary", "Previously Launched Jobs"];
    if let Some(rules) = job.parameterized_job {
        let rows = [
            row!["Payload", rules.payload],
            row!["Required Metadata", rules.meta_required.join(", ")],
            row!["Optional Metadata", rules.meta_optional.join(", ")],
        ];
        text += &section("Parameterized Job", &pairs(rows));
        titles = ["Parameterized Job Summary", "Dispatched Jobs"];
    }
    let counts = &stub.job_summary.children;
    let counts = [row![counts.pending, counts.running, counts.dead]];
    text += &section(titles[0], &table(&["Pending", "Running", "Dead"], counts));
    let alike: Vec<JobStub> =
        client.get(Route::new(&["jobs"]).with("prefix", format!("{}/", stub.id)))?;
    let children = alike.iter().filter(|each| each.parent_id == stub.id);
    let rows: Vec<_> = children.map(|child| row![child.id, show::job_status(child)]).collect();
    let list = if rows.is_empty() { "None yet".to_owned() } else { table(&["ID", "Status"], rows) };
    Ok(text + &section(titles[1], &list))
}
