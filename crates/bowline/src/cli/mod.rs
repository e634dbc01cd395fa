//! The commands, and which code runs each.

mod complete;
mod generate;
mod grammar;
mod help;
#[cfg(test)]
mod manual;
mod unbuilt;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::terminal::{self, say};
use crate::{agent, alloc, cni, deployment, doctor, eval, job, node_status, partition, status, up};
use grammar::Request;

/// Runs Nomad job files, with networking that needs no set-up
#[derive(Parser)]
#[command(name = "bowline", disable_help_flag = true, disable_help_subcommand = true)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Never use colour; NO_COLOR and NOMAD_CLI_NO_COLOR do the same
    #[arg(long, global = true)]
    no_color: bool,
    /// Use colour even when the output is not a terminal
    #[arg(long, global = true)]
    force_color: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run jobs in the foreground, on an agent of their own; Ctrl-C removes it all
    Up(up::Args),
    /// Run an agent
    Agent(agent::AgentArgs),
    /// Show what an agent says of itself
    AgentInfo(agent::info::Args),
    /// Check an agent's configuration
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Run, stop and examine jobs
    #[command(subcommand)]
    Job(JobCommand),
    /// Examine, enter, restart and stop allocations
    #[command(subcommand)]
    Alloc(AllocCommand),
    /// Examine and steer deployments
    #[command(subcommand)]
    Deployment(deployment::Command),
    /// Examine and drain nodes
    #[command(subcommand)]
    Node(NodeCommand),
    /// Create, examine and delete namespaces
    #[command(subcommand)]
    Namespace(partition::NamespaceCommand),
    /// Examine the catalog of services
    #[command(subcommand)]
    Service(crate::service::Command),
    /// Store and read keys, which templates and Consul's clients can use
    #[command(subcommand)]
    Kv(crate::kv::Command),
    /// Say which services of the mesh may call which
    #[command(subcommand)]
    Intention(crate::intention::Command),
    /// Store and read variables, which templates can use
    #[command(subcommand)]
    Var(crate::var::Command),
    /// Control who may do what, with policies and tokens
    #[command(subcommand)]
    Acl(crate::access::Command),
    /// Examine the scheduler's evaluations
    #[command(subcommand)]
    Eval(EvalCommand),
    /// Look after the agent's state
    #[command(subcommand)]
    System(crate::system::Command),
    /// Examine the cluster's servers
    #[command(subcommand)]
    Server(crate::operator::ServerCommand),
    /// Save and restore snapshots of the cluster's state
    #[command(subcommand)]
    Operator(crate::operator::Command),
    /// Run CNI networks by hand, and install the built-in plugins
    #[command(subcommand)]
    Cni(cni::Command),
    /// Check that this machine can run jobs, and say how to cure what it lacks
    Doctor(doctor::Args),
    /// Show a job, allocation, node or evaluation, or list the jobs
    Status(status::Args),
    /// Short for "job run"
    Run(job::run::Args),
    /// Short for "job plan"
    Plan(job::plan::Args),
    /// Short for "job stop"
    Stop(job::stop::Args),
    /// Short for "job start"
    Start(job::history::StartArgs),
    /// Short for "job validate"
    Validate(job::validate::Args),
    /// Short for "job inspect"
    Inspect(job::inspect::Args),
    /// Short for "job init"
    Init(job::init::Args),
    /// Short for "alloc logs"
    Logs(alloc::logs::Args),
    /// Short for "alloc exec"
    Exec(alloc::exec::Args),
    /// Short for "job action"
    Action(alloc::exec::ActionArgs),
    /// Short for "alloc fs"
    Fs(alloc::fs::Args),
    /// Print the manual page, or a shell's completion script
    Generate {
        /// man, bash, zsh or fish
        what: generate::File,
    },
    #[command(hide = true)]
    Complete { words: Vec<String> },
    /// Print the version
    Version,
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Check configuration files, without starting an agent
    Validate(agent::ValidateArgs),
}

