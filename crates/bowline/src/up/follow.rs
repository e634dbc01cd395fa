//! Follows one job: prints what happens to it, and tells the main thread how it stands.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use api::view::{AllocationStub, Evaluation, TaskEvent, TaskState};
use model::{EventKind, Trigger, Word};

use super::output::{self, note};
use super::{Event, Standing};
use crate::alloc::logs::{Log, Stream};
use crate::client::{Client, Route, Watch};
use crate::show::{placement, units};
use crate::terminal;

struct Follower {
    client: Client,
    job: model::Job,
    events: Sender<Event>,
    /// As last seen, by id.
    allocs: BTreeMap<String, AllocationStub>,
    /// What was last said of the future: what cannot be placed, and when a replacement comes.
    outlook: Vec<String>,
    relays: Vec<JoinHandle<()>>,
}

pub(super) fn start(client: Client, job: model::Job, events: Sender<Event>) {
    let mut follower =
        Follower { client, job, events, allocs: BTreeMap::new(), outlook: vec![], relays: vec![] };
    thread::spawn(move || {
        follower.run().map_err(|error| follower.events.send(Event::Failed(error)))
    });
}

impl Follower {
    fn run(&mut self) -> Result<()> {
        let (client, id) = (self.client.clone(), self.job.id.clone());
        let route = |part| Route::new(&["job", id.as_str(), part]);
        // This also wakes for the job's evaluations.
        let mut watch = Watch::new(&client, route("allocations"));
        loop {
            let allocs: Vec<AllocationStub> = watch.next()?;
            let evals: Vec<Evaluation> = client.get(route("evaluations"))?;
            allocs.iter().for_each(|alloc| self.report(alloc));
            self.report_outlook(&evals);
            let standing = Standing::of(&allocs, &evals);
            if standing != Standing::Busy {
                // An evaluation may have placed something between the two reads.
                if client.get::<Vec<AllocationStub>>(route("allocations"))? != allocs {
                    continue;
                }
                self.relays.drain(..).for_each(|relay| _ = relay.join());
            }
            if let Standing::Ended { code } = standing {
                self.report_end(code, &evals);
            }
            self.events.send(Event::Job(id.clone(), standing)).ok();
            if matches!(standing, Standing::Ended { .. }) {
                return Ok(());
            }
        }
    }

    fn report(&mut self, alloc: &AllocationStub) {
        let before = self.allocs.insert(alloc.id.clone(), alloc.clone()).unwrap_or_default();
        let all_started = |alloc: &AllocationStub| {
            !alloc.task_states.is_empty() && alloc.task_states.values().all(TaskState::has_started)
        };
        if all_started(alloc) && !all_started(&before) && !alloc.is_over() {
            announce(alloc);
        }
        for (task, state) in &alloc.task_states {
            let name = format!("{} {task}", alloc.name);
            let before = before.task_states.get(task).cloned().unwrap_or_default();
            if state.has_started() && !before.has_started() {
                self.relay(alloc, task, &name);
            }
            let news = state.events.iter().filter(|event| !before.events.contains(event));
            for event in news.filter(|event| self.is_trouble(alloc, event)) {
                terminal::warn(format_args!(
                    "==> {name}: {}: {}",
                    event.r#type, event.display_message
                ));
            }
        }
    }

    fn is_trouble(&self, alloc: &AllocationStub, event: &TaskEvent) -> bool {
        use EventKind::*;
        match EventKind::from_word(&event.r#type) {
            None | Some(Received | TaskSetup | Started | Killing | Killed) => false,
            Some(Terminated) => {
                let expected = self.job.kind.is_batch() && event.exit_code == 0;
                alloc.desired_status == "run" && !expected
            }
            Some(_) => true,
        }
    }

    fn relay(&mut self, alloc: &AllocationStub, task: &str, name: &str) {
        let groups = self.job.groups.iter().filter(|group| group.name.as_str() == alloc.task_group);
        let mut tasks = groups.flat_map(|group| &group.tasks);
        if tasks.any(|each| each.name.as_str() == task && each.logs_disabled) {
            return;
        }
        self.relays.retain(|relay| !relay.is_finished());
        for stream in [Stream::Stdout, Stream::Stderr] {
            let (client, events) = (self.client.clone(), self.events.clone());
            let (alloc, task, name) = (alloc.id.clone(), task.to_owned(), name.to_owned());
            self.relays.push(thread::spawn(move || {
                let log = Log { client: &client, alloc: &alloc, task: &task, stream };
                // The jobs are worth more than their output, so they go on.
                if let Err(error) = output::relay(&log, &name, &events) {
                    terminal::warn(format_args!("==> {name}: its output ends here: {error:#}"));
                }
            }));
        }
    }

    fn report_outlook(&mut self, evals: &[Evaluation]) {
        let outlook = evals.iter().flat_map(|eval| match eval.status.as_str() {
            "blocked" => placement::failures(&eval.failed_groups),
            "failed" => vec![eval.status_description.clone()],
            "pending" if eval.wait_until.is_some() => {
                vec![format!(
                    "what failed is replaced at {}",
                    units::optional_date(eval.wait_until)
                )]
            }
            _ => Vec::new(),
        });
        let outlook: Vec<_> = outlook.collect();
        for news in outlook.iter().filter(|line| !self.outlook.contains(line)) {
            terminal::warn(format_args!("==> {}: {news}", self.job.id));
        }
        self.outlook = outlook;
    }

    fn report_end(&self, code: u8, evals: &[Evaluation]) {
        let id = &self.job.id;
        if evals.iter().any(|eval| eval.triggered_by == Trigger::JobDeregister.word()) {
            note(&format!("{id} has stopped"));
        } else if code == 0 {
            note(&format!("{id} is complete"));
        } else {
            terminal::error(format_args!("==> {id} has failed, with exit code {code}"));
        }
    }
}

fn announce(alloc: &AllocationStub) {
    // Only another proxy can use a proxy's port.
    let ports = alloc.allocated_resources.shared.ports.iter();
    let ports: Vec<_> = ports.filter(|it| !it.label.starts_with(model::PROXY_PREFIX)).collect();
    if ports.is_empty() {
        note(&format!("{} is running", alloc.name));
    }
    for port in ports {
        let address = model::host_and_port(&port.host_ip, port.value);
        note(&format!("{} is running, with port {:?} at http://{address}", alloc.name, port.label));
    }
}
