//! `bowline job eval`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use api::view::{EvalOptions, EvaluateRequest, RegisterResponse};

use super::rollout;
use crate::client::Route;
use crate::deployment::find_job;
use crate::flags::Following;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: String,
    /// Replace its failed allocations now, whatever their reschedule blocks say
    #[arg(long)]
    force_reschedule: bool,
    #[command(flatten)]
    following: Following,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let (client, id) = find_job(&args.following.connection, &args.job)?;
    let eval_options = EvalOptions { force_reschedule: args.force_reschedule };
    let request = EvaluateRequest { job_id: id.clone(), eval_options };
    let answer = client.put::<RegisterResponse>(Route::new(&["job", &id, "evaluate"]), &request);
    let answer = answer.with_context(|| format!("cannot evaluate job {id:?}"))?;
    rollout::follow_change(&args.following, &client, &answer.eval_id)
}
