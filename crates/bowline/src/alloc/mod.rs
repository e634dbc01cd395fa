//! `bowline alloc`.

pub(crate) mod checks;
mod choose;
mod console;
pub(crate) mod control;
pub(crate) mod exec;
pub(crate) mod fs;
mod listeners;
pub(crate) mod logs;
pub(crate) mod status;
mod usage;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show an allocation's addresses, tasks and events
    Status(status::Args),
    /// Print a task's output
    Logs(logs::Args),
    /// Run a command inside a task
    Exec(exec::Args),
    /// List or print an allocation's files
    Fs(fs::Args),
    /// Show the latest result of each of an allocation's checks
    Checks(checks::Args),
    /// Restart an allocation's running tasks where they are
    Restart(control::RestartArgs),
    /// Send a signal to an allocation's running tasks
    Signal(control::SignalArgs),
    /// Stop an allocation, and have it replaced
    Stop(control::StopArgs),
}

pub(crate) fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(&args)?,
        Command::Logs(args) => logs::run(&args)?,
        Command::Exec(args) => return exec::run(&args),
        Command::Fs(args) => fs::run(&args)?,
        Command::Checks(args) => checks::run(&args)?,
        Command::Restart(args) => control::restart(&args)?,
        Command::Signal(args) => control::signal(&args)?,
        Command::Stop(args) => return control::stop(&args),
    }
    Ok(ExitCode::SUCCESS)
}
