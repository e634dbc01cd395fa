//! `bowline up`: jobs in the foreground, on an agent that lives only as long as they do.

mod ending;
mod follow;
mod output;
mod standing;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use api::view::Partition;
use model::{Driver, JobId, NetworkMode, PartitionKind};

use crate::agent::Embedded;
use crate::client::{Client, Connection};
use crate::job::file::{Checked, Reading};
use crate::job::progress::UNPLACED;
use crate::job::stop::{deregister, wait_until_over};
use crate::{partition, terminal};
use standing::Standing;

/// How long a job may stay unplaced while nothing runs. The room that the last allocation left is
/// given out a moment after its end is known.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// How long the last lines of stopped tasks may take. A reader that has stalled would otherwise
/// hold up the clean-up for ever.
const LAST_LINES: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Job files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The agent's configuration, as a file or a folder; may be repeated
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

/// What the main thread waits for. It leaves the printing to others, so a full pipe cannot keep it from
/// cleaning up.
enum Event {
    /// A signal's number. A closed standard output counts as SIGPIPE.
    Interrupted(i32),
    Job(JobId, Standing),
    Failed(anyhow::Error),
}

struct Session {
    client: Client,
    jobs: Vec<Checked>,
    sender: Sender<Event>,
    events: Receiver<Event>,
    /// Of the jobs that were submitted.
    standings: BTreeMap<JobId, Standing>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let jobs = load(args)?;
    let (sender, events) = mpsc::channel();
    ending::listen(&sender)?;
    output::note("Starting an agent; Ctrl-C stops the jobs and removes all that was made");
    let agent = Embedded::start(&args.config)?;
    let connection = Connection { address: agent.address(), ..Connection::default() };
    let outcome = connection.client().map_err(Into::into).and_then(|client| {
        let mut session = Session { client, jobs, sender, events, standings: BTreeMap::new() };
        let outcome = session.attend();
        let wound_down = session.wind_down();
        outcome.and_then(|code| wound_down.map(|()| code))
    });
    let stopped = agent.stop();
    match (outcome, stopped) {
        (outcome, Ok(())) => outcome.map(ExitCode::from),
        (Ok(_), Err(error)) => Err(error),
        (Err(first), Err(error)) => {
            terminal::fail(&first);
            Err(error)
        }
    }
}

/// Every file is checked before anything starts.
fn load(args: &Args) -> Result<Vec<Checked>> {
    let mut jobs: Vec<Checked> = Vec::new();
    for (path, file) in args.files.iter().zip(args.reading.read_together(&args.files)?) {
        let file = file?;
        let checked = file.check()?;
        if jobs.iter().any(|earlier| earlier.job.id == checked.job.id) {
            bail!("{}: an earlier file also has a job \"{}\"", path.display(), checked.job.id);
        }
        if checked.job.is_parent() {
            bail!(
                "{}: a periodic or parameterized job needs an agent that stays. Start one with \
                 \"sudo bowline agent -dev\", then use \"bowline job run\".",
                path.display()
            );
        }
        jobs.push(checked);
    }
    let needy = jobs.iter().find_map(|each| Some((&each.job.id, root_need(&each.job)?)));
    if let Some((job, need)) = needy.filter(|_| !rustix::process::geteuid().is_root()) {
        bail!("job \"{job}\" needs root, for {need}. Run the same command with sudo.");
    }
    Ok(jobs)
}

fn root_need(job: &model::Job) -> Option<String> {
    job.groups.iter().find_map(|group| {
        if group.network.mode != NetworkMode::Host {
            return Some(format!("network mode \"{}\"", group.network.mode));
        }
        let isolated = group.tasks.iter().any(|task| matches!(task.driver, Driver::Exec(_)));
        isolated.then(|| "the exec driver".to_owned())
    })
}

impl Session {
    /// Runs the jobs until they end or something interrupts, and gives the exit code.
    fn attend(&mut self) -> Result<u8> {
        if let Ok(Event::Interrupted(signal)) = self.events.try_recv() {
            return Ok(self.interrupted_code(signal));
        }
        for checked in &self.jobs {
            let namespace = &checked.job.id.namespace;
            if namespace.as_str() != model::DEFAULT {
                let wanted = Partition { name: namespace.to_string(), ..Partition::default() };
                partition::put(&self.client, PartitionKind::Namespace, &wanted)?;
            }
            let client = self.client.within(namespace);
            checked.submit(&client, None)?;
            self.standings.insert(checked.job.id.clone(), Standing::Busy);
            follow::start(client, checked.job.clone(), self.sender.clone());
        }
        loop {
            let event = match Standing::overall(self.standings.values().copied()) {
                Standing::Ended { code } => return Ok(code),
                Standing::Unplaced => self.events.recv_timeout(LAST_CHANCE).ok(),
                Standing::Busy => self.events.recv().ok(),
            };
            match event {
                Some(Event::Job(job, standing)) => _ = self.standings.insert(job, standing),
                Some(Event::Interrupted(signal)) => {
                    thread::spawn(|| output::note("Stopping"));
                    return Ok(self.interrupted_code(signal));
                }
                Some(Event::Failed(error)) => return Err(error),
                None => return Ok(UNPLACED),
            }
        }
    }

    /// That is how a service is meant to end, but batch work is left undone.
    fn interrupted_code(&self, signal: i32) -> u8 {
        let has_service = self.jobs.iter().any(|each| !each.job.kind.is_batch());
        if has_service { 0 } else { u8::try_from(128 + signal).unwrap_or(1) }
    }

    /// Stops the jobs while the agent still serves their logs.
    fn wind_down(&mut self) -> Result<()> {
        self.standings.retain(|_, standing| !matches!(standing, Standing::Ended { .. }));
        let open =
            || self.standings.keys().map(|id| (self.client.within(&id.namespace), id.as_str()));
        let evals = open().map(|(client, job)| deregister(&client, job, false, false));
        for ((client, job), eval) in open().zip(evals.collect::<Result<Vec<_>>>()?) {
            client.evaluated(&eval)?;
            wait_until_over(&client, job, |_, _| Ok(()))?;
        }
        let deadline = Instant::now() + LAST_LINES;
        while !self.standings.is_empty() {
            match self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Job(job, Standing::Ended { .. })) => _ = self.standings.remove(&job),
                Ok(_) => {}
                Err(_) => break,
            }
        }
        Ok(())
    }
}
