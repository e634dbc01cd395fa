//! `bowline doctor`: a checklist of what jobs need from this machine. It changes nothing.

mod bridge;
mod finding;
mod machine;
mod networks;
mod overlay;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use config::Flags;
use finding::{Finding, Verdict};

use crate::agent;
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's configuration file, or a directory of them; may be repeated
    #[arg(long, value_name = "FILE_OR_DIR")]
    config: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    // As for -dev, so that a file with only a client's settings will do, or none.
    let config = agent::load(&args.config, &Flags { dev: true, ..Flags::default() })?.config;
    let client = config.client.as_ref().context("the configuration has no client")?;
    let findings = examine(&config, client);
    findings.iter().try_for_each(say)?;

    let count = |verdict| findings.iter().filter(|it| it.verdict == verdict).count();
    let (bad, doubtful) = (count(Verdict::Bad), count(Verdict::Doubtful));
    say(format_args!("\nFailures: {bad}. Warnings: {doubtful}."))?;
    Ok(if bad == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(config: &config::Config, client: &config::Client) -> Vec<Finding> {
    let settings = node::network_settings(client);
    let is_root = network::probe::is_privileged();
    let mut findings = vec![
        machine::privilege(is_root),
        machine::kernel(&rustix::system::uname().release().to_string_lossy()),
    ];
    findings.extend(client.host_volumes.iter().map(machine::volume));
    if is_root {
        findings.extend(machine::features());
        findings.push(machine::cgroups());
        findings.extend(bridge::examine(&settings));
        findings.extend(overlay::examine(config, client, &settings));
        findings.extend(networks::examine(&settings));
    }
    findings
}