#[derive(Subcommand)]
enum JobCommand {
    /// Run a job, or update a running one
    Run(job::run::Args),
    /// Show what running a job would change, and change nothing
    Plan(job::plan::Args),
    /// Stop jobs
    Stop(job::stop::Args),
    /// Run a stopped job again
    Start(job::history::StartArgs),
    /// Run one of a job's actions inside its task
    Action(alloc::exec::ActionArgs),
    /// Restart or replace a job's allocations, a batch at a time
    Restart(job::restart::Args),
    /// Show a job, or list them all
    Status(job::status::Args),
    /// Run the scheduler over a job again
    Eval(job::eval::Args),
    /// Launch a parameterized job
    Dispatch(job::children::DispatchArgs),
    /// Work with periodic jobs
    #[command(subcommand)]
    Periodic(job::children::PeriodicCommand),
    /// List a job's allocations
    Allocs(job::allocs::Args),
    /// List a job's deployments
    Deployments(deployment::OfJobArgs),
    /// Let a job's deployment go on past its healthy canaries
    Promote(deployment::PromoteJobArgs),
    /// List a job's versions
    History(job::history::Args),
    /// Run an earlier version of a job again
    Revert(job::history::RevertArgs),
    /// Change a group's count
    Scale(job::history::ScaleArgs),
    /// Check job files; needs no agent
    Validate(job::validate::Args),
    /// Print a job as it is stored
    Inspect(job::inspect::Args),
    /// Write an example job file
    Init(job::init::Args),
}

#[derive(Subcommand)]
enum AllocCommand {
    /// Show an allocation's addresses, tasks and events
    Status(alloc::status::Args),
    /// Print a task's output
    Logs(alloc::logs::Args),
    /// Run a command inside a task
    Exec(alloc::exec::Args),
    /// List or print an allocation's files
    Fs(alloc::fs::Args),
    /// Show the latest result of each of an allocation's checks
    Checks(alloc::checks::Args),
    /// Restart an allocation's running tasks where they are
    Restart(alloc::control::RestartArgs),
    /// Send a signal to an allocation's running tasks
    Signal(alloc::control::SignalArgs),
    /// Stop an allocation, and have it replaced
    Stop(alloc::control::StopArgs),
}

#[derive(Subcommand)]
enum NodeCommand {
    /// Show a node, or list them all
    Status(node_status::Args),
    /// Move a node's allocations elsewhere, and give it no more
    Drain(crate::node_drain::DrainArgs),
    /// Say whether a node may be given new allocations
    Eligibility(crate::node_drain::EligibilityArgs),
    /// Forget a node that is not connected, and give up its allocations at once
    Purge(crate::node_drain::Target),
    /// Create, examine and delete node pools
    #[command(subcommand)]
    Pool(partition::PoolCommand),
}

#[derive(Subcommand)]
enum EvalCommand {
    /// Show an evaluation, and what it could not place
    Status(eval::StatusArgs),
    /// List evaluations
    List(eval::ListArgs),
}

/// `words` are the arguments after the program's name.
pub(crate) fn run(words: impl Iterator<Item = OsString>) -> ExitCode {
    let words: Vec<_> = words.collect();
    let is_plan = words.iter().find(|word| *word != "job").is_some_and(|word| word == "plan");
    dispatch(words.into_iter()).unwrap_or_else(|error| {
        let code = terminal::fail(&error);
        if is_plan { job::plan::ERROR.into() } else { code }
    })
}

/// Built, so that each command has the global flags too.
fn definition() -> clap::Command {
    let mut root = Cli::command();
    root.build();
    root
}

