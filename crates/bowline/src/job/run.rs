//! `bowline job run`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::file::Reading;
use super::progress::Progress;
use super::{rollout, startup};
use crate::flags::Following;
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job file, or - for standard input
    file: PathBuf,
    /// Only print the job as JSON; nothing is checked or sent
    #[arg(long)]
    output: bool,
    /// Run it only if the stored job has this modify index; 0 means that there is none
    #[arg(long, value_name = "INDEX")]
    check_index: Option<u64>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    following: Following,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let file = args.reading.read(&args.file)?;
    if args.output {
        say(file.parsed.output().trim_end())?;
        return Ok(ExitCode::SUCCESS);
    }
    let checked = file.check()?;
    let client = checked.client(&args.following.connection)?;
    let eval_id = checked.submit(&client, args.check_index)?.eval_id;
    if args.following.detach || eval_id.is_empty() {
        say("Job registration successful")?;
        if let Some(schedule) = checked.job.schedule() {
            say(format_args!("Next launch: {}", super::children::next_launch(schedule)))?;
        }
        if !eval_id.is_empty() {
            say(format_args!("Evaluation ID: {eval_id}"))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let progress = Progress { client: &client, style: args.following.style };
    let outcome = progress.follow_evaluation(&eval_id)?;
    if let Some(deployment) = &outcome.deployment {
        return rollout::follow(&progress, deployment);
    }
    let started = startup::follow(&progress, &checked.job, &outcome)?;
    Ok(if started { outcome.code } else { ExitCode::FAILURE })
}
