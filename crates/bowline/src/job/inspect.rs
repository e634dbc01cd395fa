//! `bowline job inspect`.

use anyhow::{Context, Result};
use api::job::Job;
use api::view::{JobStub, JobSubmission, JobVersions};

use crate::client::{Connection, Route};
use crate::{show, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: String,
    /// Show this version, not the newest
    #[arg(long, value_name = "NUMBER")]
    version: Option<u64>,
    /// Print the job without the outer "Job" key
    #[arg(long)]
    json: bool,
    /// Print the file that the job was submitted from
    #[arg(long, conflicts_with = "json")]
    hcl: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    let id = client.one::<JobStub>(&args.job)?.id;
    let job: Job = match args.version {
        None => client.get(Route::new(&["job", &id]))?,
        Some(wanted) => {
            let history: JobVersions = client.get(Route::new(&["job", &id, "versions"]))?;
            let found = history.versions.into_iter().find(|job| job.version == Some(wanted));
            found.with_context(|| format!("job {id:?} has no version {wanted}"))?
        }
    };
    if args.hcl {
        let version = job.version.unwrap_or(0);
        let route = Route::new(&["job", &id, "submission"]).with("version", version);
        let submission: JobSubmission = (client.find(route)?)
            .with_context(|| format!("version {version} of job {id:?} came with no source"))?;
        Ok(terminal::write(submission.source.as_bytes())?)
    } else if args.json {
        show::print_json(&job)
    } else {
        Ok(terminal::say(jobspec::output(&job).trim_end())?)
    }
}
