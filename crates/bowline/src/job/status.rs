//! `bowline job status`.

use std::cmp::Reverse;

use anyhow::Result;
use api::view::{AllocationStub, Deployment, Evaluation, JobStub, JobSummary};
use serde_json::{Value, json};

use crate::client::{Client, Route};
use crate::flags::Listing;
use crate::show::{self, Listed, Style, pairs, placement, row, section, table, units};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: Option<String>,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Default, clap::Args)]
pub(crate) struct Detail {
    /// Leave out the summary and the allocations
    #[arg(long)]
    short: bool,
    /// List the job's evaluations
    #[arg(long)]
    evals: bool,
    /// Include the allocations of an earlier job that had the same id
    #[arg(long)]
    all_allocs: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.listing.connection.client()?;
    let jobs: Vec<JobStub> = match &args.job {
        Some(prefix) => vec![client.one(prefix)?],
        None => client.get(Route::new(&["jobs"]))?,
    };
    if args.listing.json {
        let all =
            jobs.iter().map(|job| as_json(&client.within(&job.namespace), &job.id, &args.detail));
        return show::print_json(&all.collect::<Result<Vec<_>>>()?);
    }
    Ok(say(match args.job {
        Some(_) => describe(&client, &jobs[0], &args.detail, args.listing.style)?,
        None => list(&jobs, args.listing.style),
    })?)
}

pub(crate) fn list(jobs: &[JobStub], style: Style) -> String {
    if jobs.is_empty() { "No running jobs".to_owned() } else { JobStub::table(jobs, style) }
}

fn as_json(client: &Client, id: &str, detail: &Detail) -> Result<Value> {
    let route = |part| Route::new(&["job", id, part]);
    Ok(json!({
        "Summary": client.get::<Value>(route("summary"))?,
        "Allocations": client.get::<Value>(route("allocations").with("all", detail.all_allocs))?,
        "LatestDeployment": client.get::<Value>(route("deployment"))?,
        "Evaluations": client.get::<Value>(route("evaluations"))?,
    }))
}

pub(crate) fn describe(
    client: &Client,
    job: &JobStub,
    detail: &Detail,
    style: Style,
) -> Result<String> {
    let mut text = pairs([
        row!["ID", job.id],
        row!["Name", job.name],
        row!["Submit Date", units::date(job.submit_time)],
        row!["Type", job.r#type],
        row!["Priority", job.priority],
        row!["Datacenters", job.datacenters.join(",")],
        row!["Namespace", job.namespace],
        row!["Node Pool", job.node_pool],
        row!["Status", show::job_status(job)],
        row!["Periodic", job.periodic],
        row!["Parameterized", job.parameterized_job],
    ]);
    if detail.short {
        return Ok(text);
    } else if job.periodic || job.parameterized_job {
        return Ok(text + &super::children::describe(&client.within(&job.namespace), job)?);
    }
    let route = |part| Route::new(&["job", &job.id, part]);
    let mut evals: Vec<Evaluation> = client.get(route("evaluations"))?;
    let mut allocs: Vec<AllocationStub> =
        client.get(route("allocations").with("all", detail.all_allocs))?;
    evals.sort_by_key(|eval| Reverse(eval.create_index));
    allocs.sort_by_key(|alloc| Reverse(alloc.create_index));
    text += &section("Summary", &summary(&job.job_summary));
    if detail.evals || style.verbose {
        let rows = evals.iter().map(|eval| {
            let failed = !eval.failed_groups.is_empty();
            row![style.id(&eval.id), eval.priority, eval.triggered_by, eval.status, failed]
        });
        let header = ["ID", "Priority", "Triggered By", "Status", "Placement Failures"];
        text += &section("Evaluations", &table(&header, rows));
    }
    if let Some(eval) = latest_failure(&evals) {
        let groups = eval.failed_groups.iter();
        let groups =
            groups.map(|(name, why)| format!("Task Group {name:?}:\n{}", placement::reasons(why)));
        text += &section("Placement Failure", &groups.collect::<Vec<_>>().join("\n\n"));
    }
    let future = evals.iter().filter(|eval| eval.status == "pending" && eval.wait_until.is_some());
    let future: Vec<_> = future
        .map(|eval| row![style.id(&eval.id), units::optional_date(eval.wait_until)])
        .collect();
    if !future.is_empty() {
        text += &section("Future Rescheduling Attempts", &table(&["Eval ID", "Eval Time"], future));
    }
    if let Some(latest) = client.get::<Option<Deployment>>(route("deployment"))? {
        text += &section("Latest Deployment", &show::deployment::describe(&latest, style));
    }
    Ok(text + &show::allocations(&allocs, style))
}

/// `evals` are newest first. Bowline keeps the reasons on the blocked evaluation; Nomad leaves them
/// on the one before it.
fn latest_failure(evals: &[Evaluation]) -> Option<&Evaluation> {
    let blocked = evals.iter().find(|eval| eval.status == "blocked")?;
    std::iter::once(blocked).chain(evals).find(|eval| !eval.failed_groups.is_empty())
}

fn summary(job: &JobSummary) -> String {
    let rows = job.summary.iter().map(|(name, n)| {
        row![name, n.queued, n.starting, n.running, n.failed, n.complete, n.lost, n.unknown]
    });
    let counts = ["Queued", "Starting", "Running", "Failed", "Complete", "Lost", "Unknown"];
    table(&[&["Task Group"], &counts[..]].concat(), rows)
}
