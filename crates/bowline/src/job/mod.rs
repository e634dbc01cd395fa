//! `bowline job`.

mod allocs;
mod children;
mod ended;
mod eval;
pub(crate) mod file;
mod health;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod plan;
pub(crate) mod progress;
mod restart;
pub(crate) mod rollout;
pub(crate) mod run;
mod startup;
pub(crate) mod status;
pub(crate) mod stop;
pub(crate) mod validate;
mod waiting;

use std::process::ExitCode;

use anyhow::Result;

use crate::{alloc, deployment};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a job, or update a running one
    Run(run::Args),
    /// Show what running a job would change, and change nothing
    Plan(plan::Args),
    /// Stop jobs
    Stop(stop::Args),
    /// Run a stopped job again
    Start(history::StartArgs),
    /// Run one of a job's actions inside its task
    Action(alloc::exec::ActionArgs),
    /// Restart or replace a job's allocations, a batch at a time
    Restart(restart::Args),
    /// Show a job, or list them all
    Status(status::Args),
    /// Run the scheduler over a job again
    Eval(eval::Args),
    /// Launch a parameterized job
    Dispatch(children::DispatchArgs),
    /// Work with periodic jobs
    #[command(subcommand)]
    Periodic(children::PeriodicCommand),
    /// List a job's allocations
    Allocs(allocs::Args),
    /// List a job's deployments
    Deployments(deployment::OfJobArgs),
    /// Let a job's deployment go on past its healthy canaries
    Promote(deployment::PromoteJobArgs),
    /// List a job's versions
    History(history::Args),
    /// Run an earlier version of a job again
    Revert(history::RevertArgs),
    /// Change a group's count
    Scale(history::ScaleArgs),
    /// Check job files; needs no agent
    Validate(validate::Args),
    /// Print a job as it is stored
    Inspect(inspect::Args),
    /// Write an example job file
    Init(init::Args),
}

pub(crate) fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => return run::run(&args),
        Command::Plan(args) => return plan::run(&args),
        Command::Stop(args) => return stop::run(&args),
        Command::Start(args) => return history::start(&args),
        Command::Action(args) => return alloc::exec::action(&args),
        Command::Restart(args) => restart::run(&args)?,
        Command::Status(args) => status::run(&args)?,
        Command::Eval(args) => return eval::run(&args),
        Command::Dispatch(args) => return children::dispatch(&args),
        Command::Periodic(command) => return children::periodic(&command),
        Command::Allocs(args) => allocs::run(&args)?,
        Command::Deployments(args) => deployment::of_job(&args)?,
        Command::Promote(args) => return deployment::promote_job(args),
        Command::History(args) => history::run(&args)?,
        Command::Revert(args) => return history::revert(&args),
        Command::Scale(args) => return history::scale(&args),
        Command::Validate(args) => return validate::run(&args),
        Command::Inspect(args) => inspect::run(&args)?,
        Command::Init(args) => init::run(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}
