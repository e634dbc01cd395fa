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
use crate::{
    access, agent, alloc, cni, deployment, doctor, eval, intention, job, kv, node, operator,
    partition, service, status, system, up, var,
};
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
    Job(job::Command),
    /// Examine, enter, restart and stop allocations
    #[command(subcommand)]
    Alloc(alloc::Command),
    /// Examine and steer deployments
    #[command(subcommand)]
    Deployment(deployment::Command),
    /// Examine and drain nodes
    #[command(subcommand)]
    Node(node::Command),
    /// Create, examine and delete namespaces
    #[command(subcommand)]
    Namespace(partition::NamespaceCommand),
    /// Examine the catalog of services
    #[command(subcommand)]
    Service(service::Command),
    /// Store and read keys, which templates and Consul's clients can use
    #[command(subcommand)]
    Kv(kv::Command),
    /// Say which services of the mesh may call which
    #[command(subcommand)]
    Intention(intention::Command),
    /// Store and read variables, which templates can use
    #[command(subcommand)]
    Var(var::Command),
    /// Control who may do what, with policies and tokens
    #[command(subcommand)]
    Acl(access::Command),
    /// Examine the scheduler's evaluations
    #[command(subcommand)]
    Eval(eval::Command),
    /// Look after the agent's state
    #[command(subcommand)]
    System(system::Command),
    /// Examine the cluster's servers
    #[command(subcommand)]
    Server(operator::ServerCommand),
    /// Save and restore snapshots of the cluster's state
    #[command(subcommand)]
    Operator(operator::Command),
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
        Command::Job(command) => job::run(command),
        Command::Alloc(command) => alloc::run(command),
        Command::Deployment(command) => deployment::run(command),
        Command::Node(command) => done(node::run(command)),
        Command::Service(command) => done(service::run(&command)),
        Command::Kv(command) => done(kv::run(&command)),
        Command::Intention(command) => intention::run(&command),
        Command::Acl(command) => done(access::run(command)),
        Command::Var(command) => done(var::run(command)),
        Command::Namespace(command) => done(partition::namespace(command)),
        Command::Eval(command) => eval::run(&command),
        Command::System(command) => done(system::run(&command)),
        Command::Server(command) => done(operator::server(&command)),
        Command::Operator(command) => done(operator::run(&command)),
        Command::Cni(command) => done(cni::run(command)),
        Command::Doctor(args) => doctor::run(&args),
        Command::Status(args) => done(status::run(&args)),
        Command::Run(args) => job::run(job::Command::Run(args)),
        Command::Plan(args) => job::run(job::Command::Plan(args)),
        Command::Stop(args) => job::run(job::Command::Stop(args)),
        Command::Start(args) => job::run(job::Command::Start(args)),
        Command::Validate(args) => job::run(job::Command::Validate(args)),
        Command::Inspect(args) => job::run(job::Command::Inspect(args)),
        Command::Init(args) => job::run(job::Command::Init(args)),
        Command::Action(args) => job::run(job::Command::Action(args)),
        Command::Logs(args) => alloc::run(alloc::Command::Logs(args)),
        Command::Exec(args) => alloc::run(alloc::Command::Exec(args)),
        Command::Fs(args) => alloc::run(alloc::Command::Fs(args)),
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
