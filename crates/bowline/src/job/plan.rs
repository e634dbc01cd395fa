//! `bowline job plan`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use api::view::{GroupUpdates, PlanRequest, PlanResponse, PlannedAddress};
use clap::ArgAction;

use super::file::Reading;
use crate::client::{Connection, Route};
use crate::show::diff::job_diff;
use crate::show::{Style, placement};
use crate::terminal::{bold, harmless, say};

/// 1 says that allocations would be created or destroyed, so an error needs another code.
pub(crate) const ERROR: u8 = 255;

/// More addresses than this, of one kind, are only counted.
const LISTED: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job file, or - for standard input
    file: PathBuf,
    /// With -diff=false, leave out the difference from the stored job
    #[arg(long, require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, default_value_t = true)]
    diff: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let checked = args.reading.read(&args.file)?.check()?;
    let id = checked.job.id.to_string();
    let request =
        PlanRequest { job: serde_json::to_value(&checked.file.parsed.job)?, diff: args.diff };
    let answer = checked.client(&args.connection)?.put(Route::new(&["job", &id, "plan"]), &request);
    let plan: PlanResponse = answer.with_context(|| format!("cannot plan job {id:?}"))?;
    checked.show_new_warnings(&plan.warnings);

    let diff = plan.diff.iter().map(|diff| job_diff(diff, args.style.verbose));
    let sections = diff.chain(replacements(&plan)).chain(addresses(&plan, args.style));
    let sections: Vec<_> = sections.chain([dry_run(&plan), how_to_run(&plan, args)]).collect();
    say(sections.join("\n\n"))?;
    let changes = plan.annotations.by_group.values().any(GroupUpdates::creates_or_destroys);
    Ok(u8::from(changes).into())
}

fn replacements(plan: &PlanResponse) -> Option<String> {
    let line = |(group, fields): (&String, &Vec<String>)| {
        format!("\n- Task Group {group:?}: {}", harmless(&fields.join(", ")))
    };
    let lines: String = plan.replacing_fields.iter().map(line).collect();
    (!lines.is_empty()).then(|| bold("Fields that force replacement:") + &lines)
}

fn addresses(plan: &PlanResponse, style: Style) -> Option<String> {
    let list = |verb: &str, all: &[PlannedAddress]| {
        let line = |PlannedAddress { task_group, label, host_ip, port }: &PlannedAddress| {
            let host = if host_ip.contains(':') { format!("[{host_ip}]") } else { host_ip.clone() };
            let port = if *port == 0 { "(dynamic)".to_owned() } else { port.to_string() };
            format!("\n- {verb} {}:{port} (group {task_group:?}, port {label:?})", harmless(&host))
        };
        let shown = if style.verbose { all.len() } else { all.len().min(LISTED) };
        let more = (shown < all.len())
            .then(|| format!("\n- {verb} {} more; -verbose lists them", all.len() - shown));
        all[..shown].iter().map(line).chain(more).collect::<String>()
    };
    let lines = list("opens ", &plan.opening) + &list("closes", &plan.closing);
    (!lines.is_empty()).then(|| bold("Addresses:") + &lines)
}

fn dry_run(plan: &PlanResponse) -> String {
    let failures = placement::failures(&plan.failed_groups);
    let verdict = if failures.is_empty() {
        "- All tasks successfully allocated.".to_owned()
    } else {
        let indented = failures.join("\n").replace('\n', "\n  ");
        format!("- WARNING: Failed to place all allocations.\n  {indented}")
    };
    let launch = plan.next_periodic_launch.filter(|time| time.as_second() > 0).map(|time| {
        format!(
            "\n- If submitted now, next periodic launch would be at {}.",
            super::children::launch_time(time)
        )
    });
    format!("{}\n{verdict}{}", bold("Scheduler dry-run:"), launch.unwrap_or_default())
}

fn how_to_run(plan: &PlanResponse, args: &Args) -> String {
    let index = plan.job_modify_index;
    let words = args.reading.flags().into_iter().chain([args.file.display().to_string()]);
    let words: Vec<_> = words.map(|word| quoted(&word)).collect();
    format!(
        "{}\nTo submit the job only if nobody has changed it since this plan:\n\n\
         bowline job run -check-index {index} {}",
        bold(&format!("Job Modify Index: {index}")),
        harmless(&words.join(" "))
    )
}

/// As one word for a shell.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./=:,@+".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