fn dispatch(words: impl Iterator<Item = OsString>) -> Result<ExitCode> {
    let matches = match grammar::read(definition(), words)? {
        Request::Run(matches) => matches,
        Request::Help(text) => return done(say(text)),
        Request::NoCommand(help) => {
            terminal::write_stderr(format!("{help}\n").as_bytes());
            return Ok(ExitCode::FAILURE);
        }
    };
    let cli = Cli::from_arg_matches(&matches)?;
    terminal::choose_colour(cli.no_color, cli.force_color);
    match cli.command {
        Command::Up(args) => up::run(&args),
        Command::Agent(args) => agent::run(args),
        Command::AgentInfo(args) => done(agent::info::run(&args)),
        Command::Config(ConfigCommand::Validate(args)) => agent::validate(args),
        Command::Run(args) | Command::Job(JobCommand::Run(args)) => job::run::run(&args),
        Command::Plan(args) | Command::Job(JobCommand::Plan(args)) => job::plan::run(&args),
        Command::Stop(args) | Command::Job(JobCommand::Stop(args)) => job::stop::run(&args),
        Command::Start(args) | Command::Job(JobCommand::Start(args)) => job::history::start(&args),
        Command::Validate(args) | Command::Job(JobCommand::Validate(args)) => {
            job::validate::run(&args)
        }
        Command::Inspect(args) | Command::Job(JobCommand::Inspect(args)) => {
            done(job::inspect::run(&args))
        }
        Command::Init(args) | Command::Job(JobCommand::Init(args)) => done(job::init::run(&args)),
        Command::Job(JobCommand::Allocs(args)) => done(job::allocs::run(&args)),
        Command::Job(JobCommand::Deployments(args)) => done(deployment::of_job(&args)),
        Command::Job(JobCommand::Promote(args)) => deployment::promote_job(args),
        Command::Job(JobCommand::History(args)) => done(job::history::run(&args)),
        Command::Job(JobCommand::Eval(args)) => job::eval::run(&args),
        Command::Job(JobCommand::Revert(args)) => job::history::revert(&args),
        Command::Job(JobCommand::Scale(args)) => job::history::scale(&args),
        Command::Deployment(command) => deployment::run(command),
        Command::Job(JobCommand::Status(args)) => done(job::status::run(&args)),
        Command::Alloc(AllocCommand::Status(args)) => done(alloc::status::run(&args)),
        Command::Logs(args) | Command::Alloc(AllocCommand::Logs(args)) => {
            done(alloc::logs::run(&args))
        }
        Command::Exec(args) | Command::Alloc(AllocCommand::Exec(args)) => alloc::exec::run(&args),
        Command::Action(args) | Command::Job(JobCommand::Action(args)) => {
            alloc::exec::action(&args)
        }
        Command::Fs(args) | Command::Alloc(AllocCommand::Fs(args)) => done(alloc::fs::run(&args)),
        Command::Alloc(AllocCommand::Restart(args)) => done(alloc::control::restart(&args)),
        Command::Alloc(AllocCommand::Signal(args)) => done(alloc::control::signal(&args)),
        Command::Alloc(AllocCommand::Stop(args)) => alloc::control::stop(&args),
        Command::Job(JobCommand::Restart(args)) => done(job::restart::run(&args)),
        Command::Node(NodeCommand::Status(args)) => done(node_status::run(&args)),
        Command::Node(NodeCommand::Drain(args)) => done(crate::node_drain::drain(&args)),
        Command::Node(NodeCommand::Eligibility(args)) => {
            done(crate::node_drain::eligibility(&args))
        }
        Command::Node(NodeCommand::Purge(target)) => done(crate::node_drain::purge(&target)),
        Command::Node(NodeCommand::Pool(command)) => done(partition::pool(command)),
        Command::Service(command) => done(crate::service::run(&command)),
        Command::Alloc(AllocCommand::Checks(args)) => done(alloc::checks::run(&args)),
        Command::Kv(command) => done(crate::kv::run(&command)),
        Command::Intention(command) => crate::intention::run(&command),
        Command::Acl(command) => done(crate::access::run(command)),
        Command::Var(command) => done(crate::var::run(command)),
        Command::Namespace(command) => done(partition::namespace(command)),
        Command::Eval(EvalCommand::Status(args)) => eval::status(&args),
        Command::Eval(EvalCommand::List(args)) => done(eval::list(&args)),
        Command::Job(JobCommand::Dispatch(args)) => job::children::dispatch(&args),
        Command::Job(JobCommand::Periodic(command)) => job::children::periodic(&command),
        Command::System(command) => done(crate::system::run(&command)),
        Command::Server(command) => done(crate::operator::server(&command)),
        Command::Operator(command) => done(crate::operator::run(&command)),
        Command::Cni(command) => done(cni::run(command)),
        Command::Doctor(args) => doctor::run(&args),
        Command::Status(args) => done(status::run(&args)),
        Command::Generate { what } => {
            done(terminal::write(generate::text(what, &definition()).as_bytes()))
        }
        Command::Complete { words } => {
            done(terminal::write(complete::choices(&definition(), &words).as_bytes()))
        }
        Command::Version => done(say(format_args!(
            "Bowline v{}\nFollows Nomad v{}",
            env!("CARGO_PKG_VERSION"),
            model::NOMAD_VERSION
        ))),
    }
}

fn done(result: Result<(), impl Into<anyhow::Error>>) -> Result<ExitCode> {
    result.map(|()| ExitCode::SUCCESS).map_err(Into::into)
}
